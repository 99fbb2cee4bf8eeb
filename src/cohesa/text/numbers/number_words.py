"""Numerals that are written in words, parsed by text2num."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from text_to_num import Token, alpha2digit, find_numbers  # type: ignore[import-untyped]

from cohesa.text.numbers.numerals import Span
from cohesa.text.numbers.units import UnitLexicon

LANGUAGES = {"da", "de", "en", "es", "fr", "it", "nl", "pt"}  # those of text2num
_TOKEN = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*|\S")
# Suffixes that derive a word from a numeral: "vingtaine", "dreizehnjährig", "six-foot".
_SUFFIXES = {
    "fr": re.compile(r"(?<=[tz])aines?\b"),
    "de": re.compile(r"(?<=\w)(?:jährig|tägig|stündig|minütig|köpfig|stöckig|fach|mal\b|-)[\w-]*"),
    "en": re.compile(
        r"-(?!(?:one|first|two|second|three|third|four|five|fif|six|seven|eight|nine?|hundred|thousand)t?h?\b)"
        r"\w[\w-]*"
    ),
}


@dataclass
class _WordToken(Token):
    span: Span
    is_excluded: bool

    def text(self) -> str:
        return self.span.text

    def not_a_number_part(self) -> bool:
        return self.is_excluded


def find_number_words(text: str, lexicon: UnitLexicon) -> Iterator[tuple[Span, Decimal]]:
    """Yield each numeral and its value. As with digits, "million" is a scale word and not part of it."""
    language = lexicon.locale.language
    if language not in LANGUAGES:
        return
    stems = (
        _SUFFIXES[language].sub(lambda match: _mask_suffix(match, language), text)
        if language in _SUFFIXES
        else text
    )
    if alpha2digit(stems, language, threshold=0) == stems:  # This test is much faster than the tokens.
        return
    tokens = [
        _WordToken(Span(*match.span(), match[0]), lexicon.get_scale(match[0]) > 1000 or match[0] == "milles")
        for match in _TOKEN.finditer(stems)
    ]
    for number in find_numbers(tokens, language, threshold=0):
        start, end = tokens[number.start].span.start, tokens[number.end - 1].span.end
        if not (number.is_ordinal and language == "en"):  # "a second", "five hundredths"
            yield Span(start, end, text[start:end]), Decimal(f"{number.value:.15g}")


def _mask_suffix(match: re.Match[str], language: str) -> str:
    """Keep the offsets. The stems of "trentaine" and "quinzaine" get their "e" back."""
    has_elision = language == "fr" and not match.string.endswith(("vingt", "cent"), 0, match.start())
    return ("e" * has_elision).ljust(len(match[0]), "_")
