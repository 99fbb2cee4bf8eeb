"""Converts between text and token IDs for one side of a model."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache

UNKNOWN_CHARACTER = "\U0010fffd"  # placeholder for out-of-vocabulary text: a private-use character
UNKNOWN_TOKEN = "<unk>"
SPACE_MARKER = "▁"
MAX_SPAN_OFFSET = 8  # characters

_SPECIAL = re.compile(r"</?\w+>|>>\w+<<|__\w+__|[a-z]{3}_[A-Z][a-z]{3}")
# Adjacent unknown characters form one token: emoji joined by U+200D, or a phrase in another script.
_UNKNOWN_SPAN = re.compile(f"{UNKNOWN_CHARACTER}(?:[\\s\u200c\u200d]*{UNKNOWN_CHARACTER})*")
# Soft hyphens, joiners and direction marks would split a word.
_FORMAT_CHARACTER = re.compile("[\u00ad\u200b\u200d-\u200f\u202a-\u202e\u2060-\u2069\ufeff\ufff9-\ufffb]")
# Decomposition types that NFKC normalization must not apply: it would turn 10² into 102.
_LOSSY_DECOMPOSITIONS = ("<super>", "<sub>", "<fraction>", "<circle>", "<font>", "<square>")


class SubwordTokenizer:
    def __init__(self, split: Callable[[str], list[str]], ids: dict[str, int]) -> None:
        self.ids = ids
        self.unknown = ids[UNKNOWN_TOKEN]
        self.texts = {id: subword for subword, id in ids.items() if not _SPECIAL.fullmatch(subword)}
        self._alphabet = set("".join(self.texts.values())) - {SPACE_MARKER} | {" "}
        self._split = split
        self._cached_mask = cache(self._mask_character)
        self.texts[self.unknown] = UNKNOWN_CHARACTER

    def encode(self, text: str) -> list[int]:
        masked = _UNKNOWN_SPAN.sub(UNKNOWN_CHARACTER, self._mask_text(" ".join(text.split())))
        subwords = self._split(_FORMAT_CHARACTER.sub("", masked))
        return [id for subword in subwords for id in self._lookup_ids(subword)]

    def encode_word_forms(self, words: Iterable[str]) -> list[int]:
        """Return the sorted token IDs of `words`, both as given and capitalized."""
        forms = (form for word in words for form in (word, word.capitalize()))
        return sorted({token for form in forms for token in self.encode(form)})

    def decode(self, tokens: Iterable[int]) -> str:
        """The unknown token is decoded as `UNKNOWN_CHARACTER`."""
        return " ".join("".join(self.texts[token] for token in tokens).replace(SPACE_MARKER, " ").split())

    def find_token_spans(self, text: str, tokens: Iterable[int]) -> list[tuple[int, int]]:
        """Return each token's (start, end) in `text`. A lone space token gets the next character."""
        spans, position = [], 0
        unknown_spans = iter(self.find_unknown_spans(text))
        for token in tokens:
            subword = self.texts.get(token, "").replace(SPACE_MARKER, "")
            while position < len(text) and text[position].isspace():
                position += 1
            if token == self.unknown:
                start, position = next(unknown_spans, (position, position + 1))
            else:  # Normalization may have changed a character, so the search range is bounded.
                offset = text.find(subword, position, position + len(subword) + MAX_SPAN_OFFSET)
                start = position if offset < 0 else offset
                position = start + (0 if offset < 0 else len(subword))
            spans.append((start, max(position, start + 1)))
        return spans

    def find_unknown_spans(self, text: str) -> list[tuple[int, int]]:
        """Return the spans of `text` that `encode` maps to one unknown token each."""
        return [match.span() for match in _UNKNOWN_SPAN.finditer(self._mask_text(text))]

    def _lookup_ids(self, subword: str) -> list[int]:
        if subword in self.ids:
            return [self.ids[subword]]
        character_ids = [self.ids.get(character, self.unknown) for character in subword]
        return [self.unknown] if set(character_ids) == {self.unknown} else character_ids

    def _mask_text(self, text: str) -> str:
        return text if self._alphabet.issuperset(text) else "".join(map(self._cached_mask, text))

    def _mask_character(self, character: str) -> str:
        is_invisible = character.isspace() or character == "\u200c" or _FORMAT_CHARACTER.match(character)
        if is_invisible or character in self._alphabet:
            return character
        normalized = unicodedata.normalize("NFKC", character)
        is_lossless = not unicodedata.decomposition(character).startswith(_LOSSY_DECOMPOSITIONS)
        return character if is_lossless and self._alphabet.issuperset(normalized) else UNKNOWN_CHARACTER
