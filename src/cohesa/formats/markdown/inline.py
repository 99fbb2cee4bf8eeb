"""Splits a block's content into runs of text, with inline markup as spans."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from markdown_it.token import Token

from cohesa.formats.document import Span, Text
from cohesa.formats.html.modes import is_translated
from cohesa.formats.lines import strip_trailing_space
from cohesa.formats.markdown.blocks import Block, create_nesting_error
from cohesa.formats.markdown.parser import MAX_NESTING_DEPTH, URL_PATTERN, Environment, parse_inline

LeafKind = Literal["text", "protected", "point", "break", "display"]
Kind = LeafKind | Literal["em", "strong", "del", "link", "image", "tag"]

WHITESPACE = re.compile(r"(?:[^\S\xa0\u202f]|\0)+")
_KIND_BY_TAG: dict[str, Kind] = {"em": "em", "strong": "strong", "s": "del", "a": "link", "img": "image"}
_CODE_TAGS = {"code", "kbd", "samp", "tt", "var", "math", "script", "style"}
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)")
# URLs, emoji shortcodes and hashtags.
_VERBATIM = re.compile(URL_PATTERN + r"|(?<![\w:]):[a-z+][a-z0-9_+-]*:(?![\w:])|(?<!\S)#[^\W\d][\w/-]*")


@dataclass
class Node:
    kind: Kind
    start: int
    end: int
    text: str = ""  # the visible text of a leaf
    opening: str = ""  # for a leaf, its entire markup
    closing: str = ""
    label: str = ""  # of a shortcut or collapsed reference link
    children: list["Node"] = field(default_factory=list)

    def get_text(self, protected: bool = True) -> str:
        text = self.text if protected or self.kind == "text" else ""
        return text + "".join(child.get_text(protected) for child in self.children)


class Run(NamedTuple):
    start: int
    end: int
    source: Text
    span_nodes: list[Node]  # parallel to `source.spans`
    escaped_chars: str  # characters that the source backslash-escapes in at least half of their occurrences


def find_runs(block: Block, file_name: str, environment: Environment, language: str) -> list[Run]:
    try:
        nodes = _build_tree(block.content, environment, language)
    except RecursionError:
        raise create_nesting_error(file_name, block.lines[0].line_number) from None
    parts = (part for line in _split_at_breaks(nodes) for part in _split_runs(line))
    return [_create_run(part, block.content) for part in parts if any(map(_has_words, part))]


def _build_tree(content: str, environment: Environment, language: str) -> list[Node]:
    stack = [Node("tag", 0, 0)]
    for token, start, end in parse_inline(content, environment):
        markup = content[start:end]
        if token.nesting > 0:
            stack.append(Node(_KIND_BY_TAG[token.tag], start, end, opening=markup))
            if len(stack) > MAX_NESTING_DEPTH + 1:
                raise RecursionError
        elif token.nesting < 0:
            node = stack.pop()
            node.end, node.closing, node.children = end, markup, _pair_tags(node.children, content, language)
            if markup in ("]", "][]"):
                node.label = content[node.start + len(node.opening) : start]
            stack[-1].children.append(_protect_node(node, content) if token.markup == "autolink" else node)
        elif token.type == "text":
            stack[-1].children += _split_verbatim(content, start, end)
        else:
            stack[-1].children.append(_create_leaf(token, start, end, markup))
    nodes = _pair_tags(stack[0].children, content, language)
    _check_depth(nodes, MAX_NESTING_DEPTH)
    return nodes


def _check_depth(nodes: list[Node], max_depth: int) -> None:
    for node in nodes:
        if node.kind != "text":
            if not max_depth:
                raise RecursionError
            _check_depth(node.children, max_depth - 1)


def _split_verbatim(content: str, start: int, end: int) -> Iterator[Node]:
    for match in _VERBATIM.finditer(content, start, end):
        yield Node("text", start, match.start(), content[start : match.start()])
        yield Node("protected", *match.span(), match[0], match[0])
        start = match.end()
    yield Node("text", start, end, content[start:end])


def _create_leaf(token: Token, start: int, end: int, markup: str) -> Node:
    if token.type in ("text_special", "softbreak"):
        return Node("text", start, end, token.content or " ", markup * (token.info == "escape"))
    if token.type == "hardbreak" or re.fullmatch(r"(?i)<br\s*/?>", markup):
        return Node("break", start, end, " ", markup)
    if token.type in ("html_inline", "footnote_ref"):
        return Node("point", start, end, "", markup)
    if token.type == "math_inline_double" and "\n" in markup:
        return Node("display", start, end, "", markup)
    return Node("protected", start, end, token.content.strip() or "x", markup)


def _protect_node(node: Node, content: str) -> Node:
    text = node.get_text().strip() or "x"
    return Node("protected", node.start, node.end, text, content[node.start : node.end])


def _pair_tags(nodes: list[Node], content: str, language: str) -> list[Node]:
    """Merge matching HTML start and end tags among the siblings `nodes` into one node each."""
    paired: list[Node] = []
    open_tags: dict[str, list[tuple[int, Node]]] = {}
    for node in nodes:
        paired.append(node)
        if not (tag := node.kind == "point" and _TAG.match(node.opening)):
            continue
        tag_stack = open_tags.setdefault(tag[2].lower(), [])
        if not tag[1]:
            tag_stack.append((len(paired) - 1, node))
        elif tag_stack:
            index, start_tag = tag_stack.pop()
            if index < len(paired) and paired[index] is start_tag:  # not yet nested in another pair
                pair = replace(start_tag, kind="tag", end=node.end, closing=node.opening)
                pair.children = paired[index + 1 : -1]
                is_protected = tag[2].lower() in _CODE_TAGS or (
                    "=" in pair.opening and not is_translated(pair.opening, pair.get_text(), language)
                )
                paired[index:] = [_protect_node(pair, content) if is_protected else pair]
    return paired


def _split_at_breaks(nodes: list[Node]) -> Iterator[list[Node]]:
    """Split `nodes` at display math and at hard breaks, except where the sentence continues."""
    start = 0
    for index, node in enumerate(nodes):
        if node.kind in ("break", "display"):
            before = "".join(item.get_text() for item in nodes[max(start, index - 2) : index]).rstrip()[-1:]
            after = "".join(item.get_text(protected=False) for item in nodes[index + 1 : index + 3])[:1]
            if node.kind == "display" or not (after.islower() and (before.isalnum() or before == ",")):
                yield nodes[start:index]
                start = index + 1
    yield nodes[start:]


def _split_runs(nodes: list[Node]) -> list[list[Node]]:
    """Split a row of links or badges into separate runs, and detach leading and trailing images."""
    if not any(_has_words(node) for node in nodes if node.kind not in ("link", "image")):
        return [[node] for node in nodes]
    indices = [index for index, node in enumerate(nodes) if node.get_text().strip() and not _is_image(node)]
    first, last = (indices[0], indices[-1] + 1) if indices else (0, 0)
    return [*([node] for node in nodes[:first]), nodes[first:last], *([node] for node in nodes[last:])]


def _has_words(node: Node) -> bool:
    """Digits count too, because numbers are localized."""
    return any(map(str.isalnum, node.get_text(protected=False)))


def _is_image(node: Node) -> bool:
    visible = [child for child in node.children if child.get_text().strip()]
    return node.kind == "image" or (bool(visible) and all(map(_is_image, visible)))


def _create_run(nodes: list[Node], content: str) -> Run:
    texts: list[str] = []
    spans: list[Span] = []
    span_nodes: list[Node] = []
    length = 0
    escape_counts: Counter[str] = Counter()

    def add_node(node: Node, parent: int | None) -> None:
        nonlocal length
        index, start = len(spans), length
        text = WHITESPACE.sub(" ", node.text)
        if text := text if texts and not texts[-1].endswith(" ") else text.lstrip():
            texts.append(text)
            length += len(text)
        if node.kind == "text" and node.opening == "\\" + node.text:
            escape_counts[node.text] += 1
        if node.kind != "text":
            span_nodes.append(node)
            spans.append(Span(start, start, parent))
            for child in node.children:
                add_node(child, index)
            if node.kind != "break":
                spans[index] = Span(start, length, parent, node.kind == "protected")

    for node in nodes:
        add_node(node, None)
    source = strip_trailing_space("".join(texts), spans)
    markup = content[nodes[0].start : nodes[-1].end]
    start, end = nodes[-1].end - len(markup.lstrip()), nodes[0].start + len(markup.rstrip())
    escaped = "".join(char for char, count in escape_counts.items() if 2 * count >= source.text.count(char))
    return Run(start, end, source, span_nodes, escaped)
