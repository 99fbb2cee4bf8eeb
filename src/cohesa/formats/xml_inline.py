"""Splits nodes into segments, and rebuilds the markup around their translations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from cohesa.errors import CohesaError
from cohesa.formats.document import Span, Text, iter_events, strip_text
from cohesa.formats.xml_nodes import Group, Leaf, Node, get_node_text, has_boundary, iter_leaves

MAX_SPAN_DEPTH = 100


class _NodeSegment:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.parts: list[str] = []
        self.length = 0
        self.spans: list[Span] = []
        self.span_nodes: list[Node] = []
        self.base_leaves: dict[int | None, Leaf] = {}  # by span index: the leaf whose style new text takes
        self._add_nodes(nodes, None)
        self.leading_space, self.source, self.trailing_space = strip_text("".join(self.parts), self.spans)

    def _add_nodes(self, nodes: Sequence[Node], parent: int | None) -> None:
        """The dominant style gets no span. Whitespace and points do not interrupt a run of one style."""
        leaves = {index: node for index, node in enumerate(nodes) if isinstance(node, Leaf)}
        text_indices = [index for index, leaf in leaves.items() if leaf.text.strip()]
        style_lengths: Counter[str] = Counter()
        for index in text_indices:
            style_lengths[leaves[index].style_key] += len(leaves[index].text)
        text_leaves = (leaf for leaf in leaves.values() if leaf.kind == "text")
        fallback = self.base_leaves[self.spans[parent].parent] if parent is not None else Leaf("text")
        base_leaf = max(text_leaves, key=lambda leaf: style_lengths[leaf.style_key], default=fallback)
        self.base_leaves[parent], next_index = base_leaf, 0
        for style_key, members in groupby(text_indices, lambda index: leaves[index].style_key):
            if style_key != base_leaf.style_key:
                indices = list(members)
                self._add_spans(nodes[next_index : indices[0]], parent)
                next_index = indices[-1] + 1
                self._add_spans([Group((), nodes[indices[0] : next_index], (), None)], parent)
        self._add_spans(nodes[next_index:], parent)

    def _add_spans(self, nodes: Iterable[Node], parent: int | None) -> None:
        for node in nodes:
            start, index = self.length, len(self.spans)
            if isinstance(node, Leaf) and node.kind == "text":
                self._append_text(node.text)
                continue
            self.spans.append(Span(start, start, parent))
            self.span_nodes.append(node)
            if isinstance(node, Group) and node.protected_text is None:
                self._add_nodes(node.children, index)
            else:
                self._append_text(get_node_text(node))
            flags = (bool(node.protected_text), node.is_drop_cap) if isinstance(node, Group) else ()
            self.spans[index] = Span(start, self.length, parent, *flags)

    def _append_text(self, text: str) -> None:
        self.parts.append(text)
        self.length += len(text)

    def render_leaves(self, translation: Text) -> list[Leaf]:
        if translation == self.source:
            return list(iter_leaves(self.nodes))
        result = list(self._iter_translated_leaves(translation))
        for pair in pairwise(result):
            if pair[0].kind == "wrap" and not pair[1].markup:
                pair[1].text = pair[1].text.lstrip(" ")
            if pair[1].kind == "wrap" and not pair[0].markup:
                pair[0].text = pair[0].text.rstrip(" ")
        unpaired_tags = filter(_is_unpaired_tag, iter_leaves(self.nodes))  # in source order: start before end
        return [next(unpaired_tags) if _is_unpaired_tag(leaf) else leaf for leaf in result]

    def _iter_translated_leaves(self, translation: Text) -> Iterator[Leaf]:
        def create_leaf(text: str, span: int | None) -> Leaf:
            return replace(self.base_leaves[span], text=text, markup="")

        open_spans: list[int | None] = [None]
        yield create_leaf(self.leading_space, None)
        for event in iter_events(translation):
            if event.kind == "text":
                if open_spans[-1] in self.base_leaves:  # False in a protected span
                    yield create_leaf(event.text, open_spans[-1])
            elif event.kind == "open":
                open_spans.append(event.span_index)
                yield from iter_leaves(_get_delimiters(self.span_nodes[event.span_index])[0])
            else:
                open_spans.pop()
                yield from iter_leaves(_get_delimiters(self.span_nodes[event.span_index])[1])
        yield create_leaf(self.trailing_space, None)


def _get_delimiters(node: Node) -> tuple[Sequence[Node], Sequence[Node]]:
    if isinstance(node, Group) and node.protected_text is None:
        return node.opening, node.closing
    return [node], ()


def _is_unpaired_tag(leaf: Leaf) -> bool:
    return leaf.kind == "point" and bool(leaf.opens or leaf.closes)


def _has_words(node: Node) -> bool:
    if isinstance(node, Leaf):
        return bool(node.text.strip())
    return node.protected_text is None and any(map(_has_words, node.children))


class InlineContent:
    """Inline content, with one item of `sources` per segment. `location` prefixes error messages."""

    def __init__(self, nodes: Sequence[Node], location: str) -> None:
        _detect_wraps(list(iter_leaves(nodes)))
        self.parts = list(_split_segments(nodes))
        self.sources = [part.source for part in self.parts if isinstance(part, _NodeSegment)]
        if any(_get_max_depth(source.spans) > MAX_SPAN_DEPTH for source in self.sources):
            raise CohesaError(f"{location}: markup is nested over {MAX_SPAN_DEPTH} deep. Flatten it.")

    def render_leaves(self, translations: Iterable[Text]) -> Iterator[Leaf]:
        remaining = iter(translations)
        for part in self.parts:
            leaf_nodes = part.render_leaves(next(remaining)) if isinstance(part, _NodeSegment) else [part]
            yield from (leaf for leaf in leaf_nodes if leaf.markup or leaf.text)


def _get_max_depth(spans: Iterable[Span]) -> int:
    depths: dict[int | None, int] = {None: 0}
    for index, span in enumerate(spans):
        depths[index] = depths[span.parent] + 1
    return max(depths.values())


def _detect_wraps(leaf_nodes: list[Leaf]) -> None:
    """Reclassify each line break that is inside a sentence as a wrap."""
    significant = [leaf for leaf in leaf_nodes if leaf.text.strip() or leaf.kind in ("break", "divider")]
    for before, leaf, after in zip(significant, significant[1:], significant[2:]):
        if leaf.kind == "break" and after.text.lstrip()[:1].islower():
            last_character = before.text.rstrip()[-1:]
            if last_character.isalnum() or last_character == ",":
                leaf.kind = "wrap"


def _split_segments(nodes: Iterable[Node]) -> Iterator[Leaf | _NodeSegment]:
    for is_boundary, members in groupby(nodes, has_boundary):
        if not is_boundary:
            yield from _trim_markup(list(members))
            continue
        for node in members:
            yield from _unwrap_group(node) if isinstance(node, Group) else [node]


def _unwrap_group(group: Group) -> Iterator[Leaf | _NodeSegment]:
    yield from iter_leaves(group.opening)
    yield from _split_segments(group.children)
    yield from iter_leaves(group.closing)


def _trim_markup(nodes: list[Node]) -> Iterator[Leaf | _NodeSegment]:
    """Exclude markup that precedes, follows or encloses all the text: it needs no span."""
    if not any(map(_has_words, nodes)):
        yield from iter_leaves(nodes)
        return
    text_indices = [index for index, node in enumerate(nodes) if get_node_text(node).strip()]
    first, last = text_indices[0], text_indices[-1]
    yield from iter_leaves(nodes[:first])
    if first == last and isinstance(group := nodes[first], Group):
        yield from _unwrap_group(group)
    else:
        yield _NodeSegment(nodes[first : last + 1])
    yield from iter_leaves(nodes[last + 1 :])
