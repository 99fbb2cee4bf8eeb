"""`tag_handling=xml`: text with arbitrary XML tags."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cohesa.formats.document import OutputFile, ParsedFile, Segment, Settings, Text
from cohesa.formats.xml import COMMENT_OR_PI, Element, TextNode, Tree, escape, parse_xml
from cohesa.formats.xml_inline import InlineContent
from cohesa.formats.xml_nodes import MAX_ELEMENT_DEPTH, PLACEHOLDER_TEXT, Group, Leaf, Node

INPUT_NAME = "The text"
_PROLOG = re.compile(r"(?:\s*<\?xml\s[^>]*>)?")
_LINE_BREAK = re.compile(r"([\r\n]\s*)")


class XmlFragmentParser(NamedTuple):
    outline_detection: bool  # Sibling elements with no text between them split sentences.
    splits_lines: bool
    ignore_tags: set[str]  # elements whose content is not translated
    splitting_tags: set[str]
    non_splitting_tags: set[str]

    def parse(self, text: str, _: Settings) -> ParsedFile:
        body = _PROLOG.sub("", text, count=1)
        tree = parse_xml(f"\ufeff<text>{body}</text>".encode(), INPUT_NAME, max_depth=MAX_ELEMENT_DEPTH)
        content = InlineContent(list(self._convert_children(tree, tree.root)), INPUT_NAME)

        def write(translations: Sequence[Text]) -> OutputFile:
            parts = (str(leaf.markup) or escape(leaf.text) for leaf in content.render_leaves(translations))
            return OutputFile((text.removesuffix(body) + "".join(parts)).encode())

        return ParsedFile([[Segment(source, "text") for source in content.sources]], write)

    def _convert_children(self, tree: Tree, parent: Element) -> Iterator[Node]:
        has_text = any(isinstance(node, TextNode) and node.text.strip() for node in parent.children)
        for node in parent.children:
            if isinstance(node, TextNode):
                yield from self._convert_text(node.text)
                continue
            name = node.prefix + node.name
            is_structural = self.outline_detection and not has_text and name not in self.non_splitting_tags
            splits = is_structural or name in self.splitting_tags
            if name == COMMENT_OR_PI or not node.children:
                yield Leaf("divider" if name in self.splitting_tags else "point", tree.get_markup(node))
            elif name in self.ignore_tags:
                leaf = Leaf("divider" if splits else "point", tree.get_markup(node))
                yield leaf if splits else Group([leaf], [], [], node.get_text().strip() or PLACEHOLDER_TEXT)
            else:
                start_tag, end_tag = (
                    Leaf("divider" if splits else "point", tag) for tag in tree.get_tags(node)
                )
                children = list(self._convert_children(tree, node))
                if splits:
                    yield from (start_tag, *children, end_tag)
                else:
                    yield Group([start_tag], children, [end_tag], None)

    def _convert_text(self, text: str) -> Iterator[Leaf]:
        for index, part in enumerate(_LINE_BREAK.split(text)):
            if index % 2 == 0:
                yield Leaf("text", text=part)
            else:
                yield Leaf("divider", part) if self.splits_lines else Leaf("text", part, " ")
