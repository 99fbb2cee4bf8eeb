"""A cue's text as a list of styled characters, which can be split at any index."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from cohesa.errors import CohesaError
from cohesa.formats.document import Span, Text, iter_events

MAX_DEPTH = 100
# A marker is invisible markup that stays in its cue. Each kind is represented by a Unicode noncharacter.
MARKERS = GENERIC, KARAOKE, VOICE, END_OF_VOICE = "\ufdd0\ufdd1\ufdd2\ufdd3"
_WORDS = re.compile(r"((?:[^\S\xa0\u202f])+)|[\S\xa0\u202f]+")


class Style(NamedTuple):
    opening: str
    closing: str


Styles = tuple[Style, ...]  # outermost first


class Glyph(NamedTuple):
    char: str
    styles: Styles = ()
    markup: str | None = None  # serialized instead of `char`
    no_break: bool = False  # No split may start here.


_get_glyph = lru_cache(maxsize=4096)(Glyph)  # Interned: a file has millions of glyphs, but few distinct ones.


def get_text(glyphs: Iterable[Glyph]) -> str:
    return "".join([glyph.char for glyph in glyphs])


def get_common_styles(first: Styles, second: Styles) -> Styles:
    depth = next((index for index, pair in enumerate(zip(first, second)) if pair[0] != pair[1]), len(second))
    return first[:depth]


class GlyphBuilder:
    """Collects glyphs, collapsing whitespace to one space or line feed and stripping both ends."""

    def __init__(self, location: str = "") -> None:
        self._location = location
        self._glyphs: list[Glyph] = []
        self._keys: list[object] = []
        self._styles: Styles = ()
        self._has_word = False
        self._gap_index: int | None = None  # index of the whitespace after the last word

    def add_text(self, text: str) -> None:
        for match in _WORDS.finditer(text):
            if not match[1]:
                self._add_word([_get_glyph(char, self._styles) for char in match[0]])
            elif self._has_word:
                if self._gap_index is None:
                    self._gap_index = len(self._glyphs)
                    self._glyphs.append(_get_glyph(" ", self._styles))
                if "\n" in match[1] or "\r" in match[1]:
                    self._glyphs[self._gap_index] = _get_glyph("\n", self._styles)

    def add_protected(self, word: str, markup: str) -> None:
        """Add indivisible `markup` whose visible text is `word`."""
        continuation = [Glyph(char, self._styles, "", no_break=True) for char in word[1:]]
        self._add_word([Glyph(word[0], self._styles, markup), *continuation])

    def add_marker(self, markup: str, kind: str = GENERIC) -> None:
        self._glyphs.append(Glyph(kind, self._styles, markup))

    def open_style(self, key: object, style: Style) -> None:
        if len(self._keys) == MAX_DEPTH:
            raise CohesaError(f"{self._location}: tags nest more than {MAX_DEPTH} levels deep. Remove some.")
        self._keys.append(key)
        self._styles += (style,)

    def close_style(self, key: object) -> bool:
        """Close the style `key`, leaving later styles open. Return False if it is not open."""
        if key not in self._keys:
            return False
        index = len(self._keys) - 1 - self._keys[::-1].index(key)
        del self._keys[index]
        self._styles = self._styles[:index] + self._styles[index + 1 :]
        return True

    def finish(self) -> list[Glyph]:
        if self._gap_index is not None:
            del self._glyphs[self._gap_index]
        return self._glyphs

    def _add_word(self, glyphs: list[Glyph]) -> None:
        self._glyphs += glyphs
        self._has_word, self._gap_index = True, None


def _group_by_style(glyphs: Sequence[Glyph]) -> list[tuple[Styles, list[Glyph]]]:
    """Group by style. Whitespace takes its neighbors' common styles, so `<i>a</i> <i>b</i>` is one span."""
    runs = [(styles, list(run)) for styles, run in groupby(glyphs, attrgetter("styles"))]
    for index in range(1, len(runs) - 1):
        if get_text(runs[index][1]).isspace():
            runs[index] = get_common_styles(runs[index - 1][0], runs[index + 1][0]), runs[index][1]
    return runs


def render_glyphs(glyphs: Sequence[Glyph], escape: Callable[[str], str]) -> str:
    """Serialize `glyphs` with balanced tags."""
    parts: list[str] = []
    previous: Styles = ()
    for styles, run in [*_group_by_style(glyphs), ((), [])]:
        depth = len(get_common_styles(previous, styles))
        parts += [style.closing for style in reversed(previous[depth:])]
        parts += [style.opening for style in styles[depth:]]
        for is_text, group in groupby(run, lambda glyph: glyph.markup is None):
            text = "".join([glyph.char if glyph.markup is None else glyph.markup for glyph in group])
            parts.append(escape(text) if is_text else text)
        previous = styles
    return "".join(parts)


class StyledText:
    """Converts glyphs to a `Text` with spans, and back. Styles that cover the whole text get no span."""

    def __init__(self, glyphs: Sequence[Glyph]) -> None:
        runs = _group_by_style(glyphs)
        self._outer_styles = reduce(get_common_styles, (styles for styles, _ in runs))
        self._span_markup: list[Style | str] = []  # per span, its style or its protected markup
        spans: list[Span] = []
        parents: list[int | None] = [None]
        position, previous = 0, self._outer_styles
        for styles, run in runs:
            depth = len(get_common_styles(previous, styles))
            del parents[depth - len(self._outer_styles) + 1 :]
            for style in styles[depth:]:
                spans.append(Span(position, position, parents[-1]))
                parents.append(len(spans) - 1)
                self._span_markup.append(style)
            for index, glyph in enumerate(run, position):
                if glyph.markup:
                    spans.append(Span(index, index + 1, parents[-1], is_protected=True))
                    self._span_markup.append(glyph.markup)
                elif glyph.no_break:
                    spans[-1] = spans[-1]._replace(end=index + 1)
            position, previous = position + len(run), styles
            for parent in parents:
                if parent is not None:
                    spans[parent] = spans[parent]._replace(end=position)
        self.source = Text(get_text(glyphs), tuple(spans))

    def to_glyphs(self, translation: Text) -> list[Glyph]:
        builder, is_protected = GlyphBuilder(), False
        for style in self._outer_styles:
            builder.open_style(None, style)
        for kind, text, index in iter_events(translation):
            if kind == "text":
                builder.add_text("" if is_protected else text.replace("\n", " ").replace("\r", " "))
            elif isinstance(markup := self._span_markup[index], str):
                if is_protected := kind == "open":
                    builder.add_protected(self.source.text[slice(*self.source.spans[index][:2])], markup)
            elif kind == "open":
                builder.open_style(index, markup)
            else:
                builder.close_style(index)
        return builder.finish()
