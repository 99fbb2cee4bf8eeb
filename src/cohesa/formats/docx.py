"""Word documents (WordprocessingML). Only paragraphs whose text changes are serialized again."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple
from urllib.parse import unquote

from cohesa.errors import CohesaError
from cohesa.formats.archive import read_archive, write_archive
from cohesa.formats.document import Edit, OutputFile, ParsedFile, Segment, Settings, Text, splice
from cohesa.formats.docx_labels import replace_labels
from cohesa.formats.docx_languages import find_foreign, is_all_foreign, protect_foreign, read_style_languages
from cohesa.formats.docx_runs import get_content_start, is_code, is_drop_cap_frame, read_runs
from cohesa.formats.xml import Element, Tree, escape, parse_xml
from cohesa.formats.xml_inline import InlineContent
from cohesa.formats.xml_languages import is_same_language
from cohesa.formats.xml_nodes import MAX_ELEMENT_DEPTH, Group, Leaf, Node

STORY_PARTS = ("officeDocument", "footnotes", "endnotes", "comments", "header", "footer")  # in reading order
LABEL_PARTS = ("chart", "diagramData", "diagramDrawing", "core-properties")
LANGUAGE_PARTS = ("styles", "stylesWithEffects", "numbering", "settings")
PART_WARNINGS = {
    "chart": "the workbook behind this chart is not translated. Editing its data restores the source labels.",
    "aFChunk": "the text of this embedded document is not translated.",
}

_FRAME_END = Leaf("point", "</p>")  # separates the leaves of a drop cap from those of its paragraph
_LANGUAGE_MARKUP = re.compile(r"<(?:\w+:)?(?:lang|themeFontLang)\s[^<>]*>|<dc:language>[^<]*<")
_LANGUAGE_TAG = re.compile(r"""(?<=["'>])[A-Za-z]{2,3}(?:-\w+)*(?=["'<])""")


class _Paragraph(NamedTuple):
    elements: list[Element]  # the drop cap frame, if any, and the paragraph
    content: InlineContent
    segment_indices: list[int]  # into `_Story.segments`


def read_docx(data: bytes, name: str, settings: Settings) -> ParsedFile:
    package = _Package(read_archive(data, name), name)
    styles: dict[str, str] = {}
    for path in package.get_paths("styles"):
        styles |= read_style_languages(package.parse_part(path).root)
    stories = {}
    for kind in STORY_PARTS:
        for path in package.get_paths(kind):
            prefix = "" if kind == STORY_PARTS[0] else f"{_get_stem(path)}, "
            stories[path] = _Story(package.parse_part(path), name, prefix, styles, settings.source)
    trees = {path: story.tree for path, story in stories.items()}
    trees |= {path: package.parse_part(path) for path in package.get_paths(*LABEL_PARTS)}
    labels = {path: texts for path, tree in trees.items() if (texts := _list_labels(tree))}
    label_paths = {text: path for path, texts in labels.items() for text in texts}
    original_parts = {path: package.parse_part(path).source for path in package.get_paths(*LANGUAGE_PARTS)}
    original_parts |= {path: tree.source for path, tree in trees.items()}
    warnings: list[str] = []
    for kind, warning in PART_WARNINGS.items():
        warnings += (f"{_get_stem(path)}: {warning}" for path in package.get_paths(kind))

    def write(translations: Sequence[Text]) -> OutputFile:
        remaining = iter(translations)
        parts = original_parts | {
            path: story.write([next(remaining) for _ in story.segments]) for path, story in stories.items()
        }
        new_labels = {text: next(remaining).text for text in label_paths}
        for path in labels:
            # Labels are inside the paragraphs that were rewritten, so their offsets have changed.
            tree = trees[path] if parts[path] == trees[path].source else parse_xml(parts[path].encode(), name)
            parts[path] = replace_labels(tree, new_labels.__getitem__)
        replacements = {path: _set_language(part, settings).encode() for path, part in parts.items()}
        return OutputFile(write_archive(data, replacements), warnings)

    documents = [story.segments for story in stories.values()]
    documents.append([Segment(Text(text), f"{_get_stem(path)}, label") for text, path in label_paths.items()])
    return ParsedFile([document for document in documents if document], write)


def _list_labels(tree: Tree) -> list[str]:
    labels: dict[str, str] = {}
    replace_labels(tree, lambda text: labels.setdefault(text, text))
    return list(labels)


def _get_stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _set_language(part: str, settings: Settings) -> str:
    def replace_tag(tag_match: re.Match[str]) -> str:
        return settings.target if is_same_language(tag_match[0], settings.source) else tag_match[0]

    return _LANGUAGE_MARKUP.sub(lambda markup: _LANGUAGE_TAG.sub(replace_tag, markup[0]), part)


class _Package:
    """An OPC package. Parts are resolved through relationships, as their names are arbitrary and caseless."""

    def __init__(self, entries: Mapping[str, bytes], name: str) -> None:
        self.entries, self.name = entries, name
        self.lowercase_paths = {path.lower(): path for path in entries}
        self.relationships = list(self._read_relationships(""))
        if not (main_paths := self.get_paths(STORY_PARTS[0])):
            raise _build_format_error(name)
        self.relationships += self._read_relationships(main_paths[0])

    def parse_part(self, path: str) -> Tree:
        return parse_xml(self.entries[path], f"{self.name} ({path})", max_depth=MAX_ELEMENT_DEPTH)

    def get_paths(self, *kinds: str) -> list[str]:
        paths = (path for kind in kinds for part_kind, path in self.relationships if part_kind == kind)
        return list(dict.fromkeys(paths))

    def _read_relationships(self, part: str) -> Iterator[tuple[str, str]]:
        directory, file_name = posixpath.split(part)
        rels_path = self.lowercase_paths.get(posixpath.join(directory, "_rels", file_name + ".rels").lower())
        for relationship in self.parse_part(rels_path).root.iter_elements() if rels_path else ():
            target = posixpath.join("/", directory, relationship.attributes.get("Target", ""))
            target = posixpath.normpath(target).lstrip("/").lower()
            if path := self.lowercase_paths.get(target) or self.lowercase_paths.get(unquote(target)):
                yield relationship.attributes.get("Type", "").rpartition("/")[2], path


def _build_format_error(name: str) -> CohesaError:
    return CohesaError(f"{name} contains no Word document. Open it and save it as .docx.")


class _Story:
    """A part that contains paragraphs, such as the body or a header. `prefix` starts its locations."""

    def __init__(self, tree: Tree, name: str, prefix: str, styles: Mapping[str, str], language: str) -> None:
        if "wordprocessingml" not in tree.root.namespace:
            raise _build_format_error(name)
        self.tree = tree
        self.segments: list[Segment] = []
        self.paragraphs: list[_Paragraph] = []
        # mc:Fallback duplicates each text box for old readers. The copy reuses the original's segments.
        fallback_copies = {copy for parent in tree.root.find_all("Fallback") for copy in parent.find_all("p")}
        latest_indices: dict[Text, int] = {}
        paragraph_number = 0
        paragraphs = list(self._read_paragraphs())
        foreign: dict[Leaf, str] = {}
        for elements, nodes in paragraphs:
            foreign |= find_foreign(elements[-1], nodes, styles, language)
        # Protect nothing in an entirely foreign body, so that the pipeline's language check rejects it.
        all_nodes = (node for _, nodes in paragraphs for node in nodes)
        if not prefix and is_all_foreign(all_nodes, foreign, language):
            foreign = {}
        for elements, nodes in paragraphs:
            element = elements[-1]
            paragraph_number += element not in fallback_copies
            location = f"{prefix}paragraph {paragraph_number}"
            nodes = list(protect_foreign(nodes, foreign)) if foreign else nodes
            content = InlineContent(nodes, f"{name}, {location}")
            indices = []
            for source in content.sources:
                if element not in fallback_copies or source not in latest_indices:
                    latest_indices[source] = len(self.segments)
                    self.segments.append(Segment(source, location))
                indices.append(latest_indices[source])
            self.paragraphs.append(_Paragraph(elements, content, indices))

    def _read_paragraphs(self) -> Iterator[tuple[list[Element], list[Node]]]:
        """Yield the elements and the nodes of each paragraph. A drop cap joins the paragraph after it."""
        root = self.tree.root
        elements = [element for element in root.find_all("p") if element.namespace == root.namespace]
        frame = None
        for element, next_element in zip(elements, [*elements[1:], None]):
            has_successor = next_element and next_element.start >= element.end
            if not frame and is_drop_cap_frame(element) and has_successor:
                frame = element
                continue
            nodes = [] if is_code(element) else read_runs(self.tree, element)
            if frame and nodes:
                drop_cap_group = Group((), read_runs(self.tree, frame), [_FRAME_END], None, is_drop_cap=True)
                yield [frame, element], [drop_cap_group, *nodes]
            else:
                yield [element], nodes
            frame = None

    def write(self, translations: Sequence[Text]) -> str:
        source, root = self.tree
        rewritten: dict[Element, str] = {}
        for elements, content, indices in reversed(self.paragraphs):  # nested text boxes first
            if (new_texts := [translations[index] for index in indices]) != content.sources:
                leaf_nodes = list(content.render_leaves(new_texts))
                frame_end = leaf_nodes.index(_FRAME_END) if len(elements) > 1 else -1
                frame_leaves, paragraph_leaves = leaf_nodes[:frame_end], leaf_nodes[frame_end + 1 :]
                for element, members in zip(reversed(elements), (paragraph_leaves, frame_leaves)):
                    runs = "".join(self._serialize_runs(members, rewritten))
                    opening = source[element.start : get_content_start(element)]
                    rewritten[element] = opening + runs + self.tree.get_tags(element)[1]
        return source[: root.start] + self._serialize_element(root, rewritten) + source[root.end :]

    def _serialize_element(self, element: Element, rewritten: dict[Element, str]) -> str:
        def iter_edits(parent: Element) -> Iterator[Edit]:
            for child in parent.iter_elements():
                if child in rewritten:
                    yield child.start - element.start, child.end - element.start, rewritten[child]
                else:
                    yield from iter_edits(child)

        return splice(self.tree.get_markup(element), iter_edits(element))

    def _serialize_runs(self, leaves: Iterable[Leaf], rewritten: dict[Element, str]) -> Iterator[str]:
        prefix = self.tree.root.prefix
        for run, members in groupby(leaves, lambda leaf: leaf.run):
            if run:
                yield self.tree.source[run.start : get_content_start(run)]
            for leaf in members:
                if isinstance(leaf.markup, Element):
                    yield self._serialize_element(leaf.markup, rewritten)
                elif leaf.markup:
                    yield leaf.markup
                else:
                    text = f'<{prefix}t xml:space="preserve">{escape(leaf.text)}</{prefix}t>'
                    yield text if run else f"<{prefix}r>{text}</{prefix}r>"
            if run:
                yield self.tree.get_tags(run)[1]
