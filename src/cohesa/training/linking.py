"""Finds the cohesion links of a whole corpus, on all cores if it is large. Workers do not import PyTorch."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from joblib import Parallel, cpu_count, delayed

from cohesa.cohesion.links import Link, Linker
from cohesa.corpus import ParallelDocument

CHUNK_SIZE = 2000  # sentences that a worker gets at a time
SERIAL_CHUNK_COUNT = 25  # chunks processed serially, since starting workers takes seconds

LinkedDocument = tuple[ParallelDocument, list[list[Link]]]


class LinkerSettings(NamedTuple):
    language: str
    lexical: bool
    grammatical: bool
    depth: int
    wordnet: Path | None
    chains: Path | None


@cache
def get_linker(settings: LinkerSettings) -> Linker:
    return Linker(**settings._asdict())


def link_documents(
    documents: Iterable[ParallelDocument], settings: LinkerSettings, context_size: int
) -> Iterator[LinkedDocument]:
    chunks = _split_chunks(documents)
    for chunk in islice(chunks, SERIAL_CHUNK_COUNT):
        yield from _link_chunk(chunk, settings, context_size)
    # A bounded number at a time, so that unwritten results do not accumulate.
    while chunk_group := list(islice(chunks, 2 * cpu_count())):
        yield from chain.from_iterable(
            Parallel(n_jobs=-1)(delayed(_link_chunk)(chunk, settings, context_size) for chunk in chunk_group)
        )


def _split_chunks(documents: Iterable[ParallelDocument]) -> Iterator[list[ParallelDocument]]:
    chunk, sentence_count = [], 0
    for document in documents:
        chunk.append(document)
        sentence_count += len(document)
        if sentence_count >= CHUNK_SIZE:
            yield chunk
            chunk, sentence_count = [], 0
    yield chunk


def _link_chunk(
    documents: list[ParallelDocument], settings: LinkerSettings, context_size: int
) -> list[LinkedDocument]:
    return [
        (document, get_linker(settings).links([source for source, _ in document], context_size))
        for document in documents
    ]
