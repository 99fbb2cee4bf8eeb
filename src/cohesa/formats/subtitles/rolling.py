"""Rolling captions, in which each cue repeats the last lines of the cue before it."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby, pairwise
from typing import NamedTuple

from cohesa.formats.subtitles.cue import MIN_READABLE_DURATION, Cue
from cohesa.formats.subtitles.glyphs import PINS, Glyph, common, view
from cohesa.formats.subtitles.joining import LONGEST_OVERLAP, LONGEST_PAUSE
from cohesa.formats.subtitles.layout import with_pins

MAX_REPEATED_LINES = 15  # the rows of a CEA-608 screen
_WITHOUT_PINS = dict.fromkeys(map(ord, PINS))


class Row(NamedTuple):
    """One line of a rolling cue, or the whole of any other cue."""

    unit_index: int
    is_rolling: bool = False
    repeat: list[Glyph] | None = None  # its own glyphs, if it repeats an earlier row


def split_rolling_cues(cues: Sequence[Cue]) -> tuple[list[Cue], list[list[Row]]]:
    """Returns the units to translate, which have each rolling line once, and the rows of each cue."""
    units: list[Cue] = []
    rows: list[list[Row]] = []
    for cue, repeat_count in zip(cues, _count_repeats(cues)):
        if repeat_count is None:
            rows.append([Row(len(units))])
            units.append(cue)
            continue
        lines = [list(line) for is_break, line in groupby(cue.glyphs, _is_break) if not is_break]
        earlier = rows[-1][-repeat_count:] if repeat_count else []
        rows.append([row._replace(repeat=line) for row, line in zip(earlier, lines)])
        for index, line in enumerate(lines[repeat_count:]):
            duration = (cue.hidden - cue.shown) / (len(lines) - repeat_count)
            shown = cue.shown + index * duration
            rows[-1].append(Row(len(units), is_rolling=True))
            units.append(cue._replace(glyphs=line, shown=shown, hidden=shown + duration))
    return units, rows


def _is_break(glyph: Glyph) -> bool:
    return glyph.character == "\n"


def _count_repeats(cues: Sequence[Cue]) -> Iterator[int | None]:
    """For each cue, how many of its first lines are repeated, or None if it does not roll."""
    lines = [view(cue.glyphs).translate(_WITHOUT_PINS).split("\n") for cue in cues]
    counts = [0] + [
        _count_overlap(*texts) if _is_consecutive(*pair) else 0
        for pair, texts in zip(pairwise(cues), pairwise(lines))
    ]
    starts = [index for index in range(len(cues)) if not counts[index]]
    for start, end in pairwise([*starts, len(cues)]):
        # A cue that is merely said twice does not roll.
        rolls = any(
            counts[index] < len(lines[index])
            or cues[index].hidden - cues[index].shown < MIN_READABLE_DURATION
            for index in range(start + 1, end)
        )
        yield from counts[start:end] if rolls else [None] * (end - start)


def _is_consecutive(cue: Cue, following: Cue) -> bool:
    return cue.track == following.track and -LONGEST_OVERLAP <= following.shown - cue.hidden <= LONGEST_PAUSE


def _count_overlap(lines: list[str], following: list[str]) -> int:
    counts = range(min(len(lines), len(following), MAX_REPEATED_LINES), 0, -1)
    return next((count for count in counts if lines[-count:] == following[:count] and following[0]), 0)


def restyle_repeat(translation: list[Glyph], original: list[Glyph], repeat: list[Glyph]) -> list[Glyph]:
    """The `translation` of the line `original`, with the pins and styles of `repeat`."""
    if repeat == original:
        return translation
    glyphs, before, after = (
        [glyph for glyph in line if glyph.character not in PINS] for line in (translation, original, repeat)
    )
    if after and after != before:
        styles = reduce(common, (glyph.styles for glyph in after))
        glyphs = [glyph._replace(styles=styles) for glyph in glyphs]
    pins = [(index / len(repeat), glyph) for index, glyph in enumerate(repeat) if glyph.character in PINS]
    return with_pins(glyphs, pins)
