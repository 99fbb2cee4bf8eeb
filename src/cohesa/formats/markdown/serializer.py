"""Serializes translations as Markdown, with the minimum of escaping."""

import re
import unicodedata
from typing import NamedTuple

from cohesa.formats.document import Text, iter_events, splice
from cohesa.formats.markdown.blocks import Block
from cohesa.formats.markdown.inline import WHITESPACE, Node, Run
from cohesa.formats.markdown.layout import NO_BREAK_SPACE, layout_text
from cohesa.formats.markdown.parser import URL_PATTERN, Environment, render_normalized

_EMPHASIS = ("em", "strong", "del")
# Sentinels around protected markup. `_NEEDS_SPACE` matches those where it would merge with adjacent text.
_BOUNDARY, _URL_END = "\ud801", "\ud802"
_NEEDS_SPACE = re.compile(
    rf"(?<=`){_BOUNDARY}+(?=`)|(?<=\$){_BOUNDARY}+(?=[\d$])|(?<=\d){_BOUNDARY}(?=\$)"
    rf"|(?<=[^\s(\[>*_~]){_BOUNDARY}(?=www\.)|(?<=[a-zA-Z0-9]){_BOUNDARY}(?=https?:|ftp:)"
    rf"|{_URL_END}(?![.,:;!?)*_~'\"]*(?:\s|$|<|\][(\[]))"
)
# Fallbacks: HTML tags for emphasis, explicit link labels, and a backslash before each special character.
_HTML_TAGS, _LINK_LABELS = "tags", "labels"
_SPECIAL_CHAR = re.compile(r"[`\[\]$*~]|<(?!\s)|&(?=#?\w*(?:;|$))|(?<![^\W_])_|_(?![^\W_])|^\(|!$")


class Chunk(NamedTuple):
    kind: str  # "text", "open", "close" or "leaf"
    text: str
    node: Node | None = None

    @property
    def node_kind(self) -> str:
        return self.node.kind if self.node else "text"


def write_block(block: Block, translations: list[tuple[Run, Text]], environment: Environment) -> list[str]:
    """Return the Markdown for each run, using only the fallbacks that affect its rendering."""
    run_chunks = [_create_chunks(run, translation) for run, translation in translations]

    def serialize_runs(fallbacks: set[str]) -> list[str]:
        return [
            layout_text(block, run, _serialize_chunks(chunks, fallbacks, run.escaped_chars))
            for (run, _), chunks in zip(translations, run_chunks)
        ]

    def render_runs(texts: list[str]) -> list[str]:
        ranges = ((run.start, run.end, text) for (run, _), text in zip(translations, texts))
        return render_normalized(splice(block.content, ranges), environment)

    texts = (chunk.text for chunks in run_chunks for chunk in chunks if chunk.kind == "text")
    chars = sorted({char for text in texts for char in _SPECIAL_CHAR.findall(text)})
    required = {_HTML_TAGS, _LINK_LABELS, *chars}
    minimal, fully_escaped = serialize_runs(set()), serialize_runs(required)
    if minimal == fully_escaped or render_runs(minimal) == (expected := render_runs(fully_escaped)):
        return minimal
    for fallback in (_HTML_TAGS, _LINK_LABELS, *reversed(chars)):
        if render_runs(serialize_runs(required - {fallback})) == expected:
            required.remove(fallback)
    return serialize_runs(required)


def _create_chunks(run: Run, translation: Text) -> list[Chunk]:
    """Flatten `translation`. Drop empty emphasis, and move boundary spaces out of emphasis."""
    chunks: list[Chunk] = []
    for event in iter_events(translation):
        last = chunks[-1] if chunks else Chunk("", "")
        if event.kind == "text":
            if not (last.kind == "open" and last.node_kind == "protected"):
                _add_text(chunks, WHITESPACE.sub(" ", event.text))
            continue
        node = run.span_nodes[event.span_index]
        if event.kind == "open":
            chunks.append(Chunk("open", node.opening, node))
        elif node.kind in _EMPHASIS and last.node is node:
            chunks.pop()
        elif node.kind in _EMPHASIS and last.kind == "text" and (words := last.text.rstrip()) != last.text:
            chunks[-1:] = [Chunk("text", words)] * bool(words) + [Chunk("close", node.closing, node)]
            _add_text(chunks, last.text[len(words) :])
        elif node.closing:
            chunks.append(Chunk("close", node.closing, node))
        else:
            chunks[-1] = last._replace(kind="leaf")
    return chunks


