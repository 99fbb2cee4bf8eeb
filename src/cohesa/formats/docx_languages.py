"""Detects runs that are not in the source language. Word derives w:lang from the keyboard layout."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from cohesa.formats.docx_runs import get_attribute
from cohesa.formats.xml import Element
from cohesa.formats.xml_languages import is_confirmed, is_foreign_text
from cohesa.formats.xml_nodes import Group, Leaf, Node, get_visible_text, iter_leaves


def read_style_languages(root: Element) -> dict[str, str]:
    """Return the language tag of each style that sets one, by the style's ID."""
    styles = root.iter_elements("style")
    tags = {get_attribute(style, "styleId"): _get_property(style, "rPr", "lang") for style in styles}
    return {style_id: tag for style_id, tag in tags.items() if tag}


def find_foreign(
    paragraph: Element, nodes: Sequence[Node], style_languages: Mapping[str, str], source: str
) -> dict[Leaf, str]:
    """Return the language tag of each text leaf whose words confirm that tag."""
    inherited = style_languages.get(_get_property(paragraph, "pPr", "pStyle"), "")
    text_leaves = [leaf for leaf in iter_leaves(nodes) if leaf.kind != "point"]
    groups: list[tuple[str, list[Leaf]]] = []
    for leaf in text_leaves:
        tag = ""
        if leaf.run:
            style_tag = style_languages.get(_get_property(leaf.run, "rPr", "rStyle"))
            tag = _get_property(leaf.run, "rPr", "lang") or style_tag or inherited
        if groups and (tag == groups[-1][0] or not leaf.text.strip()):
            groups[-1][1].append(leaf)
        else:
            groups.append((tag, [leaf]))
    foreign: dict[Leaf, str] = {}
    padded = ["", *(get_visible_text(members) for _, members in groups), ""]
    for (tag, members), before, text, after in zip(groups, padded, padded[1:], padded[2:]):
        edges = before[-1:] + text[:1], text[-1:] + after[:1]
        splits_word = any(len(edge) == 2 and edge.isalpha() for edge in edges)
        if not splits_word and is_foreign_text(text, tag, source):
            foreign |= {leaf: tag for leaf in members if leaf.kind == "text"}
    return foreign


def is_all_foreign(nodes: Iterable[Node], foreign: Mapping[Leaf, str], source: str) -> bool:
    """Return True if most text of `nodes` is `foreign`, and the remainder is not confirmed as `source`."""
    if not foreign:
        return False
    residual = " ".join(leaf.text for leaf in iter_leaves(nodes) if leaf not in foreign and leaf.text.strip())
    is_minor = len(residual) < sum(len(leaf.text) for leaf in foreign)
    return is_minor and not is_confirmed(residual, source, next(iter(foreign.values())))


def protect_foreign(nodes: Sequence[Node], foreign: Mapping[Leaf, str]) -> Iterator[Node]:
    """Yield `nodes`, with each sequence of `foreign` leaves as one protected group."""
    for is_foreign, members in groupby(nodes, lambda node: node in foreign):
        if is_foreign:
            yield from _protect_leaves([node for node in members if isinstance(node, Leaf)])
            continue
        for node in members:
            if isinstance(node, Group) and node.protected_text is None:
                node.children = list(protect_foreign(node.children, foreign))
            yield node


def _protect_leaves(text_leaves: list[Leaf]) -> list[Node]:
    """Group `text_leaves`, except for leading and trailing whitespace, which separates words."""
    indices = [index for index, leaf in enumerate(text_leaves) if leaf.text.strip()]
    if not indices:
        return [*text_leaves]
    start, end = indices[0], indices[-1] + 1
    before, inner, after = text_leaves[:start], text_leaves[start:end], text_leaves[end:]
    if (text := inner[0].text.lstrip()) != inner[0].text:
        before.append(replace(inner[0], markup="", text=inner[0].text.removesuffix(text)))
        inner[0] = replace(inner[0], markup="", text=text)
    if (text := inner[-1].text.rstrip()) != inner[-1].text:
        after.insert(0, replace(inner[-1], markup="", text=inner[-1].text.removeprefix(text)))
        inner[-1] = replace(inner[-1], markup="", text=text)
    return [*before, Group((), inner, (), get_visible_text(inner)), *after]


def _get_property(element: Element, properties_name: str, name: str) -> str:
    properties = element.find_child(properties_name)
    child = properties and properties.find_child(name)
    return get_attribute(child, "val") if child else ""
