"""Translates the user-visible fields of YAML or TOML front matter."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import tomlkit
import yaml

from cohesa.formats.document import OutputFile, ParsedFile, Segment, Text, splice
from cohesa.formats.plain import parse_plain

# Lowercase, without "-" and "_". Matched at any depth, as in `seo: {title: ...}`.
DISPLAYED_KEYS = {"abstract", "alt", "caption", "description", "excerpt", "subtitle", "summary", "tagline"}
DISPLAYED_KEYS |= {"title", "linktitle", "navtitle", "shorttitle", "sidebarlabel", "sidebartitle"}
SYNTAX_ERRORS = (yaml.YAMLError, tomlkit.exceptions.TOMLKitError, RecursionError)

Translate = Callable[[str], str]
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)*")  # the anchor and the tag before a YAML scalar


def parse_front_matter(source: str, is_toml: bool) -> ParsedFile:
    """`source` is the text between the delimiters. If invalid, it is left unchanged, with a warning."""
    replace_values = partial(_replace_toml if is_toml else _replace_yaml, source)
    values: dict[str, str] = {}
    try:
        replace_values(lambda value: values.setdefault(value, value))
    except SYNTAX_ERRORS:
        syntax = "TOML" if is_toml else "YAML"
        warning = f"line 1: the front matter is not valid {syntax}, so it is not translated."
        return ParsedFile([[]], lambda _: OutputFile(source.encode(), [warning]))
    fields = {value: parse_plain(value) for value in values}

    def write(translations: Sequence[Text]) -> OutputFile:
        remaining = iter(translations)
        new_values = {
            value: field.write(list(islice(remaining, len(field.documents[0])))).data.decode()
            for value, field in fields.items()
        }
        return OutputFile(replace_values(new_values.__getitem__).encode())

    segments = (segment for field in fields.values() for segment in field.documents[0])
    return ParsedFile([[Segment(segment.source, "line 1") for segment in segments]], write)


def _is_displayed(key: object) -> bool:
    return re.sub("[-_]", "", str(key)).lower() in DISPLAYED_KEYS


def _replace_toml(source: str, translate: Translate) -> str:
    def visit_node(container: Any) -> None:
        for key, value in list(container.items() if isinstance(container, dict) else enumerate(container)):
            if isinstance(value, dict | list):
                visit_node(value)
            elif isinstance(value, str) and _is_displayed(key) and (target := translate(str(value))) != value:
                container[key] = target

    document = tomlkit.parse(source)
    visit_node(document)
    return document.as_string()


def _replace_yaml(source: str, translate: Translate) -> str:
    edits = []
    for node in dict.fromkeys(_find_displayed_scalars(yaml.compose(source, yaml.SafeLoader), set())):
        if (target := translate(node.value)) != node.value:
            start = node.start_mark.index
            original = source[start : node.end_mark.index].rstrip()
            properties = _PROPERTIES.match(original)
            assert properties  # The pattern matches the empty string.
            scalar = _format_scalar(target, node.style)
            edits.append((start + properties.end(), start + len(original), scalar))
    return splice(source, sorted(edits))


def _find_displayed_scalars(node: yaml.Node | None, visited: set[yaml.Node]) -> Iterator[yaml.ScalarNode]:
    if not isinstance(node, yaml.CollectionNode) or node in visited:  # An alias repeats a node.
        return
    visited.add(node)
    pairs = node.value if isinstance(node, yaml.MappingNode) else ((None, item) for item in node.value)
    for key, value in pairs:
        if not isinstance(value, yaml.ScalarNode):
            yield from _find_displayed_scalars(value, visited)
        elif isinstance(key, yaml.ScalarNode) and _is_displayed(key.value) and value.tag.endswith(":str"):
            yield value


def _format_scalar(text: str, style: str | None) -> str:
    """Return `text` on one line, in `style` if that can express it. A block scalar gets double quotes."""
    style = '"' if style in ("|", ">") or not text.isprintable() else style
    # Dumped in a flow sequence, so that the scalar is valid in any context.
    dumped = yaml.safe_dump(
        [text], default_style=style, default_flow_style=True, allow_unicode=True, width=math.inf
    )
    return dumped.strip()[1:-1]
