"""Cohesion links (Lei et al. 2022) from the words of a sentence to words of the preceding sentences."""

import hashlib
import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cohesa.cohesion.chains import ChainResolver
from cohesa.cohesion.lexical import LexicalLinker
from cohesa.cohesion.pronouns import PronounResolver
from cohesa.cohesion.wordnet import load_wordnet
from cohesa.cohesion.words import Position, has_lemmas, split_tokens, stop_words
from cohesa.errors import CohesaError
from cohesa.text.languages import get_base_language, normalize_language_code

KINDS = ("repetition", "synonym", "hypernym", "hyponym", "coreference")
MAX_TOKENS = 1000  # The number of links is quadratic in sentence length.
RULES_VERSION = 1  # Increment it when the links change. Prepared corpora are cached by it.

logger = logging.getLogger(__name__)


class Word(NamedTuple):
    """A sentence index in the document, and character offsets in that sentence."""

    sentence: int
    start: int
    end: int


class Link(NamedTuple):
    """`kind` is the relation of `earlier` to `word`: `car` is a hypernym of a later `cab`."""

    word: Word
    earlier: Word
    kind: str


class Linker:
    """WordNet and the built-in resolver support English only. Repetition and `chains` need no language."""

    def __init__(
        self,
        language: str = "en",
        *,
        lexical: bool = True,
        grammatical: bool = True,
        depth: int = 1,
        wordnet: Path | None = None,
        chains: Path | None = None,
    ) -> None:
        if depth < 0:
            raise CohesaError(f"depth={depth} is negative. Use 0 for synonyms only, or more.")
        language = get_base_language(normalize_language_code(language))
        self._resolver: ChainResolver | PronounResolver | None = None
        if grammatical:
            self._resolver = (
                ChainResolver(chains) if chains else PronounResolver() if language == "en" else None
            )
        database = load_wordnet(wordnet, depth) if lexical and language == "en" else None
        self._lexical_linker = LexicalLinker(language, database) if lexical else None
        enabled = (lexical, database, database and depth, database and depth, self._resolver)
        self.kinds = tuple(kind for kind, is_enabled in zip(KINDS, enabled) if is_enabled)
        if lexical and not has_lemmas(language):
            logger.warning("There are no lemmas for %s, so only words of the same form are linked.", language)
        if lexical and not stop_words(language):
            logger.warning("There is no stop list for %s, so function words are linked too.", language)

        chains_digest = isinstance(self._resolver, ChainResolver) and self._resolver.digest
        settings = RULES_VERSION, language, self.kinds, depth, database and database.version, chains_digest
        self.fingerprint = hashlib.sha256(repr(settings).encode()).hexdigest()[:16]

    def links(self, sentences: Sequence[str], reach: int = 3) -> list[list[Link]]:
        """Return one sorted list per sentence, with at most one link per word pair. `reach`: context size."""
        if reach < 0:
            raise CohesaError(f"The context size {reach} is negative. Use 0 or more.")
        all_tokens = [split_tokens(sentence) for sentence in sentences]
        tokens = [sentence if len(sentence) <= MAX_TOKENS else [] for sentence in all_tokens]
        if skipped_count := sum(len(sentence) > MAX_TOKENS for sentence in all_tokens):
            logger.warning("%d sentences have over %d tokens, and get no links.", skipped_count, MAX_TOKENS)
        kinds: dict[tuple[Position, Position], str] = {}
        if self._lexical_linker:
            for position, earlier, kind in self._lexical_linker.find_links(tokens, reach):
                kinds.setdefault((position, earlier), kind)
        if self._resolver:
            # User-supplied chains are looked up by the document's full text.
            resolver_tokens = all_tokens if isinstance(self._resolver, ChainResolver) else tokens
            for pair in self._resolver.find_links(resolver_tokens, reach):
                if tokens[pair[0][0]] and tokens[pair[1][0]]:
                    kinds.setdefault(pair, "coreference")

        @cache
        def get_word(sentence: int, position: int) -> Word:
            _, start, end = tokens[sentence][position]
            return Word(sentence, start, end)

        links: list[list[Link]] = [[] for _ in sentences]
        for (position, earlier), kind in sorted(kinds.items()):
            links[position[0]].append(Link(get_word(*position), get_word(*earlier), kind))
        return links
