"""The notation of a numeral in a locale: its decimal and group symbols, from CLDR."""

import re
from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.numbers import format_decimal, get_decimal_symbol, get_group_symbol

from cohesa.text.languages import get_base_language

MAX_NUMERAL_LENGTH = 28  # characters; the precision of `Decimal`
SPACE = "[ \u00a0\u202f\u2009]"
# A numeral in any locale's notation, or a version number, an IP address or a date.
NUMERAL = (
    r"[0-9]{1,4}(?:/[0-9]{1,2}/|-[0-9]{2}-)[0-9]{2,4}(?![0-9])"
    rf"|(?<![0-9]{SPACE})[0-9]{{1,3}}(?:{SPACE}[0-9]{{3}}){{1,8}}(?!{SPACE}?[0-9])(?:[.,][0-9]+)?"
    r"|(?:(?<![^\s(=$£€-])[.,])?[0-9]+(?:[.,][0-9]+|['’][0-9]{3}(?![0-9]))*"
)


class Span(NamedTuple):
    start: int
    end: int
    text: str = ""


def apply_edits(text: str, edits: Iterable[Span]) -> str:
    """Replace each span of `text` by the span's text."""
    parts, position = [], 0
    for start, end, replacement in sorted(edits):
        parts += [text[position:start], replacement]
        position = end
    return "".join(parts) + text[position:]


@cache
def get_locale(language: str | None) -> Locale | None:
    """Return None if `language` is None or not in CLDR."""
    for code in (language, get_base_language(language)) if language else ():
        try:
            return Locale.parse(code, sep="-")
        except (UnknownLocaleError, ValueError):
            continue
    return None


def parse_numeral(numeral: str, locale: Locale) -> Decimal | None:
    """Return None if `numeral` is not valid in the notation of `locale`, such as 1.2.3 or 007."""
    match = len(numeral) <= MAX_NUMERAL_LENGTH and _compile_notation(locale).fullmatch(numeral)
    return Decimal(f"{re.sub(r'[^0-9]', '', match[1]) or 0}.{match[2] or ''}") if match else None


def format_numeral(value: Decimal, locale: Locale, *, is_grouped: bool) -> str:
    """Keep the trailing zeros of `value`."""
    integer, _, fraction = f"{value:f}".partition(".")
    if is_grouped:  # Babel takes two apostrophes, the group symbol of de-CH, for quotes and deletes them.
        grouped = format_decimal(integer, locale.decimal_formats[None], locale="en")
        integer = grouped.replace(",", get_group_symbol(locale))
    return integer + (get_decimal_symbol(locale) + fraction if fraction else "")


def has_grouping(numeral: str, locale: Locale) -> bool:
    return not numeral.partition(get_decimal_symbol(locale))[0].isdigit() and numeral[0].isdigit()


@cache
def _compile_notation(locale: Locale) -> re.Pattern[str]:
    symbol = get_group_symbol(locale)
    group = "['’]" if symbol in "'’" else re.escape(symbol)
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{2}})*(?:{group}[0-9]{{3}})+|(?:{SPACE}[0-9]{{3}})+)"
    return re.compile(rf"({grouped}|[1-9][0-9]*|0|)(?:{re.escape(get_decimal_symbol(locale))}([0-9]+))?")
