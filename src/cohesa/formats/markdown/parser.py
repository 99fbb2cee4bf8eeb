"""markdown-it-py with GitHub's extensions and source offsets for inline tokens."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from cohesa.formats.markdown.extensions import add_extensions

Environment = dict[str, Any]  # link reference and footnote definitions
Rule = Callable[[StateInline, bool], bool]

MAX_NESTING_DEPTH = 100
_URL_TAIL = r"(?:[^\s<>()\[\]`]|\([^\s<>()]*\))+(?<![.,:;!?*_~'\"\\])"
URL_PATTERN = rf"\b(?:(?:https?|ftp)://|www\.){_URL_TAIL}"
_AFTER_SCHEME = re.compile(rf"(?:(?<=http)|(?<=https)|(?<=ftp))://{_URL_TAIL}")


def _parse_url(state: StateInline, silent: bool) -> bool:
    """Consume a bare URL, so that its underscores are not parsed as emphasis."""
    match = None if silent else _AFTER_SCHEME.match(state.src, state.pos, state.posMax)
    if match:
        state.append_pending(match[0])
        state.pos = match.end()
    return bool(match)


def _record_end_offset(rule: Rule) -> Rule:
    def wrapped_rule(state: StateInline, silent: bool) -> bool:
        matched = rule(state, silent)
        if matched and not silent and state.tokens and not state.pending:
            state.tokens[-1].meta["end"] = state.pos
        return matched

    return wrapped_rule


def _create_parser() -> MarkdownIt:
    # A list takes two levels. markdown-it silently drops content nested deeper than `maxNesting`.
    options = {"strikethrough_single_tilde": True, "inline_definitions": True}
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING_DEPTH + 3, **options})
    parser.enable(["table", "strikethrough"])
    parser.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    parser.use(
        dollarmath_plugin, allow_space=False, allow_digits=False, allow_blank_lines=False, double_inline=True
    )
    parser.use(add_extensions)
    parser.add_render_rule("footnote_ref", lambda _, tokens, index, *args: f"<{tokens[index].meta['label']}>")
    parser.validateLink = lambda url: True  # type: ignore[method-assign]  # The HTML is never displayed.
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    ruler = parser.inline.ruler
    ruler.push("url", _parse_url)
    for name, rule in zip(ruler.get_active_rules(), ruler.getRules("")):
        if name not in ("text", "emphasis", "strikethrough", "url"):
            ruler.at(name, _record_end_offset(rule))
    return parser


_PARSER = _create_parser()


def parse_blocks(text: str, environment: Environment) -> list[Token]:
    return _PARSER.block.parse(text, _PARSER, environment, []) or []


def parse_inline(content: str, environment: Environment) -> Iterator[tuple[Token, int, int]]:
    """Yield (token, start, end). An image yields open and close tokens, like a link."""
    return _add_offsets(_PARSER.inline.parse(content, _PARSER, environment, []), 0)


def _add_offsets(tokens: Sequence[Token], offset: int) -> Iterator[tuple[Token, int, int]]:
    start = offset
    for token in tokens:
        if token.type == "text":
            end = start + len(token.content)
        elif "end" in token.meta:
            end = offset + token.meta["end"]
        else:
            end = start + (1 if token.type == "link_open" else len(token.markup))
        if token.type == "image":
            yield Token("image_open", "img", 1), start, start + 2
            yield from _add_offsets(token.children or (), start + 2)
            yield Token("image_close", "img", -1), start + 2 + len(token.content), end
        elif end > start:
            yield token, start, end
        start = end


def render_normalized(content: str, environment: Environment) -> list[str]:
    """Return the words of the rendered HTML, which are equal for equivalent Markdown."""
    # Backslashes that the serializer puts before brackets are escapes, never LaTeX delimiters.
    tokens = _PARSER.inline.parse(content, _PARSER, environment | {"no_latex": True}, [])
    for token in tokens:
        if token.type == "text_special":
            token.type = "text"
        elif token.type == "image":
            token.attrs["data-text"] = " ".join(render_normalized(token.content, environment))
            token.children = None
    html: str = _PARSER.renderer.render(tokens, _PARSER.options, environment)
    return html.replace("<s>", "<del>").replace("</s>", "</del>").split()
