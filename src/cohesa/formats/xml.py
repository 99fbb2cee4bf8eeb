"""An XML tree with source offsets, so that edits can be spliced in and all other bytes are preserved."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from xml.parsers import expat
from xml.sax import saxutils

from cohesa.errors import CohesaError
from cohesa.formats.document import Edit
from cohesa.text.files import decode_text_with_bom

MAX_DEPTH = 256
MAX_TAGS = 5_000_000
COMMENT_OR_PI = "#other"  # `Element.name` of comments and processing instructions

_ENCODING = re.compile(r"""\ufeff?<\?xml\s[^>]*?encoding\s*=\s*["']([\w.-]+)""")
_TAG = re.compile(r"""<(?:[^>"']++|"[^"]*+"|'[^']*+')*+>""")
_ATTRIBUTE = re.compile(r"""\s([^\s=]++)\s*+=\s*+("[^"]*+"|'[^']*+')""")
_ILLEGAL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class TextNode(NamedTuple):
    """A maximal run of character data, with references and CDATA sections resolved."""

    text: str
    start: int
    end: int


@dataclass(slots=True, eq=False)
class Element:
    """The start tag is `source[start:inner_start]`. The end tag, `source[inner_end:end]`, may be empty."""

    name: str
    namespace: str
    prefix: str  # with its colon, or empty
    attributes: Mapping[str, str]  # by qualified name, such as xml:lang
    children: list["Element | TextNode"]
    line: int
    start: int
    inner_start: int
    inner_end: int
    end: int

    def iter_elements(self, *names: str) -> Iterator["Element"]:
        """Yield the child elements that have one of `names`, or all of them if `names` is empty."""
        for child in self.children:
            if isinstance(child, Element) and (child.name in names if names else child.name != COMMENT_OR_PI):
                yield child

    def find_child(self, name: str) -> "Element | None":
        return next(self.iter_elements(name), None)

    def walk(self) -> Iterator["Element | TextNode"]:
        """Yield this element and its descendants in document order."""
        stack: list[Element | TextNode] = [self]
        while stack:
            yield (node := stack.pop())
            if isinstance(node, Element):
                stack += reversed(node.children)

    def find_all(self, *names: str) -> Iterator["Element"]:
        return (node for node in self.walk() if isinstance(node, Element) and node.name in names)

    def get_text(self) -> str:
        return "".join(node.text for node in self.walk() if isinstance(node, TextNode))


class Tree(NamedTuple):
    source: str  # declares UTF-8 or no encoding; starts with the BOM if the file has one
    root: Element

    def get_markup(self, node: Element | TextNode) -> str:
        return self.source[node.start : node.end]

    def get_tags(self, element: Element) -> tuple[str, str]:
        """Return (start tag, end tag). A self-closing tag is expanded."""
        opening = self.source[element.start : element.inner_start]
        if element.inner_start == element.end:
            return opening[:-2] + ">", f"</{element.prefix}{element.name}>"
        return opening, self.source[element.inner_end : element.end]

    def set_attributes(self, element: Element, values: Mapping[str, str]) -> Edit:
        opening = self.source[element.start : element.inner_start]
        return element.start, element.inner_start, set_tag_attributes(opening, values)

    def replace_content(self, element: Element, markup: str, values: Mapping[str, str] | None = None) -> Edit:
        """Return an edit that sets the content of `element` to `markup`, and its attributes to `values`."""
        opening, closing = self.get_tags(element)
        return element.start, element.end, set_tag_attributes(opening, values or {}) + markup + closing


def escape(text: str) -> str:
    """Escape `text` as element content, dropping the characters that are illegal in XML."""
    return saxutils.escape(_ILLEGAL_CHARACTERS.sub("", text)).replace("\r", "&#13;")


def quote_value(value: str) -> str:
    return saxutils.quoteattr(_ILLEGAL_CHARACTERS.sub("", value))


def set_tag_attributes(tag: str, values: Mapping[str, str]) -> str:
    """Return the start tag `tag` with the attributes in `values` replaced or appended."""
    pending = dict(values)

    def replace_value(match: re.Match[str]) -> str:
        text, key, value = match[0], match[1], match[2]
        return text.removesuffix(value) + quote_value(pending.pop(key)) if key in pending else text

    tag = _ATTRIBUTE.sub(replace_value, tag)
    end = len(tag.rstrip("/> \t\r\n"))
    return tag[:end] + "".join(f" {key}={quote_value(value)}" for key, value in pending.items()) + tag[end:]


def parse_xml(
    data: bytes, name: str, entities: Mapping[str, str] | None = None, max_depth: int = MAX_DEPTH
) -> Tree:
    """No DTD is loaded: `entities`, keyed like `html.entities.html5`, supplies the named entities."""
    source = _decode_xml(data, name)
    if source.count("<") > MAX_TAGS:
        raise CohesaError(f"{name} has more than {MAX_TAGS:,} tags. Split it into parts.")
    return Tree(source, _TreeBuilder(source, name, entities or {}, max_depth).build_tree())


