"""Wraps serialized text into lines, escaping any line that would start a new block."""

import re
from collections.abc import Iterator

from markdown_it.rules_block.html_block import HTML_SEQUENCES

from cohesa.formats.markdown.blocks import Block
from cohesa.formats.markdown.inline import Run

MIN_WRAP_WIDTH, MAX_WRAP_WIDTH = 40, 120
NO_BREAK_SPACE = "\ud800"  # a lone surrogate, which cannot occur in decoded text
_STARTS_BLOCK = re.compile(
    r"(?:#{1,6}|[-+*]|\[[ xX]\])(?=\s|$)|[-=_*:|][-=_*:|\s]*$|>|~~~|`{3,}+(?!.*`)|\[!\w+\]|\+\+\+"
    r"|:::|:\s|!!!|\?\?\?|===|///"
)
# The number of an ordered item, or the label of a link definition.
_ITEM_PREFIX = re.compile(r"^\d{1,9}(?=[.)](?:\s|$))|^\[(?:[^\[\]\\]|\\.)+\](?=:)")


def layout_text(block: Block, run: Run, text: str) -> str:
    first_index, column = block.locate(run.start)
    source_lines = block.lines[first_index : block.locate(run.end)[0] + 1]
    if block.kind == "heading":
        return re.sub(r"(?<!\S)(?=#+$)", r"\\", text.strip(" ")).replace(NO_BREAK_SPACE, " ")
    if block.kind == "title":
        quote = source_lines[0].prefix[-1:]
        text = text.strip(" ").replace(NO_BREAK_SPACE, " ")
        return re.sub(rf"\\?{quote}", f"&#{ord(quote)};", text) if quote in ('"', "'") else text
    if block.kind == "underlined":  # Otherwise it would parse as a one-column table.
        text = re.sub(r"^\||(?<!\\)\|$", r"\\|", text)
    starts_line = not column and not (block.kind == "cell" and "|" in source_lines[0].prefix)
    lines = [line.strip(" ") for line in re.sub(f"(?<! ) +(?={NO_BREAK_SPACE}+\n)", "", text).split("\n")]
    lines = [_escape_line(line) if index or starts_line else line for index, line in enumerate(lines)]
    if block.kind == "paragraph" and len(source_lines) > len(lines):
        widths = [len(line.prefix + line.text.rstrip()) for line in source_lines]
        # Ignore overlong lines, such as those with a URL.
        width = max(MIN_WRAP_WIDTH, *([size for size in widths if size <= MAX_WRAP_WIDTH] or widths))
        indent = len(block.indent)
        margins = [len(source_lines[0].prefix) + column] + [indent] * len(lines)
        lines = [row for pair in zip(lines, margins) for row in _wrap_line(*pair, width, indent)]
    return "\n".join(lines).replace(NO_BREAK_SPACE, " ")


def _escape_line(line: str) -> str:
    text = line.replace(NO_BREAK_SPACE, " ")
    if _STARTS_BLOCK.match(text):
        return "\\" + line
    starts_html = text.startswith("<") and any(start.match(text) for start, *_ in HTML_SEQUENCES)
    if starts_html or text.startswith("$$"):
        return "<span></span>" + line  # A backslash would turn markup into text.
    return _ITEM_PREFIX.sub(r"\g<0>\\", line)


def _wrap_line(line: str, margin: int, width: int, indent: int) -> Iterator[str]:
    first, *words = line.split(" ")
    current, length = [first], margin + len(first)
    for word in filter(None, words):
        is_full = length + 1 + len(word) > width
        if is_full and _escape_line(word) == word and _escape_line(current[0]) == current[0]:
            yield " ".join(current)
            current, length = [], indent - 1
        current.append(word)
        length += 1 + len(word)
    yield " ".join(current)
