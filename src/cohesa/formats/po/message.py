"""Converts a message to text with spans for its tags, accelerator and format directives, and back."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from cohesa.formats.document import Span, Text, iter_events
from cohesa.formats.lines import strip_trailing_space
from cohesa.formats.po.directives import Directives

MAX_NESTING_DEPTH = 100
MAX_LABEL_LENGTH = 60  # A longer message has no accelerator.
MIN_WRAPPED_LINE_LENGTH = 60  # A line of this length may have been hard-wrapped.
_TABLE_ROW = re.compile(r".*?[^.!?\s](?:  |\t)")  # a line with columns
_TAG = r"</?(?:[a-zA-Z][\w:.-]*+(?:\s[^<>]*+)?|\d++)/?>"
_BLOCK_TAG = re.compile(r"(?i)</?(?:br|hr|p|div|li|[uod]l|d[td]|h[1-6]|t[rdh]|table|html|body|qt)[\s/>]")
_CODE_TAG = re.compile(r"(?i)<(?:code|tt|kbd|samp|var|command|filename|literal|option)[\s>]")
_ENTITY = r"&(?:[a-zA-Z]\w+|#\d+|#[xX][0-9a-fA-F]+);"
_OPTION = r"(?<![\w-])--?[a-zA-Z][\w-]*(?:\[=\w+\]|=\w+)?"
_CODE = rf"(?::[\w:-]{{1,30}}:)?(?:``[^`\n]+``|`[^`'\n]+`)|{_OPTION}|&&|\b(?=\w*_)\w++"
_GAP = r" *+[\x00-\x1f\x85\u2028\u2029][\s\x00-\x1f]*+| {2,}+"
_IDENTIFIER = re.compile(r"\b[a-z]{2,}_[a-z]|[A-Z]_[A-Z]{2}")
_ACCELERATORS = {
    "&": re.compile(rf"(?!{_ENTITY})(?:(?<![\w&])&(?=[^\W_])|(?<=\w)&(?=[a-z])|(?<=[a-z])&(?=[A-Z]))"),
    "_": re.compile(r"(?<!_)_(?=[^\W_])"),
}

Kind = Literal["text", "protected", "point", "open", "close", "gap", "wrap"]
Chunk = tuple[str, int | None]  # (text, source offset if it is markup)


class Token(NamedTuple):
    kind: Kind
    start: int
    markup: str
    text: str = ""


class Part(NamedTuple):
    """The tokens of one segment."""

    tokens: list[Token]
    source: Text
    span_tokens: list[list[Token]]  # per span, its one or two tokens; empty for the accelerator


def detect_accelerator_chars(messages: Iterable[str]) -> str:
    """Treat `_` as an accelerator only if the catalog has a label such as `_Open`."""
    return "&_" if any(re.search(r"(?<!\w)_[A-Z][a-z]+\b", message) for message in messages) else "&"


class Message:
    def __init__(self, message: str, directives: Directives, accelerator_chars: str) -> None:
        self.directives = directives
        self.is_html = bool(re.search(rf"</\w+>|{_ENTITY}|<br\b", message))
        self.original = message
        self._parse_parts(*self._find_accelerator(accelerator_chars))
        # An accelerator without a span was inside markup.
        if self.key_prefix and not any([] in part.span_tokens for part in self.parts):
            self._parse_parts("", 0)

    def _parse_parts(self, prefix: str, key_offset: int) -> None:
        self.key_prefix, self.key_offset = prefix, key_offset
        self.message = self.original[:key_offset] + self.original[key_offset + len(prefix) :]
        self.parts = list(map(self._create_part, _split_parts(_pair_tags(self._tokenize(), self.message))))

    def _find_accelerator(self, accelerator_chars: str) -> tuple[str, int]:
        for prefix in accelerator_chars if len(self.original) <= MAX_LABEL_LENGTH else "":
            matches = list(_ACCELERATORS[prefix].finditer(self.original))
            if len(matches) == 1 and not (prefix == "_" and _IDENTIFIER.search(self.original)):
                return prefix, matches[0].start()
        return "", 0

    def _tokenize(self) -> Iterator[Token]:
        doubled = "|".join(re.escape(char * 2) for char in self.directives.doubled_chars) or "(?!)"
        pattern = (
            rf"(?P<doubled>{doubled})|(?P<protected>{self.directives.pattern}|{_CODE})|(?P<tag>{_TAG})"
            rf"|(?P<entity>{_ENTITY})|(?P<gap>{_GAP})|(?P<text>[^\W_]++|\s|.)"
        )
        for match in re.finditer(pattern, self.message):
            start, markup, kind = match.start(), match[0], match.lastgroup
            if kind == "gap":
                yield Token("wrap" if _is_soft_break(match) else "gap", start, markup, " ")
            elif kind == "tag" and self.is_html:
                yield Token("gap" if _BLOCK_TAG.match(markup) else "point", start, markup)
            elif kind in ("protected", "tag") or (kind == "entity" and not _is_printable_entity(markup)):
                yield Token("protected", start, markup, markup)
            else:
                text = markup[0] if kind == "doubled" else html.unescape(markup)
                yield Token("text", start, markup, text)

    def _create_part(self, tokens: list[Token]) -> Part:
        texts: list[str] = []
        spans: list[Span] = []
        span_tokens: list[list[Token]] = []
        open_tags: list[int] = []
        length = 0
        for token in tokens:
            text = " ".join(token.text.split()) if token.kind == "protected" else token.text
            text = "" if text.isspace() and not length else text
            start, length = length, length + len(text)
            texts.append(text)
            has_key_offset = 0 <= self.key_offset - token.start < len(token.markup)
            is_key = self.key_prefix and token.kind == "text" and has_key_offset
            if token.kind == "close":
                index = open_tags.pop()
                spans[index] = spans[index]._replace(end=start)
                span_tokens[index].append(token)
            elif is_key or token.kind in ("protected", "point", "open"):
                parent = open_tags[-1] if open_tags else None
                spans.append(Span(start, length, parent, token.kind == "protected"))
                span_tokens.append([] if is_key else [token])
                open_tags += [len(spans) - 1] * (token.kind == "open")
                if len(open_tags) >= MAX_NESTING_DEPTH:
                    raise RecursionError(f"tags are nested {MAX_NESTING_DEPTH} levels deep")
        return Part(tokens, strip_trailing_space("".join(texts), spans), span_tokens)

    def write(self, translations: Sequence[Text], warn: Callable[[str], None]) -> str:
        chunks: list[Chunk] = []
        offset = 0
        for part, translation in zip(self.parts, translations, strict=True):
            if translation != part.source:
                start, last = part.tokens[0].start, part.tokens[-1]
                chunks.append((self._slice_original(offset, start), offset))
                chunks += self._render_part(part, translation)
                offset = last.start + len(last.markup)
        chunks.append((self._slice_original(offset, len(self.message)), offset))
        return self.directives.join(chunks, warn)

    def _slice_original(self, start: int, end: int) -> str:
        if self.key_prefix and start <= self.key_offset < end:
            return self.original[start : end + 1]
        return self.message[start:end]

    def _render_part(self, part: Part, translation: Text) -> list[Chunk]:
        text, spans = translation
        protected = {index for span in spans if span.is_protected for index in range(span.start, span.end)}
        is_text = [index not in protected for index in range(len(text))]
        chars = list(map(self._escape_char, text))
        for index, newline in _find_line_breaks(part, text, is_text):
            chars[index] = newline
        key_span = next((span for span, tokens in zip(spans, part.span_tokens) if not tokens), None)
        suffix = self._insert_accelerator(text, key_span, is_text, chars) if key_span else ""
        chunks: list[Chunk] = []
        offset = 0
        for event in iter_events(translation):
            start, offset = offset, offset + len(event.text)
            if event.kind != "text":
                tokens = part.span_tokens[event.span_index][event.kind == "close" :][:1]
                chunks += [(token.markup, token.start) for token in tokens]
            elif is_text[start]:
                chunks.append((self.directives.escape("".join(chars[start:offset])), None))
        return [*chunks, (suffix, None)]

    def _escape_char(self, character: str) -> str:
        if self.is_html and character in "&<>":
            return html.escape(character)
        return character * 2 if character == self.key_prefix else character

    def _insert_accelerator(self, text: str, span: Span, is_text: list[bool], chars: list[str]) -> str:
        """Mark the accelerator in `chars`, preferring the source's key. If none fits, return "(&K)"."""
        key = self.message[self.key_offset]
        ranks = [
            (char.lower() != key.lower(), not span.start <= index < span.end, not char.isascii(), index)
            for index, char in enumerate(text)
            if is_text[index] and char.isalnum() and char < "\u0590"
        ]
        if not ranks:
            return f"({self.key_prefix}{key.upper()})"
        *_, index = min(ranks)
        chars[index] = self.key_prefix + chars[index]
        return ""


