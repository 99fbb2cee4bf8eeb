"""Document boundaries in line-aligned files: blank lines, `<d>`, IWSLT tags or an index file."""

import re
from collections.abc import Iterator
from pathlib import Path

from cohesa.corpus.rows import LineError, read_lines

_MARKER = re.compile(r"^[ \t]*(</?d>[ \t\r]*$|<url>.*</url>|<talkid>)", re.MULTILINE)
_TALK_TAG = re.compile(
    r"</?(doc|url|keywords|speaker|talkid|title|description|reviewer|translator)(\s[^<>]*)?/?>"
)


def has_markers(head: str) -> bool:
    """Return True if marker lines delimit the documents. A blank line is then an empty sentence."""
    return bool(_MARKER.search(head))


def is_marker(line: str, uses_markers: bool) -> bool:
    return line in ("<d>", "</d>") or (uses_markers and bool(_TALK_TAG.match(line)))


class DocumentIndex:
    """Streams an index file: the zero-based first line of each document, one number per line."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries = self._read_entries()
        self._line, self._next_start = next(self._entries, (1, -1))
        if self._next_start != 0:
            raise LineError(path, self._line, "the first document must start at 0. Count lines from 0.")

    def is_start(self, position: int) -> bool:
        """Must be called with each `position` in increasing order."""
        if position != self._next_start:
            return False
        self._line, self._next_start = next(self._entries, (0, -1))
        return True

    def check_exhausted(self, text_path: Path) -> None:
        if self._next_start >= 0:
            message = f"{self._next_start} is past the end of {text_path}. Give the index of that file."
            raise LineError(self.path, self._line, message)

    def _read_entries(self) -> Iterator[tuple[int, int]]:
        previous = -1
        for number, line in enumerate(map(str.strip, read_lines(self.path)), 1):
            if not line:
                continue
            if not re.fullmatch(r"[0-9]{1,15}", line):
                raise LineError(self.path, number, "not a line number. Write each document's start, from 0.")
            if int(line) <= previous:
                raise LineError(self.path, number, f"{line} follows {previous}. Write increasing numbers.")
            previous = int(line)
            yield number, previous
