"""Line input and the row type that all corpus readers share."""

from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

from cohesa.errors import CohesaError
from cohesa.text.files import open_text
from cohesa.text.languages import find_closest_language

MAX_LINE_CHARS = 10_000_000  # One JSON line can contain a whole book.
HEAD_CHARS = 200_000  # used for format detection

# (document key, source, target). Consecutive rows with equal keys form a document.
# The key is None if the file has no boundaries, and a side is None if the row lacks that language.
Row = tuple[object, str | None, str | None]


class LineError(CohesaError):
    def __str__(self) -> str:
        path, line_number, message = self.args
        return f"{path}, line {line_number}: {message}"


def read_head(path: Path) -> str:
    with open_text(path) as file:
        return file.read(HEAD_CHARS)


def read_lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARS), ""), 1):
            if len(line) == MAX_LINE_CHARS:
                raise LineError(path, number, f"over {MAX_LINE_CHARS - 1:,} characters. Split the line.")
            yield line


def read_stripped_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_lines(path)]


def trim_trailing_blanks(lines: list[str]) -> list[str]:
    return lines[: max((number for number, line in enumerate(lines, 1) if line), default=0)]


@lru_cache(maxsize=1024)
def match_label(language: str, labels: tuple[str, ...]) -> str | None:
    """Return the label that matches `language`. Cached: matching is slow, and rows repeat their labels."""
    return find_closest_language(language, labels)
