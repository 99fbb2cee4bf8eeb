"""XLIFF 1.2 and 2.x. Each <file> is one document, and missing targets are added."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cohesa.errors import CohesaError
from cohesa.formats.document import Edit, OutputFile, ParsedFile, Segment, Settings, Text, splice
from cohesa.formats.icu import IcuSyntaxError, find_choice
from cohesa.formats.xliff_codes import is_xliff_2, read_codes, write_codes
from cohesa.formats.xml import Element, Tree, parse_xml, set_tag_attributes
from cohesa.formats.xml_inline import InlineContent
from cohesa.formats.xml_languages import is_same_language
from cohesa.formats.xml_nodes import MAX_ELEMENT_DEPTH, Node, get_visible_text

REVIEW_STATE_V1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}  # on the target
REVIEW_STATE_V2 = {"state": "translated", "subState": "cohesa:needs-review"}  # on the segment

_UNTRANSLATED_STATES = ("new", "needs-translation")


class Unit(NamedTuple):
    element: Element
    is_translatable: bool
    preserve_space: bool


class _Translatable(NamedTuple):
    sources: list[Text]
    write: Callable[[Sequence[Text]], str]  # returns the content of the target


class _PendingUnit(NamedTuple):
    parent: Element  # a trans-unit in XLIFF 1, a segment in XLIFF 2
    source: Element
    content: _Translatable | None  # None if the unit is already translated


def read_xliff(data: bytes, name: str, settings: Settings) -> ParsedFile:
    tree = parse_xml(data, name, max_depth=MAX_ELEMENT_DEPTH)
    documents: list[list[Segment]] = []
    pending_units: list[_PendingUnit] = []
    warnings: list[str] = []
    for file in get_files(tree, name, settings):
        documents.append([])
        for unit in filter(lambda unit: unit.is_translatable, iter_units(file)):
            location = f"line {unit.element.line}"
            for parent in list(unit.element.iter_elements("segment")) or [unit.element]:
                if not (source := parent.find_child("seg-source") or parent.find_child("source")):
                    raise CohesaError(f"{name}, {location}: the unit has no <source>. Export the file again.")
                nodes = read_codes(tree, source, _preserves_space(source, unit.preserve_space))
                if target := _find_final_target(parent, source):
                    source_text = " ".join(get_visible_text(nodes).split())
                    translation = " ".join(get_visible_text(read_codes(tree, target, False)).split())
                    if source_text and translation:
                        documents[-1].append(Segment(Text(source_text), location, translation))
                        pending_units.append(_PendingUnit(parent, source, None))
                else:
                    try:
                        content = _read_source(tree, nodes, name, location, settings, warnings)
                    except (IcuSyntaxError, RecursionError) as error:
                        warnings.append(f"{location}: {error}")
                        continue
                    documents[-1] += (Segment(text, location) for text in content.sources)
                    pending_units.append(_PendingUnit(parent, source, content))

    def write(translations: Sequence[Text]) -> OutputFile:
        remaining = iter(translations)
        edits = list(_set_target_language(tree, settings))
        for pending in pending_units:
            segment_count = len(pending.content.sources) if pending.content else 1
            edits += _add_target(tree, pending, [next(remaining) for _ in range(segment_count)])
        return OutputFile(splice(tree.source, sorted(edits)).encode(), warnings)

    return ParsedFile([document for document in documents if document], write)


def _read_source(
    tree: Tree, nodes: list[Node], name: str, location: str, settings: Settings, warnings: list[str]
) -> _Translatable:
    content = InlineContent(nodes, f"{name}, {location}")  # also enforces the nesting limit
    if not find_choice(get_visible_text(nodes)):
        return _Translatable(content.sources, lambda texts: write_codes(tree, content.render_leaves(texts)))
    from cohesa.formats.xliff_icu import IcuContent  # imports Babel, which is slow

    message = IcuContent(tree, nodes, settings.target, lambda text: warnings.append(f"{location}: {text}"))
    return _Translatable(message.sources, message.write)


def _list_language_attributes(root: Element) -> list[tuple[Element, str]]:
    """Return (element, attribute name) for each declaration of the target language."""
    if is_xliff_2(root):
        return [(root, "trgLang")]
    return [(file, "target-language") for file in root.iter_elements("file")]


def get_files(tree: Tree, name: str, settings: Settings) -> list[Element]:
    if tree.root.name != "xliff":
        raise CohesaError(f"{name} is not XLIFF: it starts with <{tree.root.name}>. Export it as XLIFF.")
    for element, key in _list_language_attributes(tree.root):
        if (declared := element.attributes.get(key)) and not is_same_language(declared, settings.target):
            raise CohesaError(
                f"{name}, line {element.line}: the target language is {declared!r}, not {settings.target}. "
                f"Translate into that language, or change {key} in the file."
            )
    return list(tree.root.iter_elements("file"))


def iter_units(element: Element, translate: bool = True, preserve: bool = False) -> Iterator[Unit]:
    translate = element.attributes.get("translate", "yes" if translate else "no") != "no"
    preserve = _preserves_space(element, preserve)
    if element.name in ("trans-unit", "unit"):
        is_header = element.attributes.get("restype") == "x-gettext-domain-header"
        yield Unit(element, translate and not is_header, preserve)
    for child in element.iter_elements("body", "group", "bin-unit", "trans-unit", "unit"):
        yield from iter_units(child, translate, preserve)


def _preserves_space(element: Element, inherited: bool) -> bool:
    return element.attributes.get("xml:space", "preserve" if inherited else "") == "preserve"


def is_source_copy(parent: Element) -> bool:
    """Return True if the target of `parent` equals its source and is in an untranslated state."""
    source, target = parent.find_child("source"), parent.find_child("target")
    state = target and (target.attributes.get("state") or parent.attributes.get("state"))
    is_untranslated = state in (*_UNTRANSLATED_STATES, "initial")
    return bool(source and target and is_untranslated and target.get_text() == source.get_text())


def _find_final_target(parent: Element, source: Element) -> Element | None:
    target = parent.find_child("target")
    if not target or target.attributes.get("state") in _UNTRANSLATED_STATES or is_source_copy(parent):
        return None
    return (
        target if target.get_text().strip() or (target.children and not source.get_text().strip()) else None
    )


def _set_target_language(tree: Tree, settings: Settings) -> Iterator[Edit]:
    for element, key in _list_language_attributes(tree.root):
        if not element.attributes.get(key):
            yield tree.set_attributes(element, {key: settings.target})


def _add_target(tree: Tree, pending: _PendingUnit, translations: list[Text]) -> Iterator[Edit]:
    parent, source, content = pending
    if not content or not source.children:
        return
    if translations == content.sources:
        text = tree.source[source.inner_start : source.inner_end]
    else:
        text = content.write(translations)
    attributes = {key: value for key, value in source.attributes.items() if key == "xml:space"}
    if parent.name == "segment":
        yield tree.set_attributes(parent, REVIEW_STATE_V2)
    else:
        attributes |= REVIEW_STATE_V1
    if target := parent.find_child("target"):
        yield tree.replace_content(target, text, attributes)
        return
    first_child = parent.children[0]
    indentation = "" if isinstance(first_child, Element) else tree.get_markup(first_child)
    opening = set_tag_attributes(f"<{source.prefix}target>", attributes)
    yield source.end, source.end, f"{indentation}{opening}{text}</{source.prefix}target>"
