"""Plain text as one document. Preserves indentation, list markers and columns; rewraps paragraphs."""

import re
from collections.abc import Iterator
from itertools import pairwise
from textwrap import TextWrapper

from cohesa.formats.document import ParsedFile, Settings
from cohesa.formats.icu import find_choice, find_choice_ranges
from cohesa.formats.lines import TextRange, build_parsed_file, split_blocks, split_lines
from cohesa.text.files import decode_text_with_bom

MIN_WRAP_WIDTH, MAX_WRAP_WIDTH = 40, 140
_LINE_PREFIX = re.compile(
    r"(?P<indent>[\s>]*)(?P<marker>(?:[-*+•‣◦–—]|#{1,6}|\(?(?:\d{1,3}(?:\.\d+)*|[a-z])[.)])\s+)?"
)
_CELL = re.compile(r"\S+(?:[^\S\t]{1,2}\S+)*")  # A tab or three spaces separate columns.
_WHOLE_LINE = re.compile(r"(?s)\S(?:.*\S)?")
_SENTENCE_END = re.compile(r"[.!?:…。！？][\"'”’»)\]]*\s*$")


def read_plain(data: bytes, file_name: str, settings: Settings) -> ParsedFile:
    return parse_plain(decode_text_with_bom(data, file_name), settings.target)


def parse_plain(text: str, target: str = "") -> ParsedFile:
    blocks = split_blocks(_merge_icu_lines(text))
    paragraphs = (lines for block in blocks for lines in _split_paragraphs(block))
    ranges = [text_range for lines in paragraphs for text_range in _find_text_ranges(text, lines)]
    return build_parsed_file(text, [ranges], target)


def _merge_icu_lines(text: str) -> Iterator[TextRange]:
    """Yield the lines of `text`, merging those of a multi-line ICU message."""
    ranges = find_choice_ranges(text)
    start, end = next(ranges, (len(text), 0))
    first = None
    for line in split_lines(text):
        first = first or line
        while start < line.end and end <= line.end:
            start, end = next(ranges, (len(text), 0))
        if start >= line.end:
            yield line if first is line else first._replace(end=line.end, text=text[first.start : line.end])
            first = None


def _match_prefix(line: TextRange) -> re.Match[str]:
    match = _LINE_PREFIX.match(line.text)
    assert match  # The pattern matches the empty string.
    return match


def _split_words(line: TextRange) -> list[str]:
    return line.text[_match_prefix(line).end() :].split()


def _split_paragraphs(block: list[TextRange]) -> Iterator[list[TextRange]]:
    width = max(len(line.text.rstrip()) for line in block)
    ends_sentence = any(_SENTENCE_END.search(line.text[-20:]) for line in block[1:])
    break_kinds = [_classify_line_break(*pair, width, ends_sentence) for pair in pairwise(block)]
    is_wrapped = "soft" in break_kinds
    lines = block[:1]
    for line, kind in zip(block[1:], break_kinds):
        if kind == "soft" or (kind == "ambiguous" and is_wrapped):
            lines.append(line)
        else:
            yield lines
            lines = [line]
    yield lines


def _classify_line_break(line: TextRange, next_line: TextRange, width: int, ends_sentence: bool) -> str:
    """Return "soft" inside a sentence, "ambiguous" if a sentence ends a full line, otherwise "hard"."""
    words, prefix = _split_words(next_line), _match_prefix(next_line)
    cell_counts = {len(_CELL.findall(row.text, _match_prefix(row).end())) for row in (line, next_line)}
    has_choice = find_choice(line.text) or find_choice(next_line.text)
    has_markup = has_choice or prefix["marker"] or cell_counts != {1}
    if has_markup or not any(map(str.isalnum, next_line.text)) or not ends_sentence:
        return "hard"
    length = len(line.text.rstrip()) + len(words[0])
    is_full = MIN_WRAP_WIDTH <= width <= MAX_WRAP_WIDTH and length >= 0.85 * width
    if _SENTENCE_END.search(line.text[-20:]):
        return "ambiguous" if is_full else "hard"
    return "soft" if is_full or (words[0][0].islower() and len(_split_words(line)) > 2) else "hard"


def _find_text_ranges(text: str, lines: list[TextRange]) -> Iterator[TextRange]:
    first, last = lines[0], lines[-1]
    prefix_length = _match_prefix(first).end()
    if len(lines) == 1:
        for cell in (_WHOLE_LINE if find_choice(first.text) else _CELL).finditer(first.text, prefix_length):
            yield TextRange(first.start + cell.start(), first.start + cell.end(), cell[0], first.line_number)
        return
    width = max(MIN_WRAP_WIDTH, *(len(line.text.rstrip()) for line in lines))
    indent, newline = _match_prefix(lines[1])["indent"], text[first.end : lines[1].start]
    wrapper = TextWrapper(width, " " * prefix_length, indent, break_long_words=False, break_on_hyphens=False)

    def reflow(translation: str) -> str:
        return newline.join(wrapper.wrap(translation))[prefix_length:]

    words = (word for line in lines for word in _split_words(line))
    end = last.start + len(last.text.rstrip())
    yield TextRange(first.start + prefix_length, end, " ".join(words), first.line_number, reflow)
