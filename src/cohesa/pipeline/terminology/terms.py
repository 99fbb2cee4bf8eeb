"""Term matches, and the tokens and keys that terms are looked up by."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cohesa.cohesion.words import Token, lemma, split_tokens
from cohesa.text.placeholders import mask_protected


class TermMatch(NamedTuple):
    """A term at `sentence[start:end]`, and the translation that it should have."""

    start: int
    end: int
    target: str
    is_plural: bool
    origin_index: int | None = (
        None  # of the sentence whose translation set `target`; None for a glossary term
    )
    is_user_supplied: bool = False  # True if the user supplied that translation


def tokenize_unprotected(sentence: str) -> list[Token]:
    """Each protected span becomes one NUL token, which matches no word."""
    return split_tokens(mask_protected(sentence, "\0", " "))


def get_term_key(words: Iterable[str], language: str) -> tuple[str, ...]:
    return tuple(lemma(word, language) for word in words if word != "-")


def is_plural(words: Sequence[str], language: str) -> bool:
    last = words[-1].lower()
    base = lemma(last) if language == "en" else last
    return last != base and (last.endswith("s") or len(last) <= len(base))
