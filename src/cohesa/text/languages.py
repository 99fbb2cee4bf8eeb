"""Normalization and matching of BCP 47 language codes."""

from collections.abc import Iterable

import langcodes

from cohesa.errors import CohesaError

MAX_LANGUAGE_DISTANCE = 5  # the largest langcodes distance at which only the region differs


def normalize_language_code(code: str) -> str:
    """Map `deu` and `DE` to `de`, and `pt_br` to `pt-BR`."""
    if not langcodes.tag_is_valid(code) or not langcodes.get(code).language:
        raise CohesaError(f"Unknown language {code!r}. Use an ISO 639 code, such as de, fr or pt-BR.")
    return langcodes.standardize_tag(code)


def get_base_language(code: str) -> str:
    """Return `code` without its script and region subtags."""
    return code.partition("-")[0]


def find_closest_language(code: str, supported: Iterable[str]) -> str | None:
    valid_codes = [candidate for candidate in supported if langcodes.tag_is_valid(candidate)]
    return langcodes.closest_supported_match(code, valid_codes, MAX_LANGUAGE_DISTANCE)


def declares_other_language(declared: str | None, code: str) -> bool:
    """Return True if `declared` is one language other than `code`, and not a group such as `roa`."""
    if not declared or not langcodes.tag_is_valid(declared):
        return False
    language = get_base_language(langcodes.standardize_tag(declared))
    return len(language) == 2 and not find_closest_language(get_base_language(code), [language])
