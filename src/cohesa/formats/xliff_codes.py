"""Converts the content of an XLIFF source or target, with its inline codes, to nodes and back."""

import re
from collections.abc import Iterable, Iterator

from cohesa.formats.xml import Element, TextNode, Tree, escape
from cohesa.formats.xml_nodes import (
    PLACEHOLDER_TEXT,
    Group,
    Leaf,
    Node,
    get_visible_text,
    group_pairs,
    join_pair,
)

_CONTAINERS = {"g", "pc", "mrk"}
_OPENING_CODES = {"bx": "code", "bpt": "code", "sc": "code", "sm": "marker"}
_CLOSING_CODES = {"ex": "code", "ept": "code", "ec": "code", "em": "marker"}
_HTML_TAG = re.compile(r"<(/?)([\w:-]+)[^<>]*(?<!/)>")
_FORMATTING_PREFIXES = ("<", "{\\", "\\")  # of HTML or XML, and of RTF
_SHORT_WORD = re.compile(r"\S{1,20}")
_BREAK = re.compile("([\t\n\r\x85\u2028\u2029])")
_INDENTED_LINE = re.compile(r"(?<=\S) *+\n[ \t]++(?=\S)|\A *+\n[ \t]++|(?<=\S) *+\n[ \t]++\Z")
_BEFORE_WORD = " \n\t([{\"'“‘„«"


def is_xliff_2(root: Element) -> bool:
    return root.attributes.get("version", "").startswith("2")


def get_equivalent_text(code: Element) -> str:
    """Return the text that a standalone `code` replaces, such as a variable; "" for formatting."""
    original = _get_original_markup(code).strip()
    return "" if code.name not in ("x", "ph") or original.startswith(_FORMATTING_PREFIXES) else original


def _get_original_markup(code: Element) -> str:
    values = (code.attributes.get(key) for key in ("equiv-text", "disp", "equiv"))
    return code.get_text() or next(filter(None, values), "")


def read_codes(tree: Tree, parent: Element, preserve_space: bool) -> list[Node]:
    """With `preserve_space`, whitespace is significant even where it resembles XML indentation."""
    nodes: list[Node] = []
    siblings = [None, *parent.children, None]
    for before, child, after in zip(siblings, parent.children, siblings[2:]):
        if isinstance(child, TextNode):
            nodes += _split_text(child.text if preserve_space else _INDENTED_LINE.sub(" ", child.text))
        elif child.name in _CONTAINERS:
            nodes.append(_read_container(tree, child, preserve_space))
        else:
            nodes.append(_read_code(child, _is_word_position(before, after)))
    return group_pairs(nodes, _join_codes)


def write_codes(tree: Tree, leaves: Iterable[Leaf]) -> str:
    return "".join(
        tree.get_markup(leaf.markup) if isinstance(leaf.markup, Element) else leaf.markup or escape(leaf.text)
        for leaf in leaves
    )


def _split_text(text: str) -> Iterator[Leaf]:
    for part in filter(None, _BREAK.split(text)):
        if _BREAK.match(part):
            yield Leaf("divider" if part == "\t" else "break", escape(part))
        else:
            yield Leaf("text", escape(part), part)


def _read_container(tree: Tree, element: Element, preserve_space: bool) -> Group:
    opening, closing = ([Leaf("point", tag)] for tag in tree.get_tags(element))
    children = read_codes(tree, element, preserve_space)
    if element.attributes.get("mtype") == "seg":
        children.append(Leaf("divider"))
    return Group(opening, children, closing, get_visible_text(children) if _is_protected(element) else None)


def _is_protected(element: Element) -> bool:
    return element.attributes.get("translate") == "no" or element.attributes.get("mtype") == "protected"


def _join_codes(nodes: list[Node]) -> Group | None:
    first = nodes[0]
    if isinstance(first, Leaf) and isinstance(first.markup, Element) and _is_protected(first.markup):
        return Group(nodes, (), (), get_visible_text(nodes))
    return join_pair(nodes)


def _is_word_position(before: Element | TextNode | None, after: Element | TextNode | None) -> bool:
    """Return True if a code between `before` and `after` is delimited like a word."""
    left, right = (node.text if isinstance(node, TextNode) else "" for node in (before, after))
    return bool(left or right) and left[-1:] in _BEFORE_WORD and not right[:1].isalnum()


def _read_code(code: Element, is_word: bool) -> Node:
    attributes, leaf = code.attributes, Leaf("point", code)
    key = attributes.get("rid") or attributes.get("startRef") or attributes.get("id", "")
    if code.name in _OPENING_CODES:
        leaf.opens = _OPENING_CODES[code.name] + key
    elif code.name in _CLOSING_CODES:
        leaf.closes = _CLOSING_CODES[code.name] + key
    elif attributes.get("ctype") == "lb" or attributes.get("subType") == "xlf:lb":
        leaf.kind = "break"
    elif tag := _HTML_TAG.fullmatch(_get_original_markup(code)):  # Angular exports each tag as an <x/>.
        leaf.kind = "break" if tag[2] == "br" else "point"
        leaf.opens, leaf.closes = ("", "<" + tag[2]) if tag[1] else ("<" + tag[2], "")
    elif (word := get_equivalent_text(code)) or (is_word and code.name in ("x", "ph")):
        return Group([leaf], (), (), word if _SHORT_WORD.fullmatch(word) else PLACEHOLDER_TEXT)
    return leaf
