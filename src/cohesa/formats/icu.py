"""Parser and renderer for the plural, select and selectordinal arguments of ICU MessageFormat."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

MAX_DEPTH = 20
MAX_BRANCHES = 36  # per sentence, after hoisting
_CHOICE = re.compile(
    r"\{\s*+(?P<argument>[\w.]++)\s*+,\s*+(?P<type>plural|selectordinal|select)\s*+,"
    r"(?P<offset>\s*+offset\s*+:\s*+\d++)?"
)
ARGUMENT = r"\{\{[^{}]*+\}\}|\{[^{}]*+\}"
_CODE = re.compile(r"`[^`\n]{1,200}`")
_CODE_OR_CHOICE = re.compile(f"{_CODE.pattern}|{_CHOICE.pattern}")
_SELECTOR = re.compile(r"\s*+(?P<key>=?[\w.-]++)\s*+\{")
_END = re.compile(r"\s*+\}")
_SENTENCE_END = re.compile(r"[.!?…。:=]\W?$")

Header = re.Match[str]  # a match of _CHOICE


class Branch(NamedTuple):
    opening: str  # such as " one {"
    key: str
    nodes: "Sequence[Node]"


class Choice(NamedTuple):
    header: Header
    branches: list[Branch]
    closing: str


class CountPlaceholder(NamedTuple):
    """`#`, the number of a plural argument."""

    header: Header


Node = str | Choice | CountPlaceholder


class Fragment(NamedTuple):
    text: str
    is_syntax: bool
    in_plural: bool = False


class IcuSyntaxError(ValueError):
    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(f"the ICU message is not translated, because {cause}")
        self.offset = offset


def get_literal_pattern(in_plural: bool) -> str:
    """Match a quoted literal. An apostrophe starts one only before a character that needs quoting."""
    return rf"'[{{}}{'#' * in_plural}](?:[^']|'')*+'"


_TOKENS = {
    in_plural: re.compile(rf"''|{get_literal_pattern(in_plural)}|{ARGUMENT}|\s++|[^\s{{}}#'`]++|[^{{}}]")
    for in_plural in (False, True)
}


def _find_headers(text: str) -> Iterator[Header]:
    return (header for header in _CODE_OR_CHOICE.finditer(text) if header["type"])


def find_choice(text: str) -> Header | None:
    """Return the header of the first choice in `text` outside backticks."""
    return next(_find_headers(text), None) if "{" in text else None


def find_choice_ranges(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each well-formed top-level choice."""
    end = 0
    for header in _find_headers(text) if "{" in text else ():
        if header.start() >= end:
            try:
                _, end = _parse_choice(header)
            except IcuSyntaxError as error:
                end = error.offset
            else:
                yield header.start(), end


def _parse_choice(header: Header, plural: Header | None = None, depth: int = 0) -> tuple[Choice, int]:
    """Return the choice at `header` and its end offset. `plural` is the enclosing plural's header."""
    if depth == MAX_DEPTH:
        raise IcuSyntaxError(f"its arguments nest more than {MAX_DEPTH} deep", header.start())
    text, offset, branches = header.string, header.end(), []
    plural = plural if header["type"] == "select" else header
    while selector := _SELECTOR.match(text, offset):
        nodes, offset = _parse_nodes(text, selector.end(), plural, depth + 1)
        if not text.startswith("}", offset):
            raise IcuSyntaxError(f"the branch {selector['key']!r} has unbalanced braces", offset)
        branches.append(Branch(selector[0], selector["key"], nodes))
        offset += 1
    if not branches or not (closing := _END.match(text, offset)):
        cause = f"the argument {header['argument']!r} lacks a branch or its closing brace"
        raise IcuSyntaxError(cause, offset)
    return Choice(header, branches, closing[0]), closing.end()


def _parse_nodes(text: str, offset: int, plural: Header | None, depth: int) -> tuple[list[Node], int]:
    """Parse from `offset` to the first unbalanced brace or the end of `text`."""
    nodes: list[Node] = []
    while True:
        if header := _CHOICE.match(text, offset):
            choice, offset = _parse_choice(header, plural, depth)
            nodes.append(choice)
        elif token := (not depth and _CODE.match(text, offset)) or _TOKENS[bool(plural)].match(text, offset):
            nodes.append(CountPlaceholder(plural) if plural and token[0] == "#" else token[0])
            offset = token.end()
        else:
            return nodes, offset


def parse_message(text: str) -> list[Node]:
    nodes, offset = _parse_nodes(text, 0, None, 0)
    while offset < len(text):  # Outside every argument, a stray brace is text.
        trailing_nodes, end = _parse_nodes(text, offset + 1, None, 0)
        nodes += [text[offset], *trailing_nodes]
        offset = end
    return nodes


def hoist_choices(nodes: Sequence[Node]) -> list[Node]:
    """Move the rest of each sentence into the branches of its choices, making them whole sentences.

    "file{n, plural, one {} other {s}}" becomes "{n, plural, one {file} other {files}}".
    """
    return [node for sentence in _split_sentences(nodes) for node in _hoist_sentence(sentence)]


