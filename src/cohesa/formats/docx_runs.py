"""Converts the content of a Word paragraph to nodes."""

import re
from collections.abc import Iterator

from cohesa.formats.xml import Element, Tree
from cohesa.formats.xml_nodes import (
    PLACEHOLDER_TEXT,
    Group,
    Leaf,
    Node,
    get_visible_text,
    group_pairs,
    join_pair,
)

_CONTAINERS = {"hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdt", "fldSimple", "dir", "bdo"}
_PROPERTIES = {"pPr", "rPr", "smartTagPr", "customXmlPr", "fldData"}
_NON_CONTENT = _PROPERTIES | {"proofErr", "lastRenderedPageBreak", "softHyphen"}  # these three become stale
_NON_VISUAL = {"lang", "noProof", "webHidden"}
_INSTRUCTIONS = ("fldChar", "instrText", "delInstrText")
_RANGE = re.compile(r"(bookmark|perm|\w+Range)(Start|End)")
_LINE_END = re.compile("[\t\n\r\x85\u2028\u2029]")
# Fields whose result is document text. Other results are numbers, dates or external data.
_TEXT_FIELD = re.compile(r"\s*(HYPERLINK|REF|STYLEREF|TOC|INDEX|FORMTEXT)\b", re.IGNORECASE)
# Style IDs for code in Word, LibreOffice and Pandoc.
_CODE_STYLES = {"HTMLCode", "HTMLPreformatted", "SourceText", "PreformattedText"}
_CODE_STYLES |= {"VerbatimChar", "SourceCode"}


def get_attribute(element: Element, name: str) -> str:
    return next((value for key, value in element.attributes.items() if key.rpartition(":")[2] == name), "")


def get_content_start(element: Element) -> int:
    """Return the offset after the start tag and the properties of `element`."""
    return max((child.end for child in element.iter_elements(*_PROPERTIES)), default=element.inner_start)


def is_code(element: Element) -> bool:
    styles = _iter_properties(element, "pStyle", "rStyle")
    return any(get_attribute(style, "val") in _CODE_STYLES for style in styles)


def _iter_properties(element: Element, *names: str) -> Iterator[Element]:
    return (child for parent in element.iter_elements("pPr", "rPr") for child in parent.iter_elements(*names))


def is_drop_cap_frame(paragraph: Element) -> bool:
    """Word stores a drop cap as a framed paragraph before the paragraph that it belongs to."""
    frames = _iter_properties(paragraph, "framePr")
    return any(get_attribute(frame, "dropCap") in ("drop", "margin") for frame in frames)


def read_runs(tree: Tree, parent: Element) -> list[Node]:
    nodes = (node for child in _iter_content(parent) for node in _read_nodes(tree, child))
    return group_pairs(group_pairs(nodes, _join_field, "divider"), join_pair)


def _iter_content(element: Element) -> Iterator[Element]:
    return (child for child in element.iter_elements() if child.name not in _NON_CONTENT)


def _read_nodes(tree: Tree, element: Element) -> Iterator[Node]:
    if element.name == "r" and element.namespace == tree.root.namespace:
        style_key = _get_style_key(element)
        nodes = [_read_run_child(child, element, style_key) for child in _iter_content(element)]
        yield from [Group((), nodes, (), get_visible_text(nodes))] if is_code(element) else nodes
    elif element.name in _CONTAINERS:
        parent = element.find_child("sdtContent") or element
        opening = Leaf("point", tree.source[element.start : get_content_start(parent)])
        closing = Leaf("point", tree.source[parent.inner_end : element.end])
        children = [] if element.name == "sdt" and parent is element else read_runs(tree, parent)
        if not children:
            yield Leaf("point", element)
            return
        is_computed = element.name == "fldSimple" and not _TEXT_FIELD.match(get_attribute(element, "instr"))
        yield Group([opening], children, [closing], get_visible_text(children) if is_computed else None)
    elif element.name in ("oMath", "oMathPara"):
        yield Group([Leaf("point", element)], (), (), PLACEHOLDER_TEXT)
    elif range_match := _RANGE.fullmatch(element.name):
        key, is_start = range_match[1] + get_attribute(element, "id"), range_match[2] == "Start"
        yield Leaf("point", element, opens=key) if is_start else Leaf("point", element, closes=key)
    else:  # for example, deleted text, which can contain part of a field
        types = [get_attribute(part, "fldCharType") for part in element.find_all(*_INSTRUCTIONS)]
        is_balanced = not types or (types[0] == "begin" and types.count("begin") == types.count("end"))
        yield Leaf("point" if is_balanced else "divider", element)


def _get_style_key(run: Element) -> str:
    """Return a key for the visible formatting. Word also splits runs by revision, language and font hint."""
    keys = []
    for setting in (child for parent in run.iter_elements("rPr") for child in parent.iter_elements()):
        values = sorted(item for item in setting.attributes.items() if not item[0].endswith(":hint"))
        if setting.name not in _NON_VISUAL and (values or setting.name != "rFonts"):
            keys.append(repr((setting.name, values, [inner.attributes for inner in setting.iter_elements()])))
    return "".join(sorted(keys))


def _read_run_child(element: Element, run: Element, style_key: str) -> Node:
    leaf = Leaf("point", element, run=run, style_key=style_key)
    if element.name in ("t", "noBreakHyphen"):
        leaf.kind, leaf.text = "text", _LINE_END.sub(" ", element.get_text()) if element.name == "t" else "-"
    elif element.name in ("br", "cr"):
        leaf.kind = "break"
    elif element.name in ("tab", "ptab", *_INSTRUCTIONS):
        leaf.kind, char_type = "divider", get_attribute(element, "fldCharType")
        leaf.opens, leaf.closes = "field" * (char_type == "begin"), "field" * (char_type == "end")
    elif base := element.find_child("rubyBase"):
        return Group([leaf], (), (), "".join(text.get_text() for text in base.find_all("t")))
    return leaf


def _join_field(nodes: list[Node]) -> Group:
    """Group a complex field: begin, instruction, optionally separate and result, and end."""
    parts = {
        index: node.markup
        for index, node in enumerate(nodes)
        if isinstance(node, Leaf) and isinstance(node.markup, Element)
    }
    separators = (index for index, part in parts.items() if get_attribute(part, "fldCharType") == "separate")
    result_start = 1 + next(separators, len(nodes) - 2)
    instruction = "".join(part.get_text() for part in parts.values() if part.name == "instrText")
    children = nodes[result_start:-1]
    protected_text = None if children and _TEXT_FIELD.match(instruction) else get_visible_text(children)
    return Group(nodes[:result_start], children, nodes[-1:], protected_text)