def _is_soft_break(gap: re.Match[str]) -> bool:
    """Return True if `gap` is a line break inside a sentence."""
    message, (start, end) = gap.string, gap.span()
    if gap[0].strip(" ") != "\n" or _TABLE_ROW.match(message, end):
        return False
    line, next_char = message[message.rfind("\n", 0, start) + 1 : start], message[end : end + 1]
    if line.endswith(",") or (len(line) >= MIN_WRAPPED_LINE_LENGTH and line[-1].islower()):
        return next_char.isalnum() or next_char == "%"
    return line[-1:].isalnum() and next_char.islower()


def _is_printable_entity(entity: str) -> bool:
    text = html.unescape(entity)
    return len(text) == 1 and (text.isprintable() or text == "\xa0")


def _pair_tags(tokens: Iterable[Token], message: str) -> list[Token]:
    """Mark matching tags within one part as "open" and "close"; collapse code elements to one token."""
    paired: list[Token] = []
    open_tags: list[tuple[str, int]] = []
    for token in tokens:
        paired.append(token)
        if token.kind == "gap":
            open_tags.clear()
        elif token.kind == "point" and not token.markup.endswith("/>"):
            name = re.split(r"[\s>]", token.markup.lstrip("</"))[0].lower()
            if token.markup[1] != "/":
                open_tags.append((name, len(paired) - 1))
            elif open_tags and open_tags[-1][0] == name:
                index = open_tags.pop()[1]
                start_tag = paired[index]
                if _CODE_TAG.match(start_tag.markup):
                    text = "".join(item.text for item in paired[index:]).strip() or "x"
                    markup = message[start_tag.start : token.start] + token.markup
                    paired[index:] = [Token("protected", start_tag.start, markup, text)]
                else:
                    paired[index], paired[-1] = start_tag._replace(kind="open"), token._replace(kind="close")
    return paired


