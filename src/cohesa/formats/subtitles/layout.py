"""Shares a translation out among cues, and breaks a cue into lines."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple
from unicodedata import category, east_asian_width

import regex

from cohesa.formats.subtitles.glyphs import PINS, Glyph, view

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{lb=SA}ー]"
_NO_START = r"[\p{lb=CL}\p{lb=CP}\p{lb=EX}\p{lb=NS}\p{lb=CJ}\p{M}\u200dะาำๆ]"
_CUT = regex.compile(
    r"(?<![\p{lb=OP}]|\s«|^«|^…|^\.\.\.)\ (?![\p{lb=CL}\p{lb=EX}]|(?:[:;»%–—…]|\.++)(?!\w))"
    rf"|(?<={_UNSPACED}\p{{M}}*|[，、。！？；：」』）])(?<![เ-ไເ-ໄ្])(?=[{PINS}]*+(?!{_NO_START})[\w「『（《])"
    rf"|(?<=[A-Za-z])(?={_UNSPACED})"
)
_PUNCTUATED = regex.compile(r"""(?r)(?:(?P<stop>[.!?…。！？])|[,;:–—，、；：،])["'“”’«»)」』]?""")
_SHORT_WORD = regex.compile(r"(?r)(?<!\S)\p{Cased}{1,3}")  # often an article or a preposition
# How much imbalance, as a share of the text, is worth accepting to avoid such a cut.
AFTER_SENTENCE, AFTER_CLAUSE, AFTER_WORD, AFTER_SHORT_WORD, UNSPACED = 0.0, 0.1, 0.45, 0.6, 0.6


class Cut(NamedTuple):
    start: int
    end: int  # A space between the two is dropped.
    cost: float = 0.0


@cache
def _columns(character: str) -> int:
    if character in PINS or category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if east_asian_width(character) in "WF" else 1


def width(glyphs: Sequence[Glyph]) -> int:
    return sum(map(_columns, view(glyphs)))


def _cuts(glyphs: Sequence[Glyph]) -> list[Cut]:
    text, cuts = view(glyphs), []
    for match in _CUT.finditer(text):
        start, end = match.span()
        if glyphs[start].glued:
            continue
        if mark := _PUNCTUATED.match(text, 0, start):
            cost = AFTER_SENTENCE if mark["stop"] else AFTER_CLAUSE
        elif start == end:
            cost = UNSPACED
        else:
            cost = AFTER_SHORT_WORD if _SHORT_WORD.match(text, 0, start) else AFTER_WORD
        cuts.append(Cut(start, end, cost))
    return cuts


def share_out(glyphs: list[Glyph], weights: Sequence[int]) -> list[list[Glyph]]:
    """One share for each weight. If there are too few words, each stays on screen for several cues."""
    cuts = _cuts(glyphs) if len(weights) > 1 else []
    if len(cuts) < len(weights) - 1:
        return _repeat_words(glyphs, cuts, len(weights))
    shares, start = [], 0
    for at in range(len(weights) - 1):
        scale = (len(glyphs) - start) / sum(weights[at:])
        ideal, reach = start + scale * weights[at], scale * (weights[at] + weights[at + 1]) / 2
        choices = cuts[: max(1, len(cuts) - (len(weights) - at - 2))]  # Leave a word for each later cue.
        _, cut = min((cut.cost + abs(cut.start - ideal) / reach, cut) for cut in choices)
        shares.append(glyphs[start : cut.start])
        start, cuts = cut.end, cuts[cuts.index(cut) + 1 :]
    return [*shares, glyphs[start:]]


def _repeat_words(glyphs: list[Glyph], cuts: list[Cut], share_count: int) -> list[list[Glyph]]:
    edges = [Cut(0, 0), *cuts, Cut(len(glyphs), len(glyphs))]
    words = [glyphs[before.end : after.start] for before, after in pairwise(edges)]
    indices = [index * len(words) // share_count for index in range(share_count)]
    return [
        [glyph._replace(markup=None) for glyph in words[index]] if index == previous else words[index]
        for previous, index in pairwise([-1, *indices])
    ]


def with_pins(glyphs: list[Glyph], pins: Sequence[tuple[float, Glyph]]) -> list[Glyph]:
    """Each pin goes before the word that is about as far into the text. Their order stays."""
    if not pins or not glyphs:
        return [*glyphs, *(pin for _, pin in pins)]
    starts = [0, *(cut.end for cut in _cuts(glyphs) if cut.end < len(glyphs))]
    pinned, position = [], 0
    for share, pin in pins:
        ideal = share * len(glyphs)
        after = bisect_left(starts, ideal)
        first = int(share > 0 and len(starts) > 1)  # A timestamp from inside must not delay the first word.
        _, start = min((abs(start - ideal), start) for start in starts[max(first, after - 1) : after + 1])
        pinned += [*glyphs[position:start], pin._replace(styles=glyphs[start].styles)]
        position = start
    return pinned + glyphs[position:]


def wrap(glyphs: list[Glyph], turns: Sequence[int], line_width: int) -> list[list[Glyph]]:
    """One line or two. `turns` are the spaces between speakers: if there are any, the break is at one."""
    ends = [0, *accumulate(map(_columns, view(glyphs)))]
    total = ends[-1]
    cuts = [Cut(at, at + 1) for at in turns] or (_cuts(glyphs) if total > line_width else [])
    cuts = [cut for cut in cuts if ends[cut.start] > 0 and ends[cut.end] < total]

    def badness(cut: Cut) -> tuple[int, float]:
        first, second = ends[cut.start], total - ends[cut.end]
        return max(first, second, line_width), cut.cost + abs(first - second) / total

    if not cuts:
        return [glyphs]
    cut = min(cuts, key=badness)
    return [glyphs[: cut.start], glyphs[cut.end :]]
