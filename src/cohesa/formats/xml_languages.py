"""Compares declared language tags with each other and with the vocabulary of a text."""

import re
from functools import lru_cache
from itertools import islice

import langcodes
import simplemma
from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from cohesa.text.languages import find_closest_language

MAX_SAMPLED_WORDS = 200
MIN_WORDS_TO_OVERRIDE = 2  # A single word may be a name or a loanword.
_WORD = re.compile(r"[^\W\d_]{2,}")


@lru_cache(maxsize=1024)
def is_same_language(declared: str, code: str) -> bool:
    """Return True if `declared` and `code` have the same language and script, ignoring the region."""
    return langcodes.tag_is_valid(declared) and bool(
        find_closest_language(_drop_region(code), [_drop_region(declared)])
    )


@lru_cache(maxsize=1024)
def is_other_language(declared: str, code: str) -> bool:
    """Return True if `declared` is a valid tag for a language other than `code`, `und` and `mul`."""
    is_specific = langcodes.tag_is_valid(declared) and langcodes.get(declared).language not in (None, "mul")
    return is_specific and not is_same_language(declared, code)


def is_mislabelled(text: str, declared: str, source: str) -> bool:
    """Return True if the words of `text` show that it is in `source`, although it is tagged as `declared`."""
    return declared != "zxx" and _compare_vocabulary(text, source, declared) >= MIN_WORDS_TO_OVERRIDE


def is_confirmed(text: str, declared: str, source: str) -> bool:
    """Return True if the words of `text` show that it is in `declared`, and not in `source`."""
    return _compare_vocabulary(text, declared, source) > 0


def is_foreign_text(text: str, declared: str, source: str) -> bool:
    return is_other_language(declared, source) and is_confirmed(text, declared, source)


def _compare_vocabulary(text: str, *codes: str) -> int:
    """Count the words that only the first of two languages has, minus those that only the second has."""
    first, second = (
        language if (language := langcodes.get(code).language) in SUPPORTED_LANGUAGES else None
        for code in codes
    )
    difference = 0
    for word in islice(_WORD.finditer(text), MAX_SAMPLED_WORDS):
        in_first, in_second = (
            bool(language and simplemma.is_known(word[0], language, low_memory=True))
            for language in (first, second)
        )
        # A language without a dictionary is credited with each word that the other one lacks.
        difference += (in_first if first else not in_second) - (in_second if second else not in_first)
    return difference


def _drop_region(code: str) -> str:
    maximized = langcodes.get(code).maximize()
    return f"{maximized.language}-{maximized.script}"
