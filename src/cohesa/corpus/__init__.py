"""Readers for parallel corpora, and for monolingual files with document boundaries."""

from cohesa.corpus.documents import Corpus, ParallelDocument
from cohesa.corpus.monolingual import Side, read_documents, read_side

__all__ = ["Corpus", "ParallelDocument", "Side", "read_documents", "read_side"]
