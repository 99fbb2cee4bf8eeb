"""Synonyms, hypernyms and hyponyms from Princeton WordNet, through NLTK's reader."""

import io
import os
import re
import warnings
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import nltk
from nltk.corpus.reader.wordnet import WordNetCorpusReader, WordNetError

from cohesa.cohesion.words import WORD_CACHE_SIZE
from cohesa.errors import CohesaError, summarize_error

SYSTEM_DIRECTORIES = ("/usr/share/wordnet", "/usr/local/WordNet-3.0/dict")
INSTALL_HINT = (
    "Run `python -m nltk.downloader wordnet` or `apt-get install wordnet-base`, "
    "or set WNSEARCHDIR to the directory that contains data.noun."
)
_LEXNAME_COUNT, _MAX_DEPTH = 45, 20
_PARTS_OF_SPEECH = "nvar"
_HYPERNYM = re.compile(r" @ (\d{8}) [nv] 0000")


class Synsets(NamedTuple):
    """A word's synsets for all senses and parts of speech, and their hypernyms, as positive IDs."""

    direct: frozenset[int]
    hypernyms: frozenset[int]


NO_SYNSETS = Synsets(frozenset(), frozenset())


def get_relation(word: Synsets, other: Synsets) -> str | None:
    if not word.direct.isdisjoint(other.direct):
        return "synonym"
    if not word.hypernyms.isdisjoint(other.direct):
        return "hypernym"
    return None if word.direct.isdisjoint(other.hypernyms) else "hyponym"


class WordNet:
    def __init__(self, reader: "_Reader", depth: int) -> None:
        self._reader, self._depth = reader, depth
        self.version: str = reader.get_version()
        self.get_synsets = lru_cache(WORD_CACHE_SIZE)(self._find_synsets)
        self.lemmas: frozenset[str] = frozenset(reader.all_lemma_names())
        # Prefixes of multiword lemmas: `motor_` for `motor_vehicle`.
        self.phrase_prefixes = frozenset(
            name[: match.end()] for name in self.lemmas if "_" in name for match in re.finditer("_", name)
        )

    def relation(self, word: str, other: str) -> str | None:
        """Return whether `other` is a `synonym`, `hypernym` or `hyponym` of `word`. Both may be inflected."""
        return get_relation(self.get_synsets(word.lower()), self.get_synsets(other.lower()))

    def _find_synsets(self, word: str, inflected: bool = True) -> Synsets:
        direct = self._reader.get_synset_ids(word, inflected)
        hypernyms: frozenset[int] = frozenset()
        level = direct
        for _ in range(min(self._depth, _MAX_DEPTH)):
            level = frozenset(parent for synset in level for parent in self._reader.hypernyms.get(synset, ()))
            hypernyms |= level
        return Synsets(direct, hypernyms)


class _Reader(WordNetCorpusReader):
    """Returns synsets as integer IDs. Building NLTK's Synset objects would dominate the linking time."""

    def __init__(self, root: str) -> None:
        super().__init__(root, None)
        self.hypernyms: dict[int, list[int]] = {}
        for pos in "nv":
            with self.open(f"data.{self._FILEMAP[pos]}") as file:
                for line in file.read().split("\n"):
                    if parents := _HYPERNYM.findall(line):
                        synset = _make_synset_id(pos, int(line[:8]))
                        self.hypernyms[synset] = [_make_synset_id(pos, int(offset)) for offset in parents]

    def get_synset_ids(self, word: str, inflected: bool) -> frozenset[int]:
        return frozenset(
            _make_synset_id(pos, offset)
            for pos in _PARTS_OF_SPEECH
            for form in (self._morphy(word, pos) if inflected else [word])
            for offset in self._lemma_pos_offset_map.get(form, {}).get(pos, ())
        )

    def open(self, file: str) -> Any:
        if file == "lexnames":  # Debian omits this file, and its contents are never used.
            return io.StringIO("".join(f"{number} topic{number} 0\n" for number in range(_LEXNAME_COUNT)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        """Skip the version map, which only multilingual wordnets need."""


def _make_synset_id(pos: str, offset: int) -> int:
    return offset * len(_PARTS_OF_SPEECH) + _PARTS_OF_SPEECH.index(pos)


def load_wordnet(folder: Path | None = None, depth: int = 1) -> WordNet:
    """Load from `folder`, $WNSEARCHDIR, NLTK's data or the system. `depth` limits hypernym paths."""
    return _load_cached(_find_root(folder or os.environ.get("WNSEARCHDIR")), depth)


@cache
def _load_cached(root: str, depth: int) -> WordNet:
    return WordNet(_open_reader(root), depth)


@cache
def _open_reader(root: str) -> _Reader:
    try:
        with warnings.catch_warnings(action="ignore"):  # NLTK warns that multilingual data is missing.
            return _Reader(root)
    except (OSError, ValueError, StopIteration, WordNetError) as error:
        raise CohesaError(
            f"Cannot read WordNet in {root}: {summarize_error(error)}. {INSTALL_HINT}"
        ) from error


def _find_root(user_path: Path | str | None) -> str:
    if not user_path:
        for name in "corpora/wordnet", "corpora/wordnet.zip/wordnet/":
            try:
                return f"{nltk.data.find(name)}/"  # A directory in a zip needs the trailing slash.
            except LookupError:
                continue
    for directory in [user_path] if user_path else SYSTEM_DIRECTORIES:
        if Path(directory, "data.noun").is_file():
            root = str(Path(directory).resolve())
            if root not in nltk.data.path:  # NLTK reads only from directories on this list.
                nltk.data.path.append(root)
            return root
    cause = f"There is no WordNet in {user_path}" if user_path else "WordNet, used for English, is missing"
    raise CohesaError(f"{cause}. {INSTALL_HINT}")