def _split_sentences(nodes: Sequence[Node]) -> Iterator[Sequence[Node]]:
    """Yield the sentences and, as separate items, the whitespace between them."""
    start = 0
    for index, node in enumerate(nodes):
        if isinstance(node, str) and node.isspace():
            next_node = nodes[index + 1] if index + 1 < len(nodes) else ""
            is_continuation = isinstance(next_node, str) and next_node[:1].islower()
            if "\n" in node or not index or (_ends_sentence(nodes[index - 1]) and not is_continuation):
                yield from (nodes[start:index], [node])
                start = index + 1
    yield nodes[start:]


def _ends_sentence(node: Node) -> bool:
    if isinstance(node, Choice):
        last_nodes = [branch.nodes[-1] for branch in node.branches if branch.nodes]
        return bool(last_nodes) and all(map(_ends_sentence, last_nodes))
    return isinstance(node, str) and bool(_SENTENCE_END.search(node[-2:]))


def _count_branches(nodes: Sequence[Node]) -> int:
    choices = (node.branches for node in nodes if isinstance(node, Choice))
    # A choice with one branch counts as two, which bounds the nesting depth too.
    return math.prod(max(2, sum(_count_branches(branch.nodes) for branch in choice)) for choice in choices)


def _hoist_sentence(nodes: Sequence[Node]) -> Sequence[Node]:
    choices = [(index, node) for index, node in enumerate(nodes) if isinstance(node, Choice)]
    # With an offset, `#` has no equivalent that is valid inside another argument.
    counts = [node for node in nodes if isinstance(node, CountPlaceholder)]
    has_offset = any(count.header["offset"] for count in counts)
    has_words = any(isinstance(node, str) and any(map(str.isalnum, node)) for node in nodes)
    has_text = len(choices) > 1 or counts or has_words
    if not choices or not has_text or has_offset or _count_branches(nodes) > MAX_BRANCHES:
        return [_wrap_branches([], node, []) if isinstance(node, Choice) else node for node in nodes]
    index, choice = choices[0]
    return [_wrap_branches(nodes[:index], choice, nodes[index + 1 :])]


def _wrap_branches(prefix: Sequence[Node], choice: Choice, suffix: Sequence[Node]) -> Choice:
    branches = [
        branch._replace(nodes=hoist_choices([*prefix, *branch.nodes, *suffix])) for branch in choice.branches
    ]
    return choice._replace(branches=branches)


def render_fragments(
    nodes: Sequence[Node], singular_counts: frozenset[int], header: Header | None = None
) -> Iterator[Fragment]:
    """`singular_counts` is the target's CLDR category `one`; `header` is that of the enclosing choice."""
    in_plural = header is not None and header["type"] != "select"
    text = ""
    for node, next_node in pairwise([*nodes, "}"]):
        if isinstance(node, Choice):
            yield from (Fragment(text, False, in_plural), Fragment(node.header[0], True))
            for branch in _adapt_branches(node, singular_counts):
                yield Fragment(branch.opening, True)
                yield from render_fragments(branch.nodes, singular_counts, node.header)
                yield Fragment("}", True)
            yield Fragment(node.closing, True)
            text = ""
        elif isinstance(node, CountPlaceholder):
            is_in_scope = node.header is header or node.header["offset"]
            text += "#" if is_in_scope else f"{{{node.header['argument']}, number}}"
        elif node == "'" and not (isinstance(next_node, str) and next_node[0] not in "{}#'"):
            text += "''"  # After hoisting, a single apostrophe would start a quoted literal.
        else:
            token = "'#'" if node == "#" and in_plural else node
            # Adjacent quoted literals would parse as one that contains an apostrophe.
            is_adjacent = token[:2] in ("'{", "'}", "'#") and text[-2:] in ("{'", "}'", "#'")
            text = text[:-1] + token[1:] if is_adjacent else text + token
    yield Fragment(text, False, in_plural)


def _adapt_branches(choice: Choice, singular_counts: frozenset[int]) -> list[Branch]:
    """Move a branch such as "One file" to `=1` if the category `one` also covers 0 or 21."""
    branches = {branch.key: branch for branch in choice.branches}
    one, other = branches.get("one"), branches.get("other")
    if (
        choice.header["type"] != "plural"
        or choice.header["offset"]
        or not (one and other)
        or "=1" in branches
        or all(count == 1 or f"={count}" in branches for count in singular_counts)
        or _contains_count(one.nodes, choice.header)
        or not _contains_count(other.nodes, choice.header)
    ):
        return choice.branches
    exact = Branch(one.opening.replace("one", "=1"), "=1", one.nodes)
    replacements = [exact, one._replace(nodes=other.nodes)]
    return [item for branch in choice.branches for item in (replacements if branch is one else [branch])]


def _contains_count(nodes: Sequence[Node], header: Header) -> bool:
    return any(
        any(_contains_count(branch.nodes, header) for branch in node.branches)
        if isinstance(node, Choice)
        else node.header is header
        if isinstance(node, CountPlaceholder)
        else re.match(rf"\{{+\s*{re.escape(header['argument'])}\s*[,}}]", node)
        for node in nodes
    )
