"""Normalizes the quotation marks of the model's input, and applies the target's typography to its output."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cohesa.text.languages import get_base_language
from cohesa.text.punctuation import DEFAULT_QUOTES, format_quote_mark, get_quotes, space_punctuation
from cohesa.text.quotations import MAX_DEPTH, QuoteMark, find_quote_marks
from cohesa.text.sentences import has_speech_tag

_GUILLEMET = re.compile("[«»‹›]")
_GERMAN_SPEECH_TAG = re.compile(r"(?<=[?!][“»])(?= [a-zäöü])")


class NormalizedSentence(NamedTuple):
    """`text` is the model's input. The other fields restore the marks that the source had."""

    text: str
    prefix: str = ""  # white space and opening marks, in the target's typography
    suffix: str = ""
    depth: int = 0  # of the outermost marks in `text`
    added_openings: int = 0  # marks added to balance those that are paired in other sentences
    added_closings: int = 0


def normalize_quotes(sentences: Sequence[str], source: str, target: str) -> list[NormalizedSentence]:
    """`sentences` are one document, since a quotation may span any number of them."""
    parsed = find_quote_marks(sentences, guillemets=get_quotes(source) != DEFAULT_QUOTES)
    return [
        _normalize_sentence(sentence, marks, target) if marks else NormalizedSentence(sentence, depth=depth)
        for sentence, (depth, marks) in zip(sentences, parsed)
    ]


def typeset_translation(translation: str, sentence: NormalizedSentence, target: str) -> str:
    ((_, marks),) = find_quote_marks([translation], guillemets=not _GUILLEMET.search(sentence.text))
    texts, is_opening = _split_at_marks(translation, marks)
    if sentence.added_openings or sentence.added_closings or (marks and '"' in sentence.text):
        texts, is_opening = _balance_marks(texts, is_opening)
    # Where the model has dropped a quotation, the mark that another sentence depends on goes at the edge.
    while sum(is_opening) < max(sentence.added_openings, sentence.added_closings):
        texts, is_opening = ["", *texts, ""], [True, *is_opening, False]
    remaining_openings, remaining_closings = sentence.added_openings, is_opening.count(False)
    parts, depth = [sentence.prefix, texts[0]], sentence.depth
    for opens, text in zip(is_opening, texts[1:]):
        remaining_openings, remaining_closings = remaining_openings - opens, remaining_closings - (not opens)
        is_added = remaining_openings >= 0 if opens else remaining_closings < sentence.added_closings
        depth = depth if opens else max(0, depth - 1)
        parts += ["" if is_added else format_quote_mark(opens, depth, target), text]
        depth += opens
    result = space_punctuation("".join(parts) + sentence.suffix, target)
    if get_base_language(target) == "de" and has_speech_tag(sentence.text):
        return _GERMAN_SPEECH_TAG.sub(",", result, count=1)
    return result


def _normalize_sentence(sentence: str, marks: list[QuoteMark], target: str) -> NormalizedSentence:
    texts, is_opening = _split_at_marks(sentence, marks)
    added_openings, added_closings = _count_unpaired(is_opening)
    texts, is_opening = _balance_marks(texts, is_opening)
    prefix, suffix, depth = "", "", min(mark.depth for mark in marks)
    # Marks around the whole sentence need not pass through the model.
    while is_opening and not (texts[0] + texts[-1]).strip() and _count_unpaired(is_opening[1:-1]) == (0, 0):
        prefix += texts[0] + format_quote_mark(True, depth, target) * (not added_openings)
        suffix = format_quote_mark(False, depth, target) * (not added_closings) + texts[-1] + suffix
        texts, is_opening, depth = texts[1:-1], is_opening[1:-1], depth + 1
        added_openings, added_closings = max(0, added_openings - 1), max(0, added_closings - 1)
        if depth > MAX_DEPTH:
            break
    return NormalizedSentence('"'.join(texts), prefix, suffix, depth, added_openings, added_closings)


def _split_at_marks(text: str, marks: list[QuoteMark]) -> tuple[list[str], list[bool]]:
    """Return the texts around the marks, without spaces inside a mark, and whether each mark opens."""
    offsets, is_opening = [mark.offset for mark in marks], [mark.is_opening for mark in marks]
    texts = [text[start + 1 : end] for start, end in zip([-1, *offsets], [*offsets, len(text)])]
    for index, opens in enumerate(is_opening):
        texts[index + opens] = texts[index + 1].lstrip() if opens else texts[index].rstrip()
    return texts, is_opening


def _count_unpaired(is_opening: list[bool]) -> tuple[int, int]:
    """Return the number of opening marks and of closing marks that are missing."""
    missing_openings = depth = 0
    for opens in is_opening:
        missing_openings += not opens and not depth
        depth = depth + 1 if opens else max(0, depth - 1)
    return missing_openings, depth


def _balance_marks(texts: list[str], is_opening: list[bool]) -> tuple[list[str], list[bool]]:
    """Balance the marks by adding some at the start and at the end."""
    openings, closings = _count_unpaired(is_opening)
    return [""] * openings + texts + [""] * closings, [True] * openings + is_opening + [False] * closings
