"""CSV and TSV parsing. TSV is treated as unquoted unless its cells match a CSV writer's quoting mode."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from cohesa.corpus.rows import LineError, read_lines
from cohesa.text.lines import unwrap_lines

SAMPLE_LINES = 2000  # used to detect quoting, starting at the first line with a quotation mark
MIN_COMMA_CELLS = 5

_CELL = re.compile(r'(?P<quoted>"(?:[^"]++|"")*+")(?=[\t\r\n]|\Z)|[^\t\r\n]+')

NumberedCells = tuple[int, list[str]]


def read_cells(path: Path, delimiter: str) -> Iterator[NumberedCells]:
    """Yield each row with the number of its first line. Cells may keep surrounding whitespace."""
    lines = read_lines(path)
    if delimiter != "\t":
        yield from _parse_quoted(lines, path, delimiter, 1)
        return
    has_unquoted_text = False
    for line_number, line in enumerate(lines, 1):
        if '"' in line:
            sample = [line, *islice(lines, SAMPLE_LINES - 1)]
            if _is_quoted(sample, has_unquoted_text):
                yield from _parse_quoted(chain(sample, lines), path, delimiter, line_number)
            else:
                yield from enumerate((row.split("\t") for row in chain(sample, lines)), line_number)
            return
        has_unquoted_text = has_unquoted_text or (line_number > 1 and not line.isspace())  # line 1: a header
        yield line_number, line.split("\t")


def _is_quoted(lines: list[str], has_unquoted_text: bool) -> bool:
    """A sentence of dialogue can look like a quoted cell, so all cells must fit one quoting mode."""
    cells = list(_CELL.finditer("".join(lines)))
    quoted = [cell[0][1:-1] for cell in cells if cell["quoted"]]
    unquoted = [cell[0] for cell in cells if not cell["quoted"] and cell[0].strip()]
    has_quoted_id = lines[0].startswith('"') and lines[0].count('"\t"') > 1
    if has_quoted_id and not has_unquoted_text and all(text.startswith('"') for text in unquoted):
        return True  # Every cell is quoted, so a malformed one is an error.
    if any('"' in text for text in unquoted):
        return False
    # Minimal quoting doubles a cell's own quotation marks, and Excel's also covers cells with commas.
    if any('""' in text for text in quoted):
        return True
    if len(quoted) >= MIN_COMMA_CELLS and all(("," in cell[0]) == bool(cell["quoted"]) for cell in cells):
        return True
    # Non-numeric quoting covers every cell but the ids.
    return not has_unquoted_text and all(map(str.isdecimal, unquoted))


def _parse_quoted(
    lines: Iterable[str], path: Path, delimiter: str, first_line: int
) -> Iterator[NumberedCells]:
    reader, line_number = csv.reader(lines, delimiter=delimiter, strict=True), first_line
    try:
        for cells in reader:
            yield line_number, list(map(unwrap_lines, cells)) or [""]
            line_number = first_line + reader.line_num
    except csv.Error as error:
        raise LineError(path, line_number, f"{error}. Check the quotation marks.") from error
