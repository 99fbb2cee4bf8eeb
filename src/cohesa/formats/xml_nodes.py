"""The representation of inline content that DOCX, XLIFF and XML fragments share."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from cohesa.formats.xml import Element

MAX_ELEMENT_DEPTH = 128  # keeps the recursion over nodes within Python's limit
MAX_PAIR_DEPTH = 20  # The tags of a pair around deeper nesting are left unpaired.
PLACEHOLDER_TEXT = "X"  # represents protected markup that has no text


@dataclass(slots=True, eq=False)
class Leaf:
    """A `divider` or a line `break` ends a segment. A `wrap` is a line break inside a sentence."""

    kind: Literal["text", "point", "divider", "break", "wrap"]
    markup: str | Element = ""  # empty for translated text
    text: str = ""
    run: Element | None = None  # the enclosing w:r, in DOCX
    style_key: str = ""  # equal for text with the same visible formatting
    opens: str = ""  # matches `closes` of the paired leaf
    closes: str = ""


@dataclass(slots=True, eq=False)
class Group:
    """Markup around `children`. Unless it is None, `protected_text` represents the group in its segment."""

    opening: Sequence["Node"]
    children: Sequence["Node"]
    closing: Sequence["Node"]
    protected_text: str | None
    is_drop_cap: bool = False
    depth: int = 1

    def __post_init__(self) -> None:
        self.protected_text = self.protected_text and " ".join(self.protected_text.split())
        nodes = *self.opening, *self.children, *self.closing
        self.depth += max((node.depth for node in nodes if isinstance(node, Group)), default=0)


Node = Leaf | Group


def iter_leaves(nodes: Iterable[Node]) -> Iterator[Leaf]:
    for node in nodes:
        if isinstance(node, Leaf):
            yield node
        else:
            yield from iter_leaves([*node.opening, *node.children, *node.closing])


def get_visible_text(nodes: Iterable[Node]) -> str:
    return "".join(map(get_node_text, nodes))


def get_node_text(node: Node) -> str:
    if isinstance(node, Leaf):
        return node.text if node.kind in ("text", "point") else " "
    return get_visible_text(node.children) if node.protected_text is None else node.protected_text


def has_boundary(node: Node) -> bool:
    if isinstance(node, Leaf):
        return node.kind in ("divider", "break")
    return node.protected_text is None and any(map(has_boundary, node.children))


def join_pair(nodes: list[Node]) -> Group | None:
    """Group `nodes`, whose first and last are paired tags; None if they contain a segment boundary."""
    return None if any(map(has_boundary, nodes)) else Group(nodes[:1], nodes[1:-1], nodes[-1:], None)


def group_pairs(
    nodes: Iterable[Node], join: Callable[[list[Node]], Group | None], kind: str = "point"
) -> list[Node]:
    """Replace each matching pair of `kind` leaves, and the nodes between, with the group from `join`."""
    result: list[Node] = []
    open_tags: list[tuple[Leaf, int]] = []
    open_counts: Counter[str] = Counter()
    for node in nodes:
        result.append(node)
        if not isinstance(node, Leaf) or node.kind != kind:
            continue
        if node.opens:
            open_tags.append((node, len(result) - 1))
            open_counts[node.opens] += 1
        elif open_counts[node.closes]:
            while True:  # Overlapping pairs are left unpaired.
                opening, start = open_tags.pop()
                open_counts[opening.opens] -= 1
                if opening.opens == node.closes:
                    break
            if (group := join(result[start:])) and group.depth <= MAX_PAIR_DEPTH:
                result[start:] = [group]
                opening.opens = node.closes = ""
            else:  # Every enclosing pair would fail too.
                open_tags.clear()
                open_counts.clear()
    return result
