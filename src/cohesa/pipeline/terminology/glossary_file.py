"""Reads and writes glossaries as CSV or TSV, in the dialects of spreadsheets and DeepL."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cohesa.errors import CohesaError
from cohesa.pipeline.terminology.glossary_columns import names_both_languages, select_columns
from cohesa.text.languages import get_base_language, normalize_language_code

SUFFIXES = {".csv": ",", ".tsv": "\t"}
MAX_HEADING_ROWS = 5  # Titles may stand above the heading.

_FORMULA = re.compile(r"'*[=+\-@]")  # a prefix that makes a spreadsheet evaluate the cell
_STRAY_QUOTE = re.compile(r'(?m)(?:^|\t)"(?!(?:[^"]|"")*"(?:\t|\r?$))')

Row = tuple[str, str, str]  # location (for error messages), term, translation


class _Table(NamedTuple):
    rows: list[tuple[int, list[str]]]  # below the heading, each with its line number
    columns: Sequence[int]  # of the term and the translation, then of two language codes if rows have them
    column_count: int
    delimiter: str
    quoting: Any


def write_glossary(entries: Mapping[str, str], suffix: str) -> bytes:
    """The byte order mark makes spreadsheets read the file as UTF-8."""
    return _format_rows(entries.items(), SUFFIXES[suffix]).encode("utf-8-sig")


def append_entries(text: str, name: str, entries: Mapping[str, str], source: str, target: str) -> bytes:
    """Return the glossary `text` with `entries` added at its end, in its own delimiter and columns."""
    table = _parse_table(text, name, source, target)
    rows = []
    for entry in entries.items():
        cells = dict(zip(table.columns, (*entry, source, target)))
        rows.append([cells.get(index, "") for index in range(table.column_count)])
    newline = match[0] if (match := re.search(r"\r\n?|\n", text)) else "\r\n"
    added = _format_rows(rows, table.delimiter, newline, is_literal=table.quoting == csv.QUOTE_NONE)
    return (text.rstrip("\r\n") + newline + added).encode("utf-8-sig")


def _format_rows(
    rows: Iterable[Sequence[str]], delimiter: str, newline: str = "\r\n", is_literal: bool = False
) -> str:
    text = io.StringIO()
    # In CSV, an unquoted semicolon may be read as a delimiter.
    quoting: Any = csv.QUOTE_MINIMAL if delimiter == "\t" else csv.QUOTE_ALL
    options: Any = {"quoting": csv.QUOTE_NONE, "quotechar": None} if is_literal else {"quoting": quoting}
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline, **options)
    writer.writerows(["'" * bool(_FORMULA.match(cell)) + cell for cell in row] for row in rows)
    return text.getvalue()


def read_rows(text: str, name: str, source: str, target: str) -> Iterator[Row]:
    """Yield the entries, except those whose language codes name another pair."""
    table, languages = (
        _parse_table(text, name, source, target),
        (get_base_language(source), get_base_language(target)),
    )
    for line_number, cells in table.rows:
        term, translation, *codes = _get_cells(cells, table.columns)
        if _parse_language_pair(codes) in (None, languages):
            yield f"{name}, line {line_number},", term, translation


def _parse_table(text: str, name: str, source: str, target: str) -> _Table:
    rows, delimiter, quoting = _parse_rows(text, name)
    nonempty = sorted({index for _, cells in rows for index, cell in enumerate(cells) if cell})
    column_count = max(nonempty, default=0) + 1
    if len(nonempty) < 2:
        return _Table(rows, (0, 1), 2, delimiter, quoting)
    if _has_language_codes(rows, nonempty[2:4]):  # DeepL's layout, which has no heading
        return _Table(rows, nonempty[:4], column_count, delimiter, quoting)
    heading_index = _find_heading_index(rows, name, source, target)
    (line_number, heading), entries = rows[heading_index], rows[heading_index + 1 :]
    if columns := select_columns(heading, f"{name}, line {line_number}", source, target):
        code_columns = [max(columns) + 1, max(columns) + 2]
        has_codes = _has_language_codes(entries, code_columns)
        return _Table(entries, [*columns, *code_columns * has_codes], column_count, delimiter, quoting)
    has_id_column = bool(entries) and all(_get_cells(cells, nonempty)[0].isdecimal() for _, cells in entries)
    if len(nonempty) > 2 or has_id_column:
        raise CohesaError(
            f"{name} has {len(nonempty)} columns and no heading that names their languages. Which columns "
            f"hold the terms and their translations? Add a first row with {source} and {target} above them."
        )
    return _Table(rows, nonempty, column_count, delimiter, quoting)


def _find_heading_index(rows: list[tuple[int, list[str]]], name: str, source: str, target: str) -> int:
    """The first row of two or more cells, which is the heading if there is one. Titles have one cell."""
    indices = [index for index, (_, cells) in enumerate(rows[:MAX_HEADING_ROWS]) if sum(map(bool, cells)) > 1]
    for line_number, cells in (rows[index] for index in indices[1:]):
        if sum(map(bool, cells)) == 2 and names_both_languages(cells, source, target):
            raise CohesaError(f"{name}, line {line_number}: is this the heading? Make it the first row.")
    return indices[0] if indices else 0


def _get_cells(cells: Sequence[str], columns: Iterable[int]) -> list[str]:
    return [cells[index] if index < len(cells) else "" for index in columns]


def _has_language_codes(rows: Iterable[tuple[int, list[str]]], columns: Sequence[int]) -> bool:
    pairs = {tuple(_get_cells(cells, columns)) for _, cells in rows} - {("", "")}
    return bool(pairs) and all(map(_parse_language_pair, pairs))


def _parse_rows(text: str, name: str) -> tuple[list[tuple[int, list[str]]], str, Any]:
    """Return the non-empty rows with their line numbers, the delimiter and the `csv` quoting mode."""
    lines = io.StringIO(re.sub(r"^sep=.", "", text), newline=None).readlines()  # Excel's hint
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines[:100]]
    delimiter = max("\t;,", key=lambda candidate: sum(candidate in line for line in unquoted))
    # DeepL's TSV has no quoting, and a spreadsheet's quotes whole cells only.
    is_literal = delimiter == "\t" and _STRAY_QUOTE.search(text)
    quoting: Any = csv.QUOTE_NONE if is_literal else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, quoting=quoting, strict=True)
    try:
        rows = [(reader.line_num, list(map(_clean_cell, row))) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise CohesaError(f"{name}, line {reader.line_num}: {error}. Check its quotation marks.") from error
    return rows, delimiter, quoting


def _clean_cell(cell: str) -> str:
    cell = cell.replace("\0", "").strip()
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _parse_language_pair(cells: Sequence[str]) -> tuple[str, ...] | None:
    """Return None unless `cells` are two language codes."""
    if len(cells) == 2 and all(re.fullmatch(r"[A-Za-z]{2}(?:[-_]\w{2,4})?", cell) for cell in cells):
        with suppress(CohesaError):
            return tuple(get_base_language(normalize_language_code(cell)) for cell in cells)
    return None
