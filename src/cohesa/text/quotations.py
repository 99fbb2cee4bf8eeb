"""Parses a document's quotation marks, and distinguishes them from apostrophes, inch marks and code."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cohesa.text.placeholders import mask_protected

MAX_DEPTH = 4
MAX_SINGLE_QUOTE_SENTENCES = 50  # An opening single mark that is not closed by then is an apostrophe.

_KINDS = {mark: marks for marks in ('"“”„', "'‘’‚", "«»", "‹›", "「」", "『』") for mark in marks}
_DOUBLE, _SINGLE, _GUILLEMETS = _KINDS['"'], _KINDS["'"], (_KINDS["«"], _KINDS["‹"])
_MARK = re.compile(f"[{''.join(_KINDS)}]")
_SINGLE_MARK = re.compile(
    r"""(?P<opening>(?<![^\s(\[—–/"“„«-])['‘‚](?=[\w"“(\[.…$€£¿¡]))|(?<=\S)['’‘](?!\w)"""
)
_ELISION = re.compile(r"(?i).(?:t(?:is|was|were|will|would|il)|em|cause|cos|bout|n|\d0s|\d\d(?!['’]))\b")
# Such as `name="value"`, `print("text")`, `\"` and `{"key": 1}`.
_CODE = re.compile(r"""(?:=|\w[(\[])(["'])[^"']{0,200}\1|\\["']|\{[^{}]{0,200}\}|&#?\w{1,20};|\(\);""")


class QuoteMark(NamedTuple):
    offset: int
    is_opening: bool
    depth: int  # 0 for an outermost quotation


class _OpenQuote(NamedTuple):
    kind: str
    sentence_index: int
    offset: int


def mask_code(text: str) -> str:
    """Replace protected text and code with letters, preserving all offsets."""
    return _CODE.sub(lambda match: "x" * len(match[0]), mask_protected(text, "x", "x"))


def find_quote_marks(sentences: Sequence[str], guillemets: bool) -> Iterator[tuple[int, list[QuoteMark]]]:
    """Yield each sentence's initial depth and marks. Unless `guillemets` is set, « and » are arrows."""
    masked = [mask_code(sentence) if _MARK.search(sentence) else "" for sentence in sentences]
    singles = _pair_single_marks(masked)
    stack: list[_OpenQuote] = []
    for index, text in enumerate(masked):
        initial_depth, marks = len(stack), list[QuoteMark]()
        remaining_doubles = sum(map(text.count, _DOUBLE))
        for match in _MARK.finditer(text):
            offset, kind = match.start(), _KINDS[match[0]]
            remaining_doubles -= kind == _DOUBLE
            opener = next((quote for quote in reversed(stack) if quote.kind == kind), None)
            if kind == _SINGLE:
                is_opening = singles.get((index, offset))
            elif kind == _DOUBLE:
                follows_opening = bool(marks) and marks[-1][:2] == (offset - 1, True)
                is_opening = _classify_double(text, offset, bool(opener), follows_opening, remaining_doubles)
            elif guillemets or kind not in _GUILLEMETS:
                opening_mark = masked[opener.sentence_index][opener.offset] if opener else None
                is_opening = _classify_bracket(text, offset, opening_mark)
            else:
                continue
            if is_opening is None:
                continue
            # A quotation of several paragraphs repeats its opening mark, which is not a nested one.
            if opener and (not is_opening or opener.sentence_index < index):
                del stack[stack.index(opener) :]
            marks.append(QuoteMark(offset, is_opening, len(stack)))
            if is_opening and len(stack) < MAX_DEPTH:
                stack.append(_OpenQuote(kind, index, offset))
        yield initial_depth, marks


def _classify_double(
    text: str, offset: int, is_open: bool, follows_opening: bool, remaining_doubles: int
) -> bool | None:
    """Return True for an opening mark, False for a closing one and None for a literal character."""
    mark, before, after = text[offset], text[offset - 1 : offset], text[offset + 1 : offset + 2]
    if mark == "„":
        return True
    if before.isdigit() and (not is_open or (remaining_doubles % 2 and after == " ")):
        return None  # inches or seconds
    starts_word = follows_opening or not before.strip() or before in "([—–/-"
    ends_word = not after.strip() or after in ".,;:!?)]—–/-" or (after in _KINDS and not starts_word)
    if starts_word != ends_word:
        return starts_word
    if mark == "”" or is_open:
        return False
    is_isolated = starts_word and (not after.strip() or after == ")")
    return None if mark == '"' and is_isolated and not remaining_doubles else True


def _classify_bracket(text: str, offset: int, opening_mark: str | None) -> bool | None:
    """Like `_classify_double`, for guillemets and corner brackets. German reverses guillemets: »so«."""
    mark = text[offset]
    if opening_mark:
        return mark == opening_mark
    is_reversed = text[offset + 1 : offset + 2].isalnum() and not text[offset - 1 : offset].strip()
    return True if mark == _KINDS[mark][0] or is_reversed else None


def _pair_single_marks(sentences: Sequence[str]) -> dict[tuple[int, int], bool]:
    """Map the (sentence index, offset) of each paired single mark to True if it opens."""
    paired: dict[tuple[int, int], bool] = {}
    openers: list[tuple[int, int]] = []  # more than one if the quotation spans paragraphs
    closer: tuple[int, int] | None = None  # After a letter it may be an apostrophe, so a later one may win.

    def close_quotation() -> None:
        nonlocal closer
        if closer:
            paired.update(dict.fromkeys(openers, True) | {closer: False})
        openers.clear()
        closer = None

    for index, text in enumerate(sentences):
        if openers and index - openers[-1][0] > MAX_SINGLE_QUOTE_SENTENCES:
            close_quotation()
        for match in _SINGLE_MARK.finditer(text):
            offset = match.start()
            if match["opening"]:
                is_inside = openers and not closer
                if _ELISION.match(text, offset) or (is_inside and text[offset + 1].islower()):
                    continue
                if offset or not is_inside:
                    close_quotation()
                openers.append((index, offset))
            elif openers and not text[offset - 1].isalnum():
                closer = index, offset
                close_quotation()
            elif openers:
                may_be_apostrophe = text.endswith(("s", "in"), 0, offset)  # dogs', goin'
                if not may_be_apostrophe or (not closer and openers[-1][0] == index):
                    closer = index, offset
    close_quotation()
    return paired
