"""Headerless TSV: (document ID, source, target) or (source, target)."""

from collections.abc import Iterator
from pathlib import Path

from cohesa.corpus.cells import read_cells
from cohesa.corpus.parallel import LinePair, group_lines
from cohesa.corpus.rows import LineError, Row


def has_ids(head: str) -> bool:
    return any(line.rstrip().count("\t") > 1 for line in head.split("\n"))


def read_three_columns(path: Path) -> Iterator[Row]:
    for number, cells in read_cells(path, "\t"):
        if (len(cells) == 3 or (len(cells) > 3 and _is_blank(cells[3:]))) and (key := cells[0].strip()):
            yield key, cells[1].strip(), cells[2].strip()
        elif not _is_blank(cells):
            raise LineError(path, number, "write a document id, a source and a target, between tabs.")


def read_two_columns(path: Path, index: Path | None = None) -> Iterator[Row]:
    """Document boundaries are the same as in two line-aligned files."""
    return group_lines(_read_column_pairs(path), path, path, index)


def _read_column_pairs(path: Path) -> Iterator[LinePair]:
    for number, cells in read_cells(path, "\t"):
        if len(cells) == 1 and cells[0].strip() in ("", "<d>"):
            cells *= 2
        elif len(cells) == 1 or not _is_blank(cells[2:]):
            raise LineError(path, number, "write a source and a target, with one tab between them.")
        yield number, cells[0].strip(), cells[1].strip()


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()
