"""PO syntax with source offsets. Unlike polib and Babel, this allows editing a catalog in place."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from cohesa.errors import CohesaError
from cohesa.text.files import decode_text, decode_text_with_bom

LINE_WIDTH = 79  # gettext's default
_STRING = r'"(?:[^"\\\r\n]|\\(?:[abfnrtv"\\]|[0-3][0-7]{2}|[0-7]{1,2}(?![0-7])|x[0-9a-fA-F]{2}))*+"'
_STRINGS = rf"{_STRING}(?:\s*+{_STRING})*+"
_COMMENTS = re.compile(r"(?:\s*+#[^\r\n]*+)*+\s*+")
_ENTRY = re.compile(
    rf"(?:msgctxt\s*(?P<context>{_STRINGS})\s*)?msgid\s*(?P<source>{_STRINGS})\s*"
    rf"(?:msgid_plural\s*(?P<plural>{_STRINGS})\s*)?"
    rf"(?P<target>(?(plural)(?:\s*msgstr\s*\[\d+\]\s*{_STRINGS})++|msgstr\s*{_STRINGS}))"
)
_FLAGS = re.compile(r"(?<![^\r\n\ufeff])[ \t]*#,([^\r\n]*)")
_PREVIOUS = re.compile(r"(?<![^\r\n])#\|")
_ESCAPES = str.maketrans({char: "\\" + letter for char, letter in zip('\a\b\f\n\r\t\v"\\', 'abfnrtv"\\')})


class Entry(NamedTuple):
    line_number: int
    flags: frozenset[str]
    context: str | None
    source: str
    plural: str | None
    targets: list[str]
    start: int  # offset of the first msgstr
    end: int
    fuzzy_insertion: tuple[int, str]  # (offset, text) that adds the fuzzy flag


def decode_catalog(data: bytes, file_name: str) -> tuple[str, str]:
    """Return the text, and the charset of its octal and hexadecimal escapes."""
    declaration = re.search(rb'(?mi)^"Content-Type:[^\r\n]*?charset=([\w.:-]+)', data)
    charset = declaration[1].decode() if declaration else "CHARSET"
    if data.startswith(codecs.BOM_UTF8) or charset.upper() in ("CHARSET", "UTF-8", "UTF8", "ASCII"):
        return decode_text_with_bom(data, file_name), "utf-8"
    try:
        return decode_text(data.decode(charset).encode("utf-8-sig"), file_name), charset
    except (LookupError, UnicodeError) as error:
        raise CohesaError(
            f"{file_name} cannot be decoded with charset={charset} from its header. Correct the charset."
        ) from error


def get_bom_length(text: str) -> int:
    return int(text.startswith("\ufeff"))


def parse_entries(text: str, file_name: str, charset: str, newline: str) -> Iterator[Entry]:
    """Obsolete entries are comments, and are skipped."""

    def unquote(strings: str) -> str:
        joined = "".join(string[1:-1] for string in re.findall(_STRING, strings))
        if "\\" not in joined:
            return joined
        return re.sub(r"(?:\\(?:[0-7]{1,3}|x..|.))+", lambda escapes: _unescape(escapes[0], charset), joined)

    offset, line_number, line_offset = get_bom_length(text), 1, 0
    while (comments := _COMMENTS.match(text, offset)) and (start := comments.end()) < len(text):
        line_number, line_offset = line_number + text.count(newline[-1], line_offset, start), start
        if not (match := _ENTRY.match(text, start)):
            raise CohesaError(
                f"{file_name}, line {line_number}: the PO entry is truncated, or has an invalid "
                "quotation mark or backslash. Check the file with msgfmt."
            )
        # Skip the flags of a preceding obsolete entry.
        if re.search(r"(?m)^#~", comments[0]):
            offset = max(offset, text.rfind("#~", offset, start))
        flags = list(_FLAGS.finditer(text, offset, start))
        previous = _PREVIOUS.search(text, offset, start)
        flag_offset = previous.start() if previous else start
        yield Entry(
            line_number,
            frozenset(flag for flag_line in flags for flag in re.findall(r"[^\s,]+", flag_line[1])),
            match["context"] and unquote(match["context"]),
            unquote(match["source"]),
            match["plural"] and unquote(match["plural"]),
            [unquote(strings) for strings in re.findall(_STRINGS, match["target"])],
            *match.span("target"),
            (flags[-1].start(1), " fuzzy,") if flags else (flag_offset, "#, fuzzy" + newline),
        )
        offset = match.end()


def _unescape(escapes: str, charset: str) -> str:
    return escapes.encode().decode("unicode_escape").encode("latin-1").decode(charset, "replace")


def format_field(keyword: str, message: str, should_wrap: bool = True) -> list[str]:
    parts = [part.translate(_ESCAPES) for part in re.findall(r".*\n|.+", message)] or [""]
    if len(parts) == 1 and (not should_wrap or len(keyword) + len(parts[0]) + 3 <= LINE_WIDTH):
        return [f'{keyword} "{parts[0]}"']
    if should_wrap:
        row_pattern = rf".{{1,{LINE_WIDTH - 2}}}$|.{{1,{LINE_WIDTH - 3}}} |[^ ]+ ?"
        parts = [row for part in parts for row in re.findall(row_pattern, part)]
    return [f'{keyword} ""', *(f'"{part}"' for part in parts)]