def _split_parts(tokens: list[Token]) -> Iterator[list[Token]]:
    gaps = [-1, *(index for index, token in enumerate(tokens) if token.kind == "gap"), len(tokens)]
    for start, end in pairwise(gaps):
        part = tokens[start + 1 : end]
        if any(token.kind == "text" and any(map(str.isalpha, token.text)) for token in part):
            is_content = [bool(token.text.strip()) or token.kind in ("open", "close") for token in part]
            yield part[is_content.index(True) : len(part) - is_content[::-1].index(True)]


def _find_line_breaks(part: Part, text: str, is_text: list[bool]) -> Iterator[tuple[int, str]]:
    """Yield (offset, newline) to break `text` into the source's line count, in the same proportions."""
    starts = accumulate((len(token.text) for token in part.tokens), initial=0)
    wraps = [(start, token.markup) for start, token in zip(starts, part.tokens) if token.kind == "wrap"]
    spaces = [offset for offset, character in enumerate(text) if character == " " and is_text[offset]]
    index = 0
    for break_count, (start, newline) in enumerate(wraps, 1):
        if index == len(spaces):
            return
        ideal, remaining = len(text) * start / len(part.source.text), len(wraps) - break_count
        while index + 1 + remaining < len(spaces) and spaces[index] + spaces[index + 1] < 2 * ideal:
            index += 1
        yield spaces[index], newline
        index += 1