def _decode_xml(data: bytes, name: str) -> str:
    declared = _ENCODING.match(data[:200].decode("latin-1"))
    if declared and not declared[1].lower().startswith(("utf", "us-ascii")):
        try:
            source = data.decode(declared[1])
        except (LookupError, UnicodeError) as error:
            message = f"{name} cannot be read as {declared[1]}, its declared encoding. Save it as UTF-8."
            raise CohesaError(message) from error
    else:
        source = decode_text_with_bom(data, name)
    if (declared := _ENCODING.match(source)) and declared[1].lower() != "utf-8":
        return source[: declared.start(1)] + "UTF-8" + source[declared.end(1) :]
    return source


class _TreeBuilder:
    def __init__(self, source: str, name: str, entities: Mapping[str, str], max_depth: int) -> None:
        self.source, self.data, self.name, self.max_depth = source, source.encode(), name, max_depth
        self.byte_offset = self.offset = self.markup_end = 0
        self.stack = [Element("", "", "", {}, [], 0, 0, 0, 0, 0)]
        self.texts: list[str] = []
        # Equal tags share their names and attributes: copies would double the tree's memory.
        self.split_name, self.qualify_attributes = lru_cache()(_split_name), lru_cache()(_qualify_attributes)
        parser = self.parser = expat.ParserCreate("utf-8", "\x01")
        parser.namespace_prefixes = parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = self._on_start_tag, self._on_end_tag
        parser.CharacterDataHandler = self.texts.append
        parser.StartCdataSectionHandler = lambda: self.texts.append("")
        parser.CommentHandler = lambda *_: self._on_comment_or_pi("-->")
        parser.ProcessingInstructionHandler = lambda *_: self._on_comment_or_pi("?>")
        parser.EntityDeclHandler = lambda entity, *_: self._on_entity(entity, {})  # always raises
        parser.SkippedEntityHandler = lambda entity, _: self._on_entity(entity, entities)

    def build_tree(self) -> Element:
        try:
            self.parser.Parse(self.data, True)
        except expat.ExpatError as error:
            cause = f"broken XML: {expat.ErrorString(error.code)}"
            raise self._build_error(f"{cause}. Repair the file, or export it again.") from error
        finally:
            del self.parser  # Break the reference cycle through the handlers, so the tree is freed promptly.
        return next(self.stack[0].iter_elements())

    def _build_error(self, message: str) -> CohesaError:
        return CohesaError(f"{self.name}, line {self.parser.CurrentLineNumber}: {message}")

    def _on_entity(self, entity: str, entities: Mapping[str, str]) -> None:
        if f"{entity};" not in entities:
            raise self._build_error(f"the entity &{entity}; is not loaded. Replace it with its text.")
        self.texts.append(entities[f"{entity};"])

    def _flush_text(self) -> int:
        """Emit the pending text node, and return the character offset. Expat reports byte offsets."""
        index = self.parser.CurrentByteIndex
        self.offset += len(self.data[self.byte_offset : index].decode())
        self.byte_offset = index
        if self.texts:
            self.stack[-1].children.append(TextNode("".join(self.texts), self.markup_end, self.offset))
            self.texts.clear()
        return self.offset

    def _consume_tag(self, start: int) -> int:
        tag = _TAG.match(self.source, start)
        assert tag  # Expat has validated the tag.
        self.markup_end = tag.end()
        return self.markup_end

    def _on_start_tag(self, name: str, attributes: dict[str, str]) -> None:
        if len(self.stack) > self.max_depth:
            raise self._build_error(f"elements are nested over {self.max_depth} deep. Flatten the markup.")
        start = self._flush_text()
        end = self._consume_tag(start)
        qualified, line = self.qualify_attributes(*attributes.items()), self.parser.CurrentLineNumber
        element = Element(*self.split_name(name), qualified, [], line, start, end, end, end)
        self.stack[-1].children.append(element)
        self.stack.append(element)

    def _on_end_tag(self, _: str) -> None:
        element = self.stack[-1]
        if self.source[element.inner_start - 2] != "/":
            element.inner_end = self._flush_text()
            element.end = self._consume_tag(element.inner_end)
        self.stack.pop()

    def _on_comment_or_pi(self, closing: str) -> None:
        start = self._flush_text()
        end = self.markup_end = self.source.index(closing, start + len(closing) + 1) + len(closing)
        line = self.parser.CurrentLineNumber
        self.stack[-1].children.append(Element(COMMENT_OR_PI, "", "", {}, [], line, start, end, end, end))


def _qualify_attributes(*attributes: tuple[str, str]) -> dict[str, str]:
    names = (_split_name(key) for key, _ in attributes)
    return {prefix + local: value for (local, _, prefix), (_, value) in zip(names, attributes)}


def _split_name(name: str) -> tuple[str, str, str]:
    match name.split("\x01"):
        case [namespace, local, prefix]:
            return local, namespace, prefix + ":"
        case [namespace, local]:
            return local, namespace, ""
    return name, "", ""
