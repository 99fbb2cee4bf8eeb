"""A lossless HTML and XHTML tokenizer: the `source` fields of the tokens concatenate to the input.

turbohtml's tokenizer cannot replace it: that one normalizes newlines and has no XML mode.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from html.entities import html5
from typing import Literal, NamedTuple

from turbohtml import unescape

from cohesa.errors import CohesaError

MAX_TAGS = 2_000_000
VOID_ELEMENTS = {"area", "base", "basefont", "br", "col", "embed", "frame", "hr", "img", "input", "link"}
VOID_ELEMENTS |= {"meta", "param", "source", "track", "wbr"}
RAW_TEXT_ELEMENTS = {"iframe", "noembed", "noframes", "script", "style", "textarea", "title", "xmp"}
FOREIGN_ELEMENTS = {"math", "svg"}
SVG_TEXT_ELEMENTS = {"desc", "foreignobject", "text", "title"}
PROLOG = re.compile(r"\ufeff?\s*+<\?xml\s[^>]*+>")

# Once a pattern starts to match it cannot fail (it may run to the end of input), so time is linear.
_KEY, _VALUE = r"[^\s/>][^\s/>=]*+", r""""[^"]*+"?|'[^']*+'?|[^\s>]*+"""
_TAG_BODY = rf"(?:\s++|/(?!>)|{_KEY}(?:\s*+=\s*+(?:{_VALUE}))?)*+"
_TAG = rf"<(?P<end>/?)(?P<name>[a-z][^\s/>]*+){_TAG_BODY}(?P<close>/?>)?"
_OTHER = r"<!--(?:-?>|.*?(?:--!?>|\Z))|<[!?/][^>]*+>?"
_XML = r"<!\[CDATA\[(?P<data>.*?)(?:]]>|\Z)|<\?.*?(?:\?>|\Z)|<!DOCTYPE[^>\[]*+\[.*?(?:]\s*+>|\Z)"
_FLAGS = re.ASCII | re.DOTALL | re.IGNORECASE
_MARKUP = {False: re.compile(f"{_TAG}|{_OTHER}", _FLAGS), True: re.compile(f"{_TAG}|{_XML}|{_OTHER}", _FLAGS)}
_ATTRIBUTES = re.compile(rf"({_KEY})(?:\s*+=\s*+({_VALUE}))?", _FLAGS)
_RAW_END = {name: re.compile(rf"</{name}[\s/>]", _FLAGS) for name in RAW_TEXT_ELEMENTS}
_SPACE = r"\s|&(?:nbsp|ensp|emsp|thinsp|#0*+(?:9|10|13|32|160)|#[xX]0*+(?:[9aAdD]|20|[aA]0));"
_STRIPPED_TEXT = re.compile(rf"(?:{_SPACE})*+((?:(?:{_SPACE})*+(?:[^\s&]++|&))*+)")
_ENTITY = re.compile(r"(&[^\W\d][\w.-]*+;)")
_QUERY_AMPERSAND = re.compile(r"&(?=\w++=)")  # In an attribute, &copy=1 is a query parameter.


class Mode(Enum):
    TRANSLATED = 1
    PROTECTED = 2  # part of the sentence but not translated, like <code>
    HIDDEN = 3  # not part of any sentence, like <script> or <svg>


class Attribute(NamedTuple):
    value: str
    start: int  # of the value with its quotation marks, within the tag
    end: int


@dataclass(slots=True, eq=False)
class Token:
    kind: Literal["text", "start", "end", "empty", "other", "unfinished"]
    source: str
    name: str = ""  # of a tag, in lower case
    text: str = ""  # with its references resolved
    attributes: dict[str, Attribute] = field(default_factory=dict)
    line: int = 0
    mode: Mode = Mode.TRANSLATED  # for a tag, that of its content
    svg_mode: Mode | None = None  # within a text element of an SVG, whose `mode` is HIDDEN
    has_labels: bool = True  # whether attributes such as alt are translated

    def get_keyword(self, attribute: str) -> str:
        """Return the stripped, lowercase value of `attribute`, or "" if it is absent."""
        return self.attributes[attribute].value.strip().lower() if attribute in self.attributes else ""


