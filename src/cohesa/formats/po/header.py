"""The header entry: language, charset and plural forms."""

import gettext
import re
from typing import NamedTuple

from babel.core import UnknownLocaleError
from babel.messages.plurals import get_plural

MAX_PLURAL_FORMS = 10
_DEFAULT_RULE = "nplurals=2; plural=(n != 1);"


class PluralForms(NamedTuple):
    rule: str
    counts: list[list[int]]  # per plural form, the values of n in 0..200 that select it


def get_field(header: str, name: str) -> str:
    match = re.search(rf"(?mi)^{name}:(.*)", header)
    return match[1].strip() if match else ""


def is_same_language(first: str, second: str) -> bool:
    return re.split("[-_@.]", first.lower())[0] == re.split("[-_@.]", second.lower())[0]


def _parse_plurals(rule: str) -> PluralForms | None:
    match = re.match(r"nplurals\s*=\s*(\d{1,2})\s*;\s*plural\s*=([^;]+)", rule)
    if not match or not 0 < int(match[1]) <= MAX_PLURAL_FORMS:
        return None
    try:
        forms = list(map(gettext.c2py(match[2]), range(201)))
    except (ValueError, ZeroDivisionError):
        return None
    counts = [[n for n, form in enumerate(forms) if form == index] for index in range(int(match[1]))]
    return PluralForms(rule, counts)


def select_plurals(rule: str, language: str) -> PluralForms:
    """Parse `rule`. If it is empty or invalid, use Babel's rule for `language`."""
    try:
        plurals = _parse_plurals(rule) or _parse_plurals(get_plural(language.replace("-", "_")).plural_forms)
    except (UnknownLocaleError, ValueError):
        plurals = _parse_plurals(_DEFAULT_RULE)
    assert plurals
    return plurals


def set_field(strings: str, name: str, value: str, newline: str) -> str:
    """Set the field `name` in the header's quoted `strings`, preserving the wrapping of other fields."""
    pattern = re.compile(rf'(?i)(?:(?<=")|(?<=\\n)){name}:(?:[^"\\]|\\[^n]|"\s*")*+')
    if pattern.search(strings):
        return pattern.sub(lambda _: f"{name}: {value}", strings, count=1)
    if not strings.endswith(('\\n"', '""')):
        strings = strings[:-1] + '\\n"'
    return f'{strings}{newline}"{name}: {value}\\n"'
