"""The cue structure shared by SRT and WebVTT: an optional identifier, a timing line, then text."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from cohesa.errors import CohesaError
from cohesa.formats.subtitles.cue import LINE, TIME, Cue, parse_timestamp
from cohesa.formats.subtitles.glyphs import GlyphBuilder

_TIMING = re.compile(rf"[\s\ufeff]*(?:\d+[ \t]+)?({TIME})[ \t]*-+>[ \t]*({TIME})(?!\S)")
_MALFORMED_TIMING = re.compile(r"\s*+[-\w]*+:\d[\w:,. \t]{0,20}-+>|\s*+\S*+\s*+-->\s*+\d+:\d")
_NUMBER = re.compile(r"[\s\ufeff]*(\d+)\s*")
_TIME_PREFIX = re.compile(r"\s*\d+:")

Line = re.Match[str]


def read_cues(
    text: str, file_name: str, add_text: Callable[[GlyphBuilder, str], None], *, is_vtt: bool
) -> Iterator[Cue]:
    lines = list(LINE.finditer(text))
    matches = (_match_timing(lines, index, file_name) for index in range(len(lines)))
    timings = [(index, timing) for index, timing in enumerate(matches) if timing]
    for count, ((index, timing), (next_index, _)) in enumerate(pairwise([*timings, (len(lines), None)]), 1):
        assert timing
        if payload := _find_payload(lines[index + 1 : next_index], is_vtt, is_last=next_index == len(lines)):
            number = _NUMBER.fullmatch(lines[index - 1][1]) if index else None
            location = f"cue {number[1] if number else count}"
            start, end = payload[0].start(), payload[-1].end(1)
            builder = GlyphBuilder(f"{file_name}, line {index + 2}")
            add_text(builder, text[start:end])
            start_time, end_time = map(parse_timestamp, timing.groups())
            yield Cue(location, start, end, start_time, end_time, builder.finish(), lines[index][2])
    if not timings and text.strip() and not (is_vtt and text.lstrip().startswith("WEBVTT")):
        format_name = "WebVTT" if is_vtt else "SRT"
        raise CohesaError(f"{file_name} has no cue times, so it is not {format_name}. Check its extension.")


def _match_timing(lines: list[Line], index: int, file_name: str) -> re.Match[str] | None:
    line = lines[index][1]
    if ":" not in line:
        return None
    if timing := _TIMING.match(line):
        return timing
    is_numbered = index > 1 and _NUMBER.fullmatch(lines[index - 1][1]) and not lines[index - 2][1].strip()
    if _MALFORMED_TIMING.match(line) or (is_numbered and _TIME_PREFIX.match(line)):
        raise CohesaError(f"{file_name}, line {index + 1}: malformed cue times. Expected start --> end.")
    return None


def _find_payload(lines: list[Line], is_vtt: bool, is_last: bool) -> list[Line]:
    """Return the payload among `lines`, which lie between two timing lines."""
    if is_vtt:  # An empty line ends the cue; NOTE blocks and the next identifier follow it.
        end = next((index for index, line in enumerate(lines) if not line[1]), len(lines))
        lines, is_last = lines[:end], is_last or end < len(lines)
    nonblank = [index for index, line in enumerate(lines) if line[1].strip(" \t\xa0\0\x1a\ufeff")]
    if nonblank and not is_last:
        index = nonblank[-1]
        is_separate, is_adjacent = index > 0 and index - 1 not in nonblank[-2:], index == len(lines) - 1
        if (is_separate or is_adjacent) if _NUMBER.fullmatch(lines[index][1]) else (is_vtt and is_separate):
            nonblank.pop()
    return lines[nonblank[0] : nonblank[-1] + 1] if nonblank else []
