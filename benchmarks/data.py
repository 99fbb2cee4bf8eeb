"""The corpora that the benchmarks read. They are not part of the project: see docs/benchmarks.md."""

import os
from pathlib import Path

from cohesa.corpus import Corpus

DATA_DIRECTORY = Path(os.environ.get("COHESA_DATA", Path(__file__).parents[2] / "shared" / "data"))


def read_documents(corpus: str, split: str, min_sentences: int | None = None) -> list[list[tuple[str, str]]]:
    """Return all documents, or the first ones that together have `min_sentences` sentences."""
    documents = []
    for document in Corpus(
        DATA_DIRECTORY / "corpora" / corpus / f"{split}.tsv.gz", *corpus.split(".")[-1].split("-")
    ):
        if min_sentences is None or sum(map(len, documents)) < min_sentences:
            documents.append(document)
    return documents


def read_sentences(corpus: str, split: str, count: int) -> tuple[list[str], list[str]]:
    pairs = [pair for document in read_documents(corpus, split, count) for pair in document][:count]
    return [source for source, _ in pairs], [target for _, target in pairs]
