"""Lexical cohesion: a content word repeats an earlier word, or is related to it in WordNet."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from cohesa.cohesion.wordnet import NO_SYNSETS, Synsets, WordNet, get_relation
from cohesa.cohesion.words import WORD_CACHE_SIZE, Position, Token, lemma, stop_words

_Keys = frozenset[str | int]  # word forms and synset IDs


class _Entry(NamedTuple):
    """A word links to an earlier one if and only if its `queries` intersect the earlier word's `keys`."""

    forms: frozenset[str]
    synsets: Synsets
    queries: _Keys
    keys: _Keys
    starts_phrase: bool


class LexicalLinker:
    def __init__(self, language: str, wordnet: WordNet | None) -> None:
        self._language, self._wordnet, self._stop_words = language, wordnet, stop_words(language)
        self._get_entry = lru_cache(WORD_CACHE_SIZE)(self._create_entry)

    def find_links(
        self, sentences: Sequence[Sequence[Token]], context_size: int
    ) -> Iterator[tuple[Position, Position, str]]:
        """Yield (word, earlier word, kind). If a pair is yielded twice, the first kind applies."""
        context: deque[tuple[list[tuple[Position, _Entry]], set[str | int]]] = deque(maxlen=context_size)
        for sentence_index, tokens in enumerate(sentences):
            entries = list(self._iter_entries(sentence_index, tokens))
            for earlier, earlier_keys in context:
                for position, entry in entries:
                    if not earlier_keys.isdisjoint(queries := entry.queries):
                        for other_position, other in earlier:
                            if not queries.isdisjoint(other.keys):
                                yield position, other_position, _get_kind(entry, other)
            context.append((entries, set().union(*(entry.keys for _, entry in entries))))

    def _iter_entries(
        self, sentence_index: int, tokens: Sequence[Token]
    ) -> Iterator[tuple[Position, _Entry]]:
        for token_index, token in enumerate(tokens):
            entry = self._get_entry(token.text)
            if entry.keys:
                yield (sentence_index, token_index), entry
            if entry.starts_phrase and self._wordnet:
                for phrase in _find_phrases(tokens, token_index, self._wordnet):
                    yield (sentence_index, token_index), self._get_entry(phrase)

    def _create_entry(self, text: str) -> _Entry:
        word, wordnet = text.lower(), self._wordnet
        if not any(map(str.isalnum, word)):
            return _Entry(frozenset(), NO_SYNSETS, frozenset(), frozenset(), False)
        # Stop words and phrases can only be link targets, and only uninflected: WordNet's
        # morphology analyses `was` as the plural of Washington.
        is_content = word not in self._stop_words and "_" not in word
        forms = frozenset((word, lemma(text, self._language)) if is_content else ())
        direct, hypernyms = synsets = wordnet.get_synsets(word, is_content) if wordnet else NO_SYNSETS
        # A negated synset ID matches the hyponyms of that synset.
        queries = _Keys((*forms, *direct, *hypernyms, *(-synset for synset in direct)) if is_content else ())
        keys = _Keys((*forms, *direct, *(-synset for synset in hypernyms)))
        return _Entry(forms, synsets, queries, keys, bool(wordnet and f"{word}_" in wordnet.phrase_prefixes))


def _get_kind(entry: _Entry, earlier: _Entry) -> str:
    relation = entry.forms.isdisjoint(earlier.forms) and get_relation(entry.synsets, earlier.synsets)
    return relation or "repetition"


def _find_phrases(tokens: Sequence[Token], start: int, wordnet: WordNet) -> Iterator[str]:
    """Yield the multiword WordNet lemmas that start at `tokens[start]`. The last word may be inflected."""
    prefix = f"{tokens[start].text.lower()}_"
    for position in range(start + 1, len(tokens)):
        word = tokens[position].text.lower()
        for phrase in prefix + word, prefix + lemma(word):
            if phrase in wordnet.lemmas:
                yield phrase
                break
        if (prefix := f"{prefix}{word}_") not in wordnet.phrase_prefixes:
            return
