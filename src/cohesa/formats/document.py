"""The interface between formats and the pipeline. Inline markup is standoff: opaque spans over plain text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple


class Span(NamedTuple):
    """Inline markup around `text[start:end]`, or a point (an empty element) if `start == end`.

    Spans are listed in opening order. `parent` is the index of the enclosing span.
    """

    start: int
    end: int
    parent: int | None = None
    is_protected: bool = False  # The text is copied exactly once, untranslated. Has no child spans.
    is_drop_cap: bool = False  # Covers the first letter of the translation, regardless of alignment.


class Text(NamedTuple):
    """Text with spans. A translation has the spans of its source, with the same indices and parents.

    Sibling spans do not overlap, but their order in the text may differ from that in the source.
    """

    text: str
    spans: tuple[Span, ...] = ()


class Segment(NamedTuple):
    """One or more complete sentences on one line, without leading or trailing whitespace."""

    source: Text
    location: str  # for messages, such as "line 12" or "cue 7"
    existing_translation: str | None = None  # already in the file; used only as context


class Settings(NamedTuple):
    source: str
    target: str
    line_width: int = 42  # of subtitles
    is_presegmented: bool = False  # Each segment is one sentence, so sentence splitting is skipped.


class OutputFile(NamedTuple):
    data: bytes
    notes: Sequence[str] = ()  # warnings for the user, each prefixed with its location


class ParsedFile(NamedTuple):
    documents: list[list[Segment]]  # in reading order; context is not shared between documents
    write: Callable[[Sequence[Text]], OutputFile]  # takes one translation per segment, of all documents


Reader = Callable[[bytes, str, Settings], ParsedFile]  # (content, file name, settings)
Edit = tuple[int, int, str]  # (start, end, replacement)


class Event(NamedTuple):
    kind: Literal["text", "open", "close"]
    text: str = ""
    span_index: int = -1


def iter_events(tagged_text: Text) -> Iterator[Event]:
    """Yield text, open and close events in document order, properly nested. A point opens and closes."""
    text, spans = tagged_text
    children: dict[int | None, list[int]] = {}
    for index in sorted(range(len(spans)), key=lambda index: spans[index][:2]):
        children.setdefault(spans[index].parent, []).append(index)

    def iter_content(parent: int | None, offset: int, end: int) -> Iterator[Event]:
        for index in children.get(parent, ()):
            yield Event("text", text[offset : spans[index].start])
            yield Event("open", span_index=index)
            yield from iter_content(index, *spans[index][:2])
            yield Event("close", span_index=index)
            offset = spans[index].end
        yield Event("text", text[offset:end])

    return (event for event in iter_content(None, 0, len(text)) if event.kind != "text" or event.text)


def splice(original: str, edits: Iterable[Edit]) -> str:
    """Return `original` with `edits` applied, which must be sorted and must not overlap."""
    parts, offset = [], 0
    for start, end, replacement in edits:
        parts += [original[offset:start], replacement]
        offset = end
    return "".join(parts) + original[offset:]


def strip_text(text: str, spans: Iterable[Span]) -> tuple[str, Text, str]:
    """Return (leading whitespace, stripped text, trailing whitespace). Each span is stripped as well."""
    stripped = text.strip()
    text_start = len(text) - len(text.lstrip())
    result: list[Span] = []
    for span in spans:
        covered = text[span.start : span.end]
        end = span.start + len(covered.rstrip()) - text_start
        low, high = (0, len(stripped)) if span.parent is None else result[span.parent][:2]
        start, end = (min(max(offset, low), high) for offset in (end - len(covered.strip()), end))
        result.append(span._replace(start=start, end=end))
    return text[:text_start], Text(stripped, tuple(result)), text[len(text.rstrip()) :]
