"""Parser rules for the syntax of MkDocs, MyST, Pandoc, Obsidian and template languages."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, fence
from markdown_it.rules_inline import StateInline

from cohesa.formats.markdown.directives import FENCED_ADMONITION, INDENTED_ADMONITION
from cohesa.text.placeholders import CITATION, WIKI_LINK

BODY_INDENT = 4
ATTRIBUTES = r"\{(?::| *+[#.]\w| *+[\w-]++=)[^{}\n]{0,500}+\}"
_ATTRIBUTES = re.compile(ATTRIBUTES)
_VERBATIM = re.compile(
    rf"{WIKI_LINK}|{CITATION}|{ATTRIBUTES}|\{{\{{[^{{}}]*+\}}\}}|\{{%[^{{}}]*%\}}|%%[^%\n]++%%"
)
_LATEX = re.compile(r"\\\((?P<inline>(?:[^\\]|\\[^()])++)\\\)|\\\[(?P<display>(?:[^\\]|\\[^\[\]])++)\\\]")
_FORMULA = re.compile(r"\\[a-zA-Z]|[=^]|(?<!\\)[_+<*]")
# Links that CommonMark rejects: a target with spaces or a template, or a label that another file defines.
_TARGET = r"\((?=[^()\n]*?(?:[{/#]|\.\w))(?:[^()\n]|\([^()\n]*+\))++\)|\[[^\[\]\n]*+\]"
_ENCLOSED = re.compile(
    rf"(?<![\w\]])!?\[(?P<text>[^\[\]]++)\](?:{_TARGET}|{ATTRIBUTES})"
    r"|(?<![\w=])==(?P<highlight>[^\s=][^=\n]*+)(?<!\s)==(?!=)"
)


def add_extensions(parser: MarkdownIt) -> None:
    alt_rules = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.before("table", "indented_admonition", _parse_indented_admonition, {"alt": alt_rules})
    parser.block.ruler.before("fence", "fenced_admonition", _parse_fenced_admonition)
    parser.inline.ruler.before("escape", "latex", _parse_latex)
    parser.inline.ruler.push("attributes", _parse_attributes)
    parser.inline.ruler.push("verbatim", _parse_verbatim)
    parser.inline.ruler.push("enclosed", _parse_enclosed)


def _get_line(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _push_header(state: StateBlock, line: int) -> None:
    token = state.push("directive", "", 0)
    token.content, token.map = _get_line(state, line), [line, line + 1]


def _parse_body(state: StateBlock, start_line: int, end_line: int, indent: int) -> None:
    saved_state = state.blkIndent, state.lineMax
    state.push("admonition_open", "div", 1).map = [start_line, end_line]
    state.blkIndent, state.lineMax, state.line = indent, end_line, start_line
    state.md.block.tokenize(state, start_line, end_line)
    state.blkIndent, state.lineMax = saved_state
    state.push("admonition_close", "div", -1)


def _parse_indented_admonition(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """CommonMark would read the body as a code block."""
    if state.is_code_block(start_line) or not INDENTED_ADMONITION.match(_get_line(state, start_line)):
        return False
    if not silent:
        _push_header(state, start_line)
        _parse_body(state, start_line + 1, end_line, state.sCount[start_line] + BODY_INDENT)
    return True


def _parse_fenced_admonition(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    is_admonition = FENCED_ADMONITION.match(_get_line(state, start_line))
    if not is_admonition or not fence(state, start_line, end_line, False):
        return False
    marker, next_line = state.tokens.pop().markup, state.line
    is_closed = next_line > start_line + 1 and _get_line(state, next_line - 1).startswith(marker)
    _push_header(state, start_line)
    _parse_body(state, start_line + 1, next_line - is_closed, state.blkIndent)
    state.line = next_line
    return True


def _push_verbatim(state: StateInline, match: re.Match[str], token_type: str = "code_inline") -> bool:
    state.push(token_type, "code", 0).content = match[0]
    state.pos = match.end()
    return True


# A rule that consumed brackets in silent mode would end the link that is being scanned around it.


def _parse_latex(state: StateInline, silent: bool) -> bool:
    """Parse `\\(…\\)` and `\\[…\\]` as MathJax math if they enclose a formula, not just words."""
    match = None if silent or state.env.get("no_latex") else _LATEX.match(state.src, state.pos, state.posMax)
    if not match or not _FORMULA.search(match["inline"] or match["display"]):
        return False
    return _push_verbatim(state, match, "math_inline_double" if match["display"] else "code_inline")


def _parse_verbatim(state: StateInline, silent: bool) -> bool:
    match = None if silent else _VERBATIM.match(state.src, state.pos, state.posMax)
    return bool(match and _push_verbatim(state, match))


def _parse_attributes(state: StateInline, silent: bool) -> bool:
    """An attribute list becomes part of the link, image or code span that it follows."""
    if silent or state.pending or not state.tokens or state.src[state.pos - 1] not in ")`":
        return False
    is_element = state.tokens[-1].type in ("link_close", "image", "code_inline")
    if not is_element or not (match := _ATTRIBUTES.match(state.src, state.pos, state.posMax)):
        return False
    state.pos = match.end()
    return True


def _parse_enclosed(state: StateInline, silent: bool) -> bool:
    """Parse highlights and nonstandard links as links, so that their text is translated."""
    if silent or not (match := _ENCLOSED.match(state.src, state.pos, state.posMax)):
        return False
    saved_pos_max = state.posMax
    state.pos, state.posMax = match.span("text" if match["text"] else "highlight")
    state.push("link_open", "a", 1).meta["end"] = state.pos
    state.md.inline.tokenize(state)
    state.push("link_close", "a", -1)
    state.pos, state.posMax = match.end(), saved_pos_max
    return True
