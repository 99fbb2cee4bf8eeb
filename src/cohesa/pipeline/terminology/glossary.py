"""User-supplied term translations."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from cohesa.cohesion.words import get_token_texts, split_tokens
from cohesa.errors import CohesaError
from cohesa.pipeline.terminology.glossary_file import Row, read_rows
from cohesa.pipeline.terminology.terms import TermMatch, get_term_key, is_plural, tokenize_unprotected
from cohesa.text.files import decode_text, read_bytes
from cohesa.text.languages import get_base_language

MAX_ENTRY_COUNT, MAX_TERM_LENGTH = 100_000, 200


class Glossary:
    """Matches terms in any inflection. A capitalized term matches only capitalized text."""

    def __init__(self, rows: Iterable[Row], language: str) -> None:
        self.language = get_base_language(language)
        self.path: Path | None = None  # the source file, which no output may replace
        self.entries: dict[str, str] = {}
        self._by_key: dict[tuple[str, ...], list[tuple[list[str], str]]] = {}
        for location, *cells in rows:
            term, translation = (" ".join(unicodedata.normalize("NFC", cell).split()) for cell in cells)
            if not (term and translation):
                raise CohesaError(f"{location} lacks a term or its translation. Give both, or remove it.")
            if max(len(term), len(translation)) > MAX_TERM_LENGTH or len(self.entries) >= MAX_ENTRY_COUNT:
                limits = f"{MAX_ENTRY_COUNT:,} terms of {MAX_TERM_LENGTH} characters"
                raise CohesaError(f"{location} exceeds the glossary limit of {limits}. Shorten it.")
            if self.entries.setdefault(term, translation) != translation:
                raise CohesaError(f"{location} gives {term!r} a second translation. Keep one.")
            words = [word for word in get_token_texts(split_tokens(term)) if word != "-"]
            self._by_key.setdefault(get_term_key(words, self.language), []).append((words, translation))
        self._max_word_count = max(map(len, self._by_key), default=0)

    @classmethod
    def load(cls, value: Self | Mapping[str, str] | str | os.PathLike[str], source: str, target: str) -> Self:
        if isinstance(value, str | os.PathLike):
            path = Path(value)
            glossary = cls.parse(decode_text(read_bytes(path), str(path)), str(path), source, target)
            glossary.path = path
            return glossary
        if isinstance(value, Mapping):
            return cls(((f"The entry {term[:40]!r}", term, value[term]) for term in value), source)
        return value

    @classmethod
    def parse(cls, text: str, name: str, source: str, target: str) -> Self:
        glossary = cls(read_rows(text, name, source, target), source)
        if not glossary.entries:
            raise CohesaError(
                f"{name} has no terms from {source} to {target}. Give a term and its translation a line."
            )
        return glossary

    def find_matches(self, sentence: str) -> list[TermMatch]:
        """Return non-overlapping matches, leftmost and longest first."""
        tokens = [token for token in tokenize_unprotected(sentence) if token.text != "-"]
        words, matches, start = get_token_texts(tokens), [], 0
        keys = get_term_key(words, self.language)
        while start < len(words):
            end = start + 1
            for stop in range(min(start + self._max_word_count, len(words)), start, -1):
                if entry := self._find_entry(keys[start:stop], words[start:stop]):
                    is_term_plural = is_plural(entry[0], self.language)
                    needs_plural = is_plural(words[start:stop], self.language) and not is_term_plural
                    span = tokens[start].start, tokens[stop - 1].end
                    matches.append(TermMatch(*span, entry[1], needs_plural))
                    end = stop
                    break
            start = end
        return matches

    def _is_word_match(self, term_word: str, word: str) -> bool:
        """The term "building" matches "buildings", but not "build", which has the same lemma."""
        if word.islower() and not term_word.islower():
            return False
        lowercase = term_word.lower()
        return word.lower().startswith(lowercase) or get_term_key([term_word], self.language) == (lowercase,)

    def _find_entry(self, key: tuple[str, ...], words: list[str]) -> tuple[list[str], str] | None:
        entries = self._by_key.get(key, [])
        candidates = [entry for entry in entries if all(map(self._is_word_match, entry[0], words))]
        lowered = [word.lower() for word in words]
        return max(candidates, key=lambda entry: (entry[0] == words, entry[0] == lowered), default=None)
