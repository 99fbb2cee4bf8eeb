"""Converts a run of inline markup to text with spans, and its translation back to markup."""

import re
from collections.abc import Iterable

from cohesa.formats import xml
from cohesa.formats.document import Span, Text, iter_events, strip_text
from cohesa.formats.drop_caps import covers_initial
from cohesa.formats.html.runs import Inline, get_placeholder_text
from cohesa.formats.html.tokens import Mode, Token

_WHITESPACE = re.compile("[ \t-\r\x1c-\x1f\x85\u2028\u2029]+")
_DROP_CAP_CLASS = re.compile("cap|drop|first|initial|lettrine")


def collapse_whitespace(text: str) -> str:
    """Collapse whitespace except no-break spaces, and remove soft hyphens, which would split words."""
    return _WHITESPACE.sub(" ", text.replace("\xad", ""))


def escape_html(text: str) -> str:
    return xml.escape(text).replace("\xa0", "&#160;")  # XHTML without a DTD has no &nbsp;


class InlineSegment:
    def __init__(self, run: list[Inline], tokens: list[Token]) -> None:
        self.start, self.end = run[0].start, run[-1].end
        self.span_nodes: list[Inline] = []  # by span index
        self._spans: list[Span] = []
        self._parts: list[str] = []
        self._length = 0
        self._add_nodes(run, None, tokens)
        self._leading_space, source, self._trailing_space = strip_text("".join(self._parts), self._spans)
        spans = list(source.spans)
        for index, node in enumerate(self.span_nodes):
            if _can_be_drop_cap(tokens[node.start]) and covers_initial(source.text, spans[index]):
                spans[index] = spans[index]._replace(is_drop_cap=True)
        self.source = Text(source.text, tuple(spans))

    def write(self, translation: Text, markup: list[str]) -> str:
        """`markup[i]` is the source of token i, with its attributes already translated."""
        unpaired = (node for node in self.span_nodes if node.kind == "unpaired")  # emitted in source order
        parts, is_protected = [escape_html(self._leading_space)], False
        for event in iter_events(translation):
            if event.kind == "text":
                parts.append("" if is_protected else escape_html(event.text))
                continue
            node, is_open = self.span_nodes[event.span_index], event.kind == "open"
            is_protected = is_open and node.kind == "protected"
            if node.kind == "pair":
                parts.append(markup[node.start if is_open else node.end - 1])
            elif is_open:
                node = next(unpaired) if node.kind == "unpaired" else node
                parts += markup[node.start : node.end]
        return "".join(parts) + escape_html(self._trailing_space)

    def _add_nodes(self, nodes: Iterable[Inline], parent: int | None, tokens: list[Token]) -> None:
        for node in nodes:
            if node.kind in ("text", "space"):
                self._append_text(tokens[node.start].text)
                continue
            index, start = len(self._spans), self._length
            self.span_nodes.append(node)
            self._spans.append(Span(start, start, parent, node.kind == "protected"))
            if node.kind == "protected":
                self._append_text(get_placeholder_text(tokens[node.start : node.end]))
            self._add_nodes(node.children, index, tokens)
            self._spans[index] = self._spans[index]._replace(end=self._length)
            if node.kind == "point" and _separates_words(tokens[node.start : node.end]):
                self._append_text(" ")

    def _append_text(self, text: str) -> None:
        text = collapse_whitespace(text)
        if self._parts and self._parts[-1].endswith(" "):
            text = text.removeprefix(" ")
        if text:
            self._parts.append(text)
            self._length += len(text)


def _can_be_drop_cap(tag: Token) -> bool:
    """Around a word of one letter, such as "I", a bare <em> or <b> is emphasis."""
    has_style = "style" in tag.attributes or bool(_DROP_CAP_CLASS.search(tag.get_keyword("class")))
    return has_style or tag.name in ("big", "font", "span")


def _separates_words(point: list[Token]) -> bool:
    return any(token.name == "br" or (token.text.isspace() and token.mode != Mode.HIDDEN) for token in point)
