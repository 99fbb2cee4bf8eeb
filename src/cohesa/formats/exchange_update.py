"""Merges new translations into a post-edited XLIFF or TMX file, preserving its units, notes and states."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from cohesa.errors import CohesaError
from cohesa.formats import exchange
from cohesa.formats.document import Edit, Settings, splice
from cohesa.formats.exchange import BilingualFiles, normalize_source, read_exchange
from cohesa.formats.xliff import REVIEW_STATE_V1
from cohesa.formats.xliff_codes import is_xliff_2
from cohesa.formats.xml import Element, Tree, escape, parse_xml
from cohesa.text.languages import find_closest_language


def update_exchange(data: bytes, name: str, files: BilingualFiles, settings: Settings) -> bytes:
    """Each pair whose source has no translation in `data` fills an empty target or becomes a new unit."""
    existing = read_exchange(data, name, settings)
    translated = {normalize_source(source) for _, pairs in existing for source, _ in pairs}
    tree = parse_xml(data, name)
    empty_targets = defaultdict[str, deque[Element]](deque)
    for source_element, target in _iter_unit_elements(tree.root, settings):
        if not target.get_text().strip():
            empty_targets[normalize_source(source_element.get_text())].append(target)

    edits: list[Edit] = []
    new_pairs = defaultdict[str, list[tuple[str, str]]](list)
    for file_name, pairs in files:
        for source, translation in pairs:
            if (key := normalize_source(source)) in translated:
                continue
            if empty_targets[key]:
                target = empty_targets[key].popleft()
                state = REVIEW_STATE_V1 if target.name == "target" else None
                edits.append(tree.replace_content(target, escape(translation), state))
            else:
                new_pairs[file_name].append((source, translation))
    edits += _append_units(tree, name, list(new_pairs.items()), settings)
    return splice(tree.source, sorted(edits)).encode()


def _iter_unit_elements(root: Element, settings: Settings) -> Iterator[tuple[Element, Element]]:
    """Yield the (source, target) elements of each unit that has both."""
    for unit in root.find_all("trans-unit", "tu"):
        source, target = unit.find_child("source"), unit.find_child("target")
        if unit.name == "tu":
            variants = unit.iter_elements("tuv")
            segments = {tuv.attributes.get("xml:lang", ""): tuv.find_child("seg") for tuv in variants}
            if all(segment and segment.get_text().strip() for segment in segments.values()):
                continue  # language matching is slow
            tags = (
                find_closest_language(language, segments) for language in (settings.source, settings.target)
            )
            source, target = (segments.get(tag or "") for tag in tags)
        if source and target:
            yield source, target


def _append_units(tree: Tree, name: str, files: BilingualFiles, settings: Settings) -> Iterator[Edit]:
    root = tree.root
    if root.name == "tmx" and (body := root.find_child("body")):
        yield _append_lines(tree, body, exchange.format_tmx_units(files, settings))
        return
    if root.name != "xliff" or root.prefix or is_xliff_2(root):
        raise CohesaError(f"Cannot update {name}: it is not XLIFF 1.2 or TMX 1.4. Change --export.")
    bodies = {file.attributes.get("original"): file.find_child("body") for file in root.iter_elements("file")}
    new_files: list[str] = []
    for file_name, pairs in files:
        if body := bodies.get(file_name):
            used_ids = {unit.attributes.get("id") for unit in body.find_all("trans-unit", "bin-unit")}
            yield _append_lines(tree, body, exchange.format_xliff_units(pairs, used_ids))
        else:
            new_files += exchange.format_xliff_file(file_name, pairs, settings)
    yield _append_lines(tree, root, new_files)


def _append_lines(tree: Tree, parent: Element, lines: Iterable[str]) -> Edit:
    text = "".join(f"\n{line}" for line in lines)
    if parent.inner_start == parent.end:  # written as <body/>
        return tree.replace_content(parent, text)
    offset = parent.inner_end
    while tree.source[offset - 1].isspace():
        offset -= 1
    return offset, offset, text
