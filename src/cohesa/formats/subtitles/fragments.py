"""Splits a cue into fragments, each with one speaker and part of at most one sentence."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import regex

from cohesa.formats.subtitles.cue import Cue
from cohesa.formats.subtitles.glyphs import END_OF_VOICE, KARAOKE, MARKERS, VOICE, Glyph, get_text
from cohesa.formats.subtitles.labels import LabelReader, Phrase
from cohesa.text.sentences import find_sentence_spans

MUSIC_SYMBOLS = "♪♫♬♩"
_BLANK = rf"[\s{MARKERS}\u200e\u200f\u202a-\u202e]"
_DASH = r"(?:[-‐–—]{1,2}+(?!\d)|>>+)"
_LABEL = r"\p{Lu}[\p{Lu}.'’-]{1,20}(?: [\p{Lu}\d#.'’-]{1,20}){0,2}(?: ?[(\[][^()\[\]\n]{1,30}[)\]])?:(?!\S)"
SOUND = r"(?:\[[^\[\]]{1,200}\]|\([^()]{1,200}\)|（[^（）]{1,200}）)"
_TURN = regex.compile(
    rf"\n(?={_BLANK}*+(?:{_DASH}|[{MUSIC_SYMBOLS}].|#\s|{_LABEL}))"
    rf"|\n(?<=[^\n][{MUSIC_SYMBOLS}]{_BLANK}+)"
    rf"|\n(?<=(?:^|\n){_BLANK}*(?:{_DASH}\ ?)?{SOUND}{_BLANK}+)"
    rf"|\n(?<=[.!?…]{_BLANK}+)(?={_BLANK}*+(?:{SOUND}|\p{{Lu}}\w{{1,20}}:\s))"
    rf"|\ (?<=[.!?…]\ )(?={_DASH}\ ?\p{{Lu}})"
    rf"|(?<!^{_BLANK}*|{END_OF_VOICE}|(?:^|\n){_DASH}\ ?)\s?(?={VOICE})|(?<={END_OF_VOICE})(?!{_BLANK}*+$)\s?"
)
_PREFIX = rf"{_BLANK}*+(?P<dash>{_DASH})?(?:{_BLANK}|[{MUSIC_SYMBOLS}]|#\s)*+"
_UNLABELED_PREFIX = regex.compile(_PREFIX)
_LABELED_PREFIX = regex.compile(rf"{_PREFIX}(?P<label>{_LABEL})?(?:{_BLANK}|[{MUSIC_SYMBOLS}])*+")
_SUFFIX = regex.compile(rf"(?r)(?:{_BLANK}|[{MUSIC_SYMBOLS}]|\s#)*")
_LYRICS = regex.compile(rf"[{MUSIC_SYMBOLS}{KARAOKE}]|(?<!\S)#(?!\S)")
_INNER_TERMINATOR = regex.compile(r"[.!?…]\W?\s|[。！？].")


@dataclass(eq=False, slots=True)
class Fragment:
    cue: Cue
    prefix: list[Glyph]  # dashes, labels, music symbols and markers, which keep their position
    body: list[Glyph]
    suffix: list[Glyph]
    markers: list[tuple[float, Glyph]] = field(default_factory=list)  # (relative position in `body`, marker)
    starts_turn: bool = False
    has_dash: bool = False
    speaker: str = ""
    phrases: list[Phrase] = field(default_factory=list)  # of its label, with offsets in `prefix`
    is_sung: bool = False

    @property
    def text(self) -> str:
        return get_text(self.body)


def split_fragments(cue: Cue, language: str, labels: LabelReader) -> Iterator[Fragment]:
    text = get_text(cue.glyphs)
    is_uppercase = text.isupper()
    boundaries = [(0, 0), *(match.span() for match in _TURN.finditer(text)), (len(text), 0)]
    for (_, start), (end, _) in pairwise(boundaries):
        if start < end:
            turn = cue.glyphs[start:end]
            glyphs = [glyph._replace(char=" ") if glyph.char == "\n" else glyph for glyph in turn]
            yield from _split_turn(cue, glyphs, labels, language, is_uppercase)


def _split_turn(
    cue: Cue, glyphs: list[Glyph], labels: LabelReader, language: str, is_uppercase: bool
) -> list[Fragment]:
    text = get_text(glyphs)
    prefix = _LABELED_PREFIX.match(text)
    assert prefix  # The pattern matches the empty string.
    phrases = labels.find_phrases(prefix["label"]) if prefix["label"] else []
    if phrases and is_uppercase:  # In uppercase text, only a name is distinguishable from speech.
        prefix, phrases = _UNLABELED_PREFIX.match(text), []
        assert prefix
    suffix = _SUFFIX.match(text, prefix.end())
    assert suffix
    visible = [index for index in range(prefix.end(), suffix.start()) if text[index] not in MARKERS]
    visible_text = "".join([text[index] for index in visible])
    sentences = find_sentence_spans(visible_text, language) if _INNER_TERMINATOR.search(visible_text) else []
    # Markers between two sentences belong to the second. Protected markup is never split.
    splits = [
        (visible[end - 1] + 1, visible[start])
        for (_, end), (start, _) in pairwise(sentences)
        if not glyphs[visible[start]].no_break
    ]
    boundaries = [(0, prefix.end()), *splits, (suffix.start(), 0)]
    voices = (glyph.markup for glyph in glyphs[: prefix.end()] if glyph.char == VOICE)
    speaker = next(voices, None) or prefix.groupdict().get("label") or ""
    is_sung = bool(_LYRICS.search(text))
    fragments = []
    for (gap_start, start), (end, _) in pairwise(boundaries):
        gap_markers = [glyph for glyph in glyphs[gap_start:start] if glyph.char in MARKERS]
        fragment = Fragment(cue, gap_markers, [], [], speaker=speaker, is_sung=is_sung)
        for glyph in glyphs[start:end]:
            if glyph.char in MARKERS:
                fragment.markers.append((len(fragment.body), glyph))
            else:
                fragment.body.append(glyph)
        fragment.markers = [(index / len(fragment.body), marker) for index, marker in fragment.markers]
        fragments.append(fragment)
    first, last = fragments[0], fragments[-1]
    first.prefix, first.starts_turn, first.has_dash = glyphs[: prefix.end()], True, bool(prefix["dash"])
    for phrase in phrases:
        offset = prefix.start("label")
        first.phrases.append(phrase._replace(start=offset + phrase.start, end=offset + phrase.end))
    last.suffix = glyphs[suffix.start() :]
    return fragments
