"""One sentence per line, with a blank line between documents."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby, islice
from typing import NamedTuple

from cohesa.formats.document import OutputFile, ParsedFile, Segment, Settings, Span, Text, splice
from cohesa.formats.icu import IcuSyntaxError, find_choice
from cohesa.text.files import decode_text_with_bom

_LINE = re.compile(r"\ufeff?([^\r\n]*)(?:\r\n|\r|\n|\Z)")


class TextRange(NamedTuple):
    start: int
    end: int
    text: str
    line_number: int
    reflow: Callable[[str], str] = str  # applies the source's line wrapping to a translation


def read_lines(data: bytes, file_name: str, settings: Settings) -> ParsedFile:
    return parse_lines(decode_text_with_bom(data, file_name), settings.target)


def parse_lines(text: str, target: str = "") -> ParsedFile:
    documents = [list(map(_strip_line, block)) for block in split_blocks(split_lines(text))]
    return build_parsed_file(text, documents, target)


def split_lines(text: str) -> Iterator[TextRange]:
    return (TextRange(*line.span(1), line[1], number) for number, line in enumerate(_LINE.finditer(text), 1))


def detect_newline(text: str) -> str:
    return match[0] if (match := re.search(r"\r\n?|\n", text)) else "\n"


def strip_trailing_space(text: str, spans: Iterable[Span]) -> Text:
    """Strip `text` on the right, and clamp `spans` to its new length."""
    size = len(text := text.rstrip())
    clamped = (span._replace(start=min(span.start, size), end=min(span.end, size)) for span in spans)
    return Text(text, tuple(clamped))


def split_blocks(lines: Iterable[TextRange]) -> Iterator[list[TextRange]]:
    groups = groupby(lines, lambda line: not line.text.strip())
    return (list(block) for is_blank, block in groups if not is_blank)


class _Unit(NamedTuple):
    text_range: TextRange
    sources: list[Text]
    write: Callable[[list[Text]], str]


def build_parsed_file(text: str, documents: list[list[TextRange]], target: str) -> ParsedFile:
    """`target` is the language whose plural rules ICU messages use; "" selects English."""
    warnings: list[str] = []
    units = [[_create_unit(item, target, warnings) for item in document] for document in documents]

    def write(translations: Sequence[Text]) -> OutputFile:
        remaining, edits = iter(translations), []
        for text_range, sources, write_unit in chain.from_iterable(units):
            if (targets := list(islice(remaining, len(sources)))) != sources:
                edits.append((text_range.start, text_range.end, text_range.reflow(write_unit(targets))))
        return OutputFile(splice(text, edits).encode(), list(dict.fromkeys(warnings)))

    segments = [
        [Segment(source, f"line {line.line_number}") for line, sources, _ in document for source in sources]
        for document in units
    ]
    return ParsedFile(segments, write)


def _create_unit(text_range: TextRange, target: str, warnings: list[str]) -> _Unit:
    if not find_choice(text_range.text):
        return _Unit(text_range, [Text(text_range.text)], _get_only_text)
    from cohesa.formats.po.icu_message import IcuMessage  # imports Babel, which is slow

    def warn(warning: str) -> None:
        warnings.append(f"line {text_range.line_number}: {warning}")

    try:
        message = IcuMessage(text_range.text, target)
    except (IcuSyntaxError, RecursionError) as error:
        warn(str(error))
        return _Unit(text_range, [], _get_only_text)
    return _Unit(text_range, [part.source for part in message.parts], partial(message.write, warn=warn))


def _get_only_text(translations: list[Text]) -> str:
    return translations[0].text


def _strip_line(line: TextRange) -> TextRange:
    start = line.end - len(line.text.lstrip())
    return TextRange(start, start + len(line.text.strip()), line.text.strip(), line.line_number)
