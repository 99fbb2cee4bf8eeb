"""Coreference chains from an external resolver, matched to a corpus by its alphanumeric characters."""

import hashlib
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from cohesa.cohesion.annotations import SUFFIXES, keep_alphanumeric, read_annotations
from cohesa.cohesion.words import Position, Token
from cohesa.errors import CohesaError

_SUFFIXES = (*SUFFIXES, *(f"{suffix}.gz" for suffix in SUFFIXES))
_PREFIX_LENGTH = 24  # characters by which a sentence start is indexed


class ChainResolver:
    """Concatenates all files, so the resolver's document and sentence boundaries need not match ours."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._starts, self._ends, self._chain_ids = array("q"), array("q"), array("q")
        self._document_offsets: dict[int, int] = {}  # hash of the text -> offset
        self._sentence_offsets: dict[int, list[int]] = defaultdict(list)
        parts, length, digest = [], 0, hashlib.sha256()
        for file in _list_files(path):
            for document in read_annotations(file):
                digest.update(repr(document).encode())
                text = "".join(document.sentences)
                self._document_offsets.setdefault(hash(text), length)
                position = 0
                for sentence in document.sentences:
                    prefix = text[position : position + _PREFIX_LENGTH]
                    self._sentence_offsets[hash(prefix)].append(length + position)
                    position += len(sentence)
                chain_ids: dict[str, int] = {}
                for start, end, chain in sorted(document.mentions):
                    self._chain_ids.append(chain_ids.setdefault(chain, len(self._chain_ids)))
                    self._starts.append(length + start)
                    self._ends.append(length + end)
                parts.append(text)
                length += len(text)
        if not self._chain_ids:
            raise CohesaError(
                f"{path} contains no coreference. Run CoreNLP with its coref annotator, "
                "or mark mentions with Entity= in CoNLL-U's last column."
            )
        self._text, self.digest = "".join(parts), digest.hexdigest()

    def find_links(
        self, sentences: Sequence[Sequence[Token]], context_size: int
    ) -> Iterator[tuple[Position, Position]]:
        """Yield each token of a mention with each token of its chain in the preceding sentences."""
        positions, bounds, parts = [], [0], []
        for sentence_index, tokens in enumerate(sentences):
            for token_index, token in enumerate(tokens):
                if part := keep_alphanumeric(token.text):
                    positions.append((sentence_index, token_index))
                    parts.append(part)
                    bounds.append(bounds[-1] + len(part))
        if not parts:
            return
        offset = self._find_offset("".join(parts), sentences[positions[0][0]])
        chains: dict[int, set[Position]] = defaultdict(set)
        for index in range(bisect_left(self._starts, offset), bisect_left(self._starts, offset + bounds[-1])):
            first = bisect_right(bounds, self._starts[index] - offset) - 1
            end = bisect_left(bounds, self._ends[index] - offset)
            chains[self._chain_ids[index]].update(positions[first:end])
        for chain in chains.values():
            window: deque[Position] = deque()
            for position in sorted(chain):
                while window and window[0][0] < position[0] - context_size:
                    window.popleft()
                yield from ((position, earlier) for earlier in window if earlier[0] < position[0])
                window.append(position)

    def _find_offset(self, text: str, first_sentence: Sequence[Token]) -> int:
        sentence_offsets = self._sentence_offsets.get(hash(text[:_PREFIX_LENGTH]), ())
        for offset in self._document_offsets.get(hash(text), 0), *sentence_offsets:
            if self._text.startswith(text, offset):
                return offset
        if (offset := self._text.find(text)) < 0:
            prefix = " ".join(token.text for token in first_sentence[:10])
            raise CohesaError(
                f"{self._path} has no chains for the document that begins {prefix!r}. "
                "Run the resolver on the whole source text, unchanged and in order."
            )
        return offset


def _list_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    matches = (file for file in path.rglob("[!.]*") if file.name.lower().endswith(_SUFFIXES))
    if not (files := sorted(filter(Path.is_file, matches))):
        raise CohesaError(f"{path} has no chains. Put .json or .conllu files there.")
    return files
