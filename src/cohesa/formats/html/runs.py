"""Finds the runs of inline content between block tags, and pairs their inline tags."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Literal, NamedTuple

from cohesa.errors import CohesaError
from cohesa.formats.html.tokens import SVG_TEXT_ELEMENTS, Mode, Token

MAX_INLINE_DEPTH = 100
BLOCK_ELEMENTS = frozenset(
    """address article aside audio blockquote body canvas caption center col colgroup datalist dd details
    dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header
    hgroup hr html iframe legend li listing main map menu nav noembed noframes noscript object ol optgroup
    option p pre search section select summary table tbody td template textarea tfoot th thead title tr ul
    video xmp epub:case epub:default epub:switch""".split()  # noqa: SIM905
)
CONTROL_ELEMENTS = {"a", "button", "label"}
_NOTE_MARKER = re.compile(r"[¶#*†‡↩\ufe0e]+|\[\d+]")
_SUPERSCRIPT_MARKER = re.compile(r"\W{0,3}(\d*|[a-z])\W{0,3}")


class Inline(NamedTuple):
    """A node over `tokens[start:end]`. An `unpaired` tag has no match in its run, or is misnested."""

    kind: Literal["text", "space", "point", "unpaired", "protected", "pair"]
    start: int
    end: int
    children: tuple["Inline", ...] = ()
    depth: int = 1


def iter_runs(tokens: list[Token], name: str) -> Iterator[list[Inline]]:
    """Yield the nodes of each segment, without markup that precedes, follows or encloses all its text."""
    for has_nodes, nodes in groupby(_iter_nodes(tokens), lambda node: node is not None):
        if has_nodes:
            yield from _trim_markup(_pair_tags(list(filter(None, nodes)), tokens, name), tokens)


def select_svg_text(tokens: list[Token]) -> list[Token]:
    """Return `tokens` with `svg_mode` as their mode, and block boundaries for all outside SVG text."""
    if not any(token.svg_mode for token in tokens):
        return []
    boundary = Token("empty", "", "div")
    selected: list[Token] = []
    is_line: list[bool] = []  # for each open <tspan>, whether it has x or y coordinates
    for token in tokens:
        name = token.name.rpartition(":")[2]
        is_boundary = name in SVG_TEXT_ELEMENTS
        if name == "tspan" and token.kind == "start":
            is_line.append(is_boundary := "x" in token.attributes or "y" in token.attributes)
        elif name == "tspan" and token.kind == "end" and is_line:
            is_boundary = is_line.pop()
        mode = None if is_boundary else token.svg_mode
        selected.append(replace(token, mode=mode) if mode else boundary)
    return selected


def _iter_nodes(tokens: list[Token]) -> Iterator[Inline | None]:
    """Yield the nodes of `tokens`, and None at the end of each run."""

    def get_role(index: int) -> str:
        token = tokens[index]
        if token.name in BLOCK_ELEMENTS and token.mode != Mode.HIDDEN:
            return "break"
        if token.mode != Mode.TRANSLATED:
            return "protected"
        return "break" if token.name == "br" and not _continues_sentence(tokens, index) else "inline"

    for kind, group in groupby(range(len(tokens)), get_role):
        indices = list(group)
        if kind == "inline":
            yield from (Inline(_get_kind(tokens[index]), index, index + 1) for index in indices)
        elif kind == "protected" and _is_balanced(protected := [tokens[index] for index in indices]):
            has_text = get_placeholder_text(protected).strip()
            yield Inline("protected" if has_text else "point", indices[0], indices[-1] + 1)
        else:
            yield None


def get_placeholder_text(tokens: list[Token]) -> str:
    """Return the text that represents protected `tokens` in their sentence."""
    return "".join(
        "x" if token.name == "math" and token.kind == "start" else token.text * (token.mode == Mode.PROTECTED)
        for token in tokens
    )


def _get_kind(token: Token) -> Literal["text", "space", "point", "unpaired"]:
    if token.kind == "text":
        return "text" if token.text.strip() else "space"
    return "unpaired" if token.kind in ("start", "end") else "point"


def _continues_sentence(tokens: list[Token], break_index: int) -> bool:
    """Return True if the text after the <br> starts in lowercase, unlike a line of an address or a list."""
    for index in range(break_index + 1, len(tokens)):
        token = tokens[index]
        if token.name == "br" or token.name in BLOCK_ELEMENTS:
            break
        if text := token.text.strip():
            return text[0].islower() and token.mode == Mode.TRANSLATED
    return False


def _is_balanced(tokens: list[Token]) -> bool:
    """Return True if the tags in `tokens` are balanced, so that moving them encloses no other text."""
    outer_name, depth = "", 0
    for token in tokens:
        if token.kind in ("start", "end") and (not depth or token.name == outer_name):
            outer_name, depth = token.name, depth + (1 if token.kind == "start" else -1)
            if depth < 0:
                return False
    return not depth


def _pair_tags(nodes: list[Inline], tokens: list[Token], name: str) -> list[Inline]:
    """No pair contains an unpaired tag, so unpaired tags can stay in source order when pairs move."""
    result: list[Inline] = []
    open_indices: list[int] = []
    for node in nodes:
        token, is_tag = tokens[node.start], node.kind == "unpaired"
        if is_tag and token.kind == "start":
            open_indices.append(len(result))
        elif is_tag and open_indices and tokens[result[open_indices[-1]].start].name == token.name:
            first, *children = result[open_indices[-1] :]
            del result[open_indices.pop() :]
            node = _create_pair(first.start, node.end, children, tokens)
            if node.depth > MAX_INLINE_DEPTH:
                cause = f"inline tags are nested over {MAX_INLINE_DEPTH} deep"
                raise CohesaError(f"{name}, line {token.line}: {cause}. Flatten the markup.")
        elif is_tag:
            open_indices.clear()
        result.append(node)
    return result


def _create_pair(start: int, end: int, children: list[Inline], tokens: list[Token]) -> Inline:
    if all(child.kind == "point" for child in children) or _is_note_reference(tokens[start:end]):
        return Inline("point", start, end)
    depth = 1 + max(child.depth * (child.kind not in ("text", "space")) for child in children)
    return Inline("pair", start, end, tuple(children), depth)


def _is_note_reference(tokens: list[Token]) -> bool:
    """Return True for a footnote or heading link, whose text would prevent sentence splitting."""
    names = {token.name for token in tokens}
    if "a" not in names or any(token.mode == Mode.PROTECTED for token in tokens):
        return False
    roles = (token.get_keyword("epub:type") + token.get_keyword("role") for token in tokens)
    is_superscript = "sup" in names or any("noteref" in role for role in roles)
    text = "".join(token.text for token in tokens).strip()
    return bool((_SUPERSCRIPT_MARKER if is_superscript else _NOTE_MARKER).fullmatch(text))


def _trim_markup(run: list[Inline], tokens: list[Token]) -> Iterator[list[Inline]]:
    text_indices = [index for index, node in enumerate(run) if _contains_kind(node, "text", "protected")]
    run = run[text_indices[0] : text_indices[-1] + 1] if text_indices else []
    if (len(run) == 1 and run[0].kind == "pair") or _is_menu(run, tokens):
        for node in run:
            yield from _trim_markup(list(node.children), tokens)
    elif any(_contains_kind(node, "text") for node in run):
        yield run


def _contains_kind(node: Inline, *kinds: str) -> bool:
    return node.kind in kinds or any(_contains_kind(child, *kinds) for child in node.children)


def _is_menu(run: list[Inline], tokens: list[Token]) -> bool:
    """Return True for adjacent links or buttons with no word between them, which are separate segments."""
    control_count = 0
    for node in run:
        token = tokens[node.start]
        if node.kind == "pair" and token.name in CONTROL_ELEMENTS:
            control_count += 1
        elif node.kind in ("pair", "protected") or token.text.strip().strip("|·•/»«›‹<>-–—"):
            return False
    return control_count > 1