def tokenize(source: str, name: str, is_xml: bool) -> list[Token]:
    if source.count("<") > MAX_TAGS:
        raise CohesaError(f"{name} has more than {MAX_TAGS:,} tags. Split it into parts.")
    tokens, line = list(iter_tokens(source, is_xml)), 1
    for token in tokens:
        token.line = line
        line += token.source.count("\n")
    return tokens


def iter_tokens(source: str, is_xml: bool) -> Iterator[Token]:
    prolog = PROLOG.match(source)
    offset = prolog.end() if prolog else int(source.startswith("\ufeff"))
    yield Token("other", source[:offset], "?xml" if prolog else "")
    end_patterns = dict(_RAW_END)
    while match := _MARKUP[is_xml].search(source, offset):
        yield from _tokenize_text(source[offset : match.start()], is_xml)
        yield (token := _parse_markup(match, is_xml))
        offset = match.end()
        if token.kind == "start" and token.name in (("script", "style") if is_xml else RAW_TEXT_ELEMENTS):
            if token.name in end_patterns and (end := end_patterns[token.name].search(source, offset)):
                text = source[offset : end.start()]
                yield from _tokenize_text(text, False) if token.name == "title" else [Token("other", text)]
                offset = end.start()
            elif token.name == "title":
                token.kind = "other"  # An unclosed <title> would consume the rest of the page.
                end_patterns.pop("title", None)  # Repeating the failed search would take quadratic time.
            else:
                yield Token("unfinished", source[offset:])
                return
    yield from _tokenize_text(source[offset:], is_xml)


def _parse_markup(match: re.Match[str], is_xml: bool) -> Token:
    source = match[0]
    if is_xml and match["data"]:
        return Token("text", source, text=match["data"])
    if not match["close"]:
        terminators = ("-->", "--!>") if source.startswith("<!--") else ">"
        return Token("other" if source.endswith(terminators) and not match["name"] else "unfinished", source)
    name = match["name"].lower().replace("<", "")
    if (local_name := name.rpartition(":")[2]) in FOREIGN_ELEMENTS:
        name = local_name
    if match["end"]:
        return Token("end", source, name)
    is_self_closing = match["close"] == "/>" and (is_xml or name in FOREIGN_ELEMENTS or name == "title")
    attributes: dict[str, Attribute] = {}
    for attribute in _ATTRIBUTES.finditer(source, 1 + len(match["name"]), len(source) - len(match["close"])):
        value = attribute[2] or ""
        value = _QUERY_AMPERSAND.sub("&amp;", value[1:-1] if value.startswith(("'", '"')) else value)
        attributes.setdefault(attribute[1].lower(), Attribute(unescape(value), *attribute.span(2)))
    is_empty = is_self_closing or (name in VOID_ELEMENTS and not is_xml)
    return Token("empty" if is_empty else "start", source, name, attributes=attributes)


def _tokenize_text(source: str, is_xml: bool) -> Iterator[Token]:
    """Leading and trailing whitespace are separate tokens, so that their source is preserved."""
    start = 0
    for entity in _ENTITY.finditer(source) if is_xml else ():
        if entity[0][1:] not in html5:  # A custom entity: its definition is never loaded.
            yield from _tokenize_text(source[start : entity.start()], is_xml=False)
            yield Token("text", entity[0], text=entity[0][1:-1], mode=Mode.PROTECTED)
            start = entity.end()
    match = _STRIPPED_TEXT.match(source, start)
    assert match  # The pattern matches the empty string.
    for part in (source[start : match.start(1)], match[1], source[match.end(1) :]):
        if part:
            yield Token("text", part, text=unescape(part))
