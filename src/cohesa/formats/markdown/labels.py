"""Text inside inline markup: link and image titles, and HTML attributes."""

import re
from collections.abc import Callable, Iterator

from markdown_it.common.utils import unescapeAll

from cohesa.formats.document import Settings, Text
from cohesa.formats.html import parse_html
from cohesa.formats.html.passage import collapse_whitespace
from cohesa.formats.markdown.blocks import Block, Edit
from cohesa.formats.markdown.parser import Environment, parse_inline

_MAY_HAVE_LABEL = re.compile(r"""["']\s*+\)|=""")
_TITLE = re.compile(r"""\]\(\s*+\S.*?\s(["'])((?:\\.|(?!\1)[^\\])++)\1\s*+\)""", re.DOTALL)


def replace_labels(
    block: Block, environment: Environment, settings: Settings, translate: Callable[[str], str]
) -> Iterator[Edit]:
    """Yield the edits to `block.content` that apply `translate` to each label."""
    if not _MAY_HAVE_LABEL.search(block.content):
        return
    for token, start, end in parse_inline(block.content, environment):
        markup = block.content[start:end]
        if token.type == "html_inline" and "=" in markup:
            (segments,), write = parse_html(markup, "", settings)
            target = write([Text(translate(segment.source.text)) for segment in segments]).data.decode()
            if target != markup:
                yield start, end, target
        elif token.nesting < 0 and (title := _TITLE.match(markup)):
            text = collapse_whitespace(unescapeAll(title[2])).strip()
            if text and (target := translate(text)) != text:
                escaped = re.sub(rf"[\\{title[1]}]|&(?=#?\w+;)", r"\\\g<0>", target)
                yield start + title.start(2), start + title.end(2), escaped
