"""Restores out-of-vocabulary characters. The model reads and generates each span of them as one token."""

import re
import unicodedata
from itertools import product
from typing import NamedTuple

from torch import Tensor

from cohesa.backends.native.spelling import restore_missing_letters
from cohesa.model.tokenizer import UNKNOWN_CHARACTER
from cohesa.model.vocabulary import LanguagePairTokenizer

MIN_COPY_ATTENTION = 0.1  # on a source span, for an unknown target token to count as its copy
_LETTERS = re.compile(r"\w*")


class UnknownSpan(NamedTuple):
    """Unknown characters in a text, and the rest of their word."""

    head: str
    text: str
    tail: str
    start: int
    token_index: int


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def replace_unk(
    source: str,
    tokens: tuple[int, ...],
    alignment: Tensor | None,
    tokenizer: LanguagePairTokenizer,
    language: str,
) -> str:
    """Decode `tokens`. A source with unknown characters needs `alignment` [tokens, source tokens]."""
    translation = tokenizer.target.decode(tokens)
    if alignment is not None:
        edits = sorted(_compute_edits(source, tokens, alignment, tokenizer), key=lambda edit: edit[:2])
        for start, end, text in reversed(edits):
            translation = translation[:start] + text + translation[end:]
    return re.sub(" +", " ", restore_missing_letters(translation, source, language)).strip()


def _compute_edits(
    source: str, tokens: tuple[int, ...], alignment: Tensor, tokenizer: LanguagePairTokenizer
) -> list[Edit]:
    translation = tokenizer.target.decode(tokens)
    alignment = alignment[:, len(tokenizer.prompt) : -1]
    offsets, source_tokens = tokenizer.source.find_unknown_spans(source), tokenizer.source.encode(source)
    source_spans = _build_spans(source, offsets, source_tokens, tokenizer.source.unknown)
    target_offsets = [match.span() for match in re.finditer(UNKNOWN_CHARACTER, translation)]
    target_spans = _build_spans(translation, target_offsets, tokens, tokenizer.target.unknown)

    def get_similarity(copy: UnknownSpan, span: UnknownSpan) -> float:
        is_same_word = copy.head + copy.tail and (copy.head, copy.tail) == (span.head, span.tail)
        return float(alignment[copy.token_index, span.token_index]) + bool(is_same_word)

    edits = []
    for span in list(source_spans):
        if edit := _attach_to_number(span, source, translation):
            source_spans.remove(span)
            edits.append(edit)
    for copy, span in sorted(product(target_spans, source_spans), key=lambda pair: -get_similarity(*pair)):
        if copy in target_spans and span in source_spans and get_similarity(copy, span) >= MIN_COPY_ATTENTION:
            target_spans.remove(copy)
            source_spans.remove(span)
            has_space_before = bool(span.head) and translation.endswith(f"{span.head} ", 0, copy.start)
            has_space_after = translation.startswith((" .", " ,"), copy.start + 1)
            edits.append(Edit(copy.start - has_space_before, copy.start + 1 + has_space_after, span.text))
    for span in source_spans:
        # The target tokens before the span are those that attend more to the source before it.
        balance = alignment[:, : span.token_index].sum(1) - alignment[:, span.token_index + 1 :].sum(1)
        offset = len(tokenizer.target.decode(tokens[: int(balance.cumsum(0).argmax()) + 1]))
        is_last = span.token_index == len(source_tokens) - 1
        edits += _insert_span(
            span, translation, 0 if not span.start else len(translation) if is_last else offset
        )
    return edits


def _attach_to_number(span: UnknownSpan, source: str, translation: str) -> Edit | None:
    """A sign such as "<" or "≈" belongs to the number after it, wherever the model would put it."""
    number = re.match(r" ?(\d+)", source[span.start + len(span.text) :])
    if not number or span.head or any(unicodedata.category(character) != "Sm" for character in span.text):
        return None
    copies = list(re.finditer(rf"(?<![\d.,]){number[1]}(?!\d)", translation))
    if len(copies) != 1 or re.search(f"{UNKNOWN_CHARACTER} ?$", translation[: copies[0].start()]):
        return None
    return Edit(copies[0].start(), copies[0].start(), span.text + number[0].removesuffix(number[1]))


def _build_spans(
    text: str, offsets: list[tuple[int, int]], tokens: list[int] | tuple[int, ...], unknown: int
) -> list[UnknownSpan]:
    token_indices = [index for index, token in enumerate(tokens) if token == unknown]
    token_indices += [len(tokens) - 1] * (len(offsets) - len(token_indices))
    return [
        UnknownSpan(
            _LETTERS.findall(text[:start][::-1])[0][::-1],
            text[start:end],
            _LETTERS.findall(text[end:])[0],
            start,
            token_index,
        )
        for (start, end), token_index in zip(offsets, token_indices)
    ]


def _insert_span(span: UnknownSpan, translation: str, aligned_offset: int) -> list[Edit]:
    """Insert a source span that the model omitted."""
    head, text, tail = span[:3]
    if head + tail and (copies := list(re.finditer(rf"(?i)\b({head}) ?{tail}\b", translation))):
        copy = min(copies, key=lambda copy: abs(copy.end() - aligned_offset))
        offset = copy.end(1) if head else copy.end() - len(tail)
        return [Edit(offset, copy.end() - len(tail) if head and tail else offset, text)]
    if text.isalpha():
        if (head + tail).islower() and (head + tail).isascii():
            return []  # A common word, such as "naïve", need not keep its diacritic in translation.
        text = head + text + tail
    offset = aligned_offset + len(_LETTERS.findall(translation[aligned_offset:])[0]) if aligned_offset else 0
    return [Edit(offset, offset, f" {text}" if offset else f"{text} ")]
