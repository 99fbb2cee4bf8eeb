"""Locates paragraphs, headings, table cells and raw HTML, excluding their block markers."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from cohesa.errors import CohesaError
from cohesa.formats.markdown.directives import ALERT, API_REFERENCE, DIRECTIVE, OPTION, find_title
from cohesa.formats.markdown.extensions import ATTRIBUTES
from cohesa.formats.markdown.parser import MAX_NESTING_DEPTH, Environment, parse_blocks

Kind = Literal["paragraph", "underlined", "heading", "cell", "title", "html", "yaml", "toml"]
INLINE_KINDS = ("paragraph", "underlined", "heading", "cell")
Edit = tuple[int, int, str]  # (start, end, replacement)

# YAML must start with a key, to distinguish it from prose between two thematic breaks.
_YAML_START = r"""(?=(?:[ \t]*+(?:#.*)?\n)*+(?:---|\.\.\.|[ \t]*+(?:\{|["']?\w.*?:\s)))"""
_FRONT_MATTER = re.compile(
    rf"(---(?=[ \t]*\n{_YAML_START})|\+\+\+)[ \t]*\n((?:.*\n)*?)(?:\1|\.\.\.)[ \t]*(?:\n|\Z)"
)
_TASK = re.compile(r"\[[ xX]\][ \t]+")
_DEFINITION = re.compile(r":[ \t]+")  # in a definition list
_HEADING_ATTRIBUTES = re.compile(rf"(?<=\s){ATTRIBUTES}$")
_BLOCK_ID = re.compile(r"(?<=\s)\^[a-zA-Z0-9-]+$")  # the target of a wiki link
_REFERENCE_TITLE = re.compile(r"""\]:\s*+\S++\s++(["'])(.+)\1\s*+$""")


class Line(NamedTuple):
    line_number: int
    start: int  # file offset of `text`
    prefix: str
    text: str

    def select(self, start: int, end: int | None = None) -> "Line":
        prefix = self.prefix + self.text[:start]
        return Line(self.line_number, self.start + start, prefix, self.text[start:end])


@dataclass
class Block:
    kind: Kind
    lines: list[Line]

    @cached_property
    def content(self) -> str:
        return "\n".join(line.text for line in self.lines).rstrip(" \t")

    @cached_property
    def indent(self) -> str:
        """The prefix for new lines: the longest, because a shorter one may be a lazy continuation."""
        return max((line.prefix for line in self.lines[1:]), key=len, default="")

    @cached_property
    def _line_offsets(self) -> list[int]:
        return list(accumulate((len(line.text) + 1 for line in self.lines), initial=0))

    def locate(self, offset: int) -> tuple[int, int]:
        """Return the (line index, column) of `offset` in `content`."""
        index = bisect_right(self._line_offsets, offset) - 1
        return index, offset - self._line_offsets[index]

    def get_line_number(self, offset: int) -> int:
        return self.lines[self.locate(offset)[0]].line_number

    def create_file_edit(self, start: int, end: int, text: str) -> Edit:
        return self.get_file_offset(start), self.get_file_offset(end), text

    def get_file_offset(self, offset: int) -> int:
        index, column = self.locate(offset)
        line = self.lines[index]
        return line.start + column + (line.text.count("|", 0, column) if self.kind == "cell" else 0)


def find_blocks(text: str, file_name: str, environment: Environment) -> Iterator[Block]:
    offsets = [int(text.startswith("\ufeff")), *(match.end() for match in re.finditer(r"\r\n?|\n", text))]
    normalized = re.sub(r"\r\n?", "\n", text[offsets[0] :]).replace("\0", "\ufffd")
    rows = normalized.split("\n")

    def make_line(index: int, column: int, content: str) -> Line:
        return Line(index + 1, offsets[index] + column, rows[index][:column], content)

    def map_lines(row: int, content: str, keep_indent: bool = False) -> Iterator[Line]:
        """Map `content` to file lines. Each of its lines is a suffix of one, unless a tab was split."""
        for index, part in enumerate(content.split("\n"), row):
            part = part if keep_indent and part in rows[index] else part.lstrip(" \t")
            yield make_line(index, rows[index].rfind(part), part)

    if front_matter := _FRONT_MATTER.match(normalized):
        normalized = "\n" * front_matter[0].count("\n") + normalized[front_matter.end() :]
        if lines := [make_line(index, 0, rows[index]) for index in range(1, front_matter[2].count("\n") + 1)]:
            yield Block("yaml" if front_matter[1] == "---" else "toml", lines)
    tokens = parse_blocks(normalized, environment)
    column = 0
    for previous, token in pairwise([*tokens[:1], *tokens]):
        if not token.map:
            continue
        row, content = token.map[0], token.content
        if token.level > MAX_NESTING_DEPTH:
            raise create_nesting_error(file_name, row + 1)
        if token.type == "tr_open":
            column = 0
        elif token.type == "html_block":
            yield Block("html", list(map_lines(row, content.removesuffix("\n"), keep_indent=True)))
        elif token.type == "directive":
            yield from _find_titles(next(map_lines(row, content)))
        elif token.type == "definition" and (title := _REFERENCE_TITLE.search(rows[row])):
            yield Block("title", [make_line(row, title.start(2), title[2])])
        elif token.type != "inline" or not content:
            continue
        elif previous.type in ("th_open", "td_open"):
            escaped_chars = content.replace("|", "\\|")
            column = rows[row].index(escaped_chars, column) + len(escaped_chars)
            yield Block("cell", [make_line(row, column - len(escaped_chars), content)])
        elif previous.markup.startswith("#"):
            start = rows[row].index(content, rows[row].index(previous.markup) + len(previous.markup))
            yield Block("heading", [make_line(row, start, _HEADING_ATTRIBUTES.sub("", content))])
        elif previous.type == "heading_open":
            yield Block("underlined", _strip_suffix(list(map_lines(row, content)), _HEADING_ATTRIBUTES))
        else:
            yield from _split_paragraph(_strip_suffix(list(map_lines(row, content)), _BLOCK_ID))


def _strip_suffix(lines: list[Line], pattern: re.Pattern[str]) -> list[Line]:
    return [*lines[:-1], lines[-1]._replace(text=pattern.sub("", lines[-1].text))]


def _split_paragraph(lines: list[Line]) -> Iterator[Block]:
    """Split the lines of a CommonMark paragraph at directives and definitions."""
    if API_REFERENCE.match(lines[0].text):
        return
    if task := _TASK.match(lines[0].text):
        lines[0] = lines[0].select(task.end())
    paragraph: list[Line] = []
    for index, line in enumerate(lines):
        is_header = not paragraph and (OPTION.match(line.text) or (not index and ALERT.match(line.text)))
        is_directive = bool(is_header or DIRECTIVE.match(line.text) or not line.text)
        definition = _DEFINITION.match(line.text)
        if paragraph and (is_directive or definition):
            yield Block("paragraph", paragraph)
            paragraph = []
        if is_directive:
            yield from _find_titles(line)
        else:
            paragraph.append(line.select(definition.end()) if definition else line)
    if paragraph:
        yield Block("paragraph", paragraph)


def _find_titles(directive: Line) -> Iterator[Block]:
    if title := find_title(directive.text):
        yield Block("title", [directive.select(*title)])


def create_nesting_error(file_name: str, line_number: int) -> CohesaError:
    message = f"markup is nested more than {MAX_NESTING_DEPTH} levels deep. Flatten it."
    return CohesaError(f"{file_name}, line {line_number}: {message}")
