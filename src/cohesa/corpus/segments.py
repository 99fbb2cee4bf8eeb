"""Two files of `<doc>` and `<seg>` elements: WMT SGML and IWSLT XML.

An XML parser cannot read them: published files contain bare `&` and `<`, and unquoted attributes.
"""

import html
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from cohesa.corpus.rows import LineError, Row, read_lines
from cohesa.text.lines import unwrap_lines

_TAG = re.compile(r"<(doc|seg|/seg)(\s[^<>]*|/)?>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\b(docid|sysid|id)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))""", re.IGNORECASE)
_CHARACTER_REFERENCE = re.compile(r"&#?\w{1,32};")
_UNCLOSED_MESSAGE = "this <seg> is never closed. Add </seg>."


class _Segment(NamedTuple):
    line: int
    document: tuple[int, str]  # (number, docid)
    segment_id: str
    text: str

    def __str__(self) -> str:
        return f"segment {self.segment_id!r} of document {self.document[0]} ({self.document[1]!r})"


def read_segments(source: Path, target: Path) -> Iterator[Row]:
    for left, right in zip_longest(_parse_segments(source), _parse_segments(target)):
        if left is None or right is None:
            longer, shorter, extra = (source, target, left) if left else (target, source, right)
            raise LineError(longer, extra.line, f"{shorter} ends before {extra}. Align the files.")
        if (left.document, left.segment_id) != (right.document, right.segment_id):
            message = f"{left} is paired with {right} at line {right.line} of {target}. Align the files."
            raise LineError(source, left.line, message)
        yield left.document, left.text, right.text


def _parse_segments(path: Path) -> Iterator[_Segment]:
    """If the file has several references, yield only the first."""
    document = (0, "")
    first_system = system = None
    open_line, segment_id = 0, ""
    parts: list[str] = []
    for number, line in enumerate(read_lines(path), 1):
        position = 0
        for tag in _TAG.finditer(line):
            kind = tag[1].lower()
            if open_line and kind != "/seg":
                raise LineError(path, open_line, _UNCLOSED_MESSAGE)
            attributes = {key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(tag[2] or "")}
            if kind == "doc":
                system = attributes.get("sysid")
                first_system = first_system or system
                document = (document[0] + (system == first_system), attributes.get("docid", ""))
            elif kind == "seg":
                open_line, segment_id, parts, position = number, attributes.get("id", ""), [], tag.end()
            elif not open_line:
                raise LineError(path, number, "</seg> closes no segment. Add the <seg> that it lacks.")
            if open_line and (kind == "/seg" or tag[0].endswith("/>")):
                if system == first_system:
                    text = unwrap_lines("".join([*parts, line[position : tag.start()]]))
                    yield _Segment(open_line, document, segment_id, _unescape(text))
                open_line = 0
        if open_line:
            parts.append(line[position:])
    if open_line:
        raise LineError(path, open_line, _UNCLOSED_MESSAGE)


def _unescape(text: str) -> str:
    """Unescape only references that end in `;`. HTML's rules would also change `&copy` in a URL."""
    return _CHARACTER_REFERENCE.sub(lambda reference: html.unescape(reference[0]), text).strip()
