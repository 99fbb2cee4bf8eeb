"""Monolingual files, such as references and system outputs."""

from dataclasses import dataclass
from pathlib import Path

from cohesa.corpus.boundaries import DocumentIndex, has_markers, is_marker
from cohesa.corpus.rows import HEAD_CHARS, read_stripped_lines, trim_trailing_blanks


@dataclass(frozen=True)
class Side:
    documents: list[list[str]]
    has_boundaries: bool  # If False, the whole file is one document.
    lines: list[str]  # including blank lines and markers, for line-by-line matching


def read_side(path: Path, index: Path | None = None) -> Side:
    """With markers or an `index`, a blank line is an empty sentence. Trailing blank lines are dropped."""
    lines = read_stripped_lines(path)
    uses_markers = has_markers("\n".join(lines)[:HEAD_CHARS])
    document_index = DocumentIndex(index) if index else None
    documents: list[list[str]] = [[]]
    for position, line in enumerate(trim_trailing_blanks(lines)):
        is_boundary = is_marker(line, uses_markers) or not (line or uses_markers or document_index)
        if (document_index and document_index.is_start(position)) or is_boundary:
            documents.append([])
        if not is_boundary:
            documents[-1].append(line)
    if document_index:
        document_index.check_exhausted(path)
    elif uses_markers and not any(documents[0]):
        del documents[0]  # blank lines before the first marker
    documents = [document for document in documents if document]
    return Side(documents, bool(uses_markers or document_index) or len(documents) > 1, lines)


def read_documents(path: Path, index: Path | None = None) -> list[list[str]]:
    return read_side(path, index).documents