def _add_text(chunks: list[Chunk], text: str) -> None:
    index = len(chunks)
    while index and chunks[index - 1].kind == "open" and chunks[index - 1].node_kind in _EMPHASIS:
        index -= 1
    words = text.lstrip() if index < len(chunks) else text
    for position, part in ((len(chunks), words), (index, text[: len(text) - len(words)])):
        if part and position and chunks[position - 1].kind == "text":
            chunks[position - 1] = Chunk("text", chunks[position - 1].text + part)
        elif part:
            chunks.insert(position, Chunk("text", part))


def _serialize_chunks(chunks: list[Chunk], fallbacks: set[str], escaped_chars: str) -> str:
    """Always escape `escaped_chars`, as the source does: they may be markup for another parser."""

    def escape_match(match: re.Match[str]) -> str:
        # Parsers disagree on stray backticks, and on a tilde beside emphasis.
        is_at_edge = match.start() in (0 if index else -1, len(match.string) - 1)
        is_ambiguous = match[0] == "`" or (match[0] == "~" and is_at_edge)
        return "\\" * (is_ambiguous or match[0] in fallbacks) * (match[0] not in escaped_chars) + match[0]

    escape_table = {ord(char): "\\" + char for char in escaped_chars.replace("\\", "")}
    backslash = r"\\" if "\\" in escaped_chars else r"\\(?![^\W_])"
    parts: list[str] = []
    open_indices: list[int] = []
    for index, (kind, text, node) in enumerate(chunks):
        if not node:
            escaped = _SPECIAL_CHAR.sub(escape_match, re.sub(backslash, r"\\\\", text))
            parts.append(escaped.translate(escape_table))
        elif node.kind == "break" and "\n" in text:
            parts.append(text.replace(" ", NO_BREAK_SPACE) if _can_break(chunks, index) else "<br>")
        elif node.kind == "protected":
            terminator = _URL_END if re.match(URL_PATTERN, text) else _BOUNDARY
            parts.append(_BOUNDARY + _protect_spaces(text) + terminator)
        else:
            parts.append(_protect_spaces(text))
        if kind == "open":
            open_indices.append(index)
        elif kind == "close" and node:
            start = open_indices.pop()
            if node.kind in _EMPHASIS:
                delimiter = "" if _HTML_TAGS in fallbacks else _select_delimiter(chunks, start, index)
                parts[start], parts[index] = delimiter or f"<{node.kind}>", delimiter or f"</{node.kind}>"
            elif node.label:
                link_text = "".join(chunk.text for chunk in chunks[start + 1 : index])
                if _LINK_LABELS in fallbacks or link_text.split() != node.label.split():
                    parts[index] = _protect_spaces(f"][{node.label}]")
    return re.sub(f"[{_BOUNDARY}{_URL_END}]", "", _NEEDS_SPACE.sub(" ", "".join(parts)))


def _protect_spaces(markup: str) -> str:
    return re.sub("[ \n]", NO_BREAK_SPACE, markup)


def _can_break(chunks: list[Chunk], index: int) -> bool:
    """Return True if the hard break `chunks[index]` has visible content on both sides."""

    def is_visible(side: list[Chunk], inner_kind: str) -> bool:
        chunk = next((chunk for chunk in side if chunk.node or chunk.text.strip()), None)
        return bool(chunk and (chunk.node_kind in ("text", "protected") or chunk.kind == inner_kind))

    before, after = chunks[max(index - 2, 0) : index], chunks[index + 1 : index + 3]
    return is_visible(before[::-1], "close") and is_visible(after, "open")


def _select_delimiter(chunks: list[Chunk], start: int, end: int) -> str:
    """Return an emphasis delimiter that satisfies CommonMark's flanking rules here, or ""."""
    before = chunks[start - 1].text[-1] if start else " "
    after = chunks[end + 1].text[0] if end + 1 < len(chunks) else " "
    before, after = (side.replace("~", "a") for side in (before, after))  # GitHub ignores tildes here.
    sides = ((before, chunks[start + 1].text[0]), (after, chunks[end - 1].text[-1]))
    if any(_is_word_char(outer) and not _is_word_char(inner) for outer, inner in sides):
        return ""
    return chunks[start].text.replace("_", "*" if _is_word_char(before) or _is_word_char(after) else "_")


def _is_word_char(character: str) -> bool:
    return character.isalnum() if character.isascii() else unicodedata.category(character)[0] not in "PZ"
