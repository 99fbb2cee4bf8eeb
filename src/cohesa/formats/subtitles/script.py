"""Builds segments from a file's cues, and writes their translations back."""

import math
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from cohesa.formats.document import OutputFile, ParsedFile, Segment, Settings, Text, splice
from cohesa.formats.subtitles.cue import MIN_READABLE_DURATION, Cue
from cohesa.formats.subtitles.fragments import Fragment, split_fragments
from cohesa.formats.subtitles.glyphs import Glyph, StyledText, get_common_styles, get_text, render_glyphs
from cohesa.formats.subtitles.joining import Sentence, join_fragments
from cohesa.formats.subtitles.labels import LabelReader
from cohesa.formats.subtitles.layout import get_display_width, insert_markers, split_by_weights, wrap_lines
from cohesa.formats.subtitles.metadata import drop_metadata
from cohesa.formats.subtitles.rolling import Row, restyle_repeat, split_rolling_cues
from cohesa.text.languages import find_closest_language
from cohesa.text.punctuation import space_punctuation
from cohesa.text.sentences import get_sentence_separator

MAX_READING_SPEED = 21  # characters per second
_LANGUAGE = re.compile(r"(?i)[\r\n]Language:[ \t]*([\w-]+)")

Lines = list[list[Glyph]]


class SubtitleFile(NamedTuple):
    data: bytes
    text: str
    cues: Sequence[Cue]  # in reading order
    escape: Callable[[str], str]
    header_end: int = 0  # end offset of the header, which may declare the language


def build_document(file: SubtitleFile, settings: Settings) -> ParsedFile:
    cues = drop_metadata(file.cues, file.text, file.header_end)
    units, rows = split_rolling_cues(cues)
    rolling = {row.unit_index for row in chain.from_iterable(rows) if row.is_rolling}
    label_reader = LabelReader((get_text(unit.glyphs) for unit in units), settings.source)
    unit_fragments = [list(split_fragments(unit, settings.source, label_reader)) for unit in units]
    sentences = join_fragments(unit_fragments)
    styled_texts = [StyledText(_join_bodies(sentence, settings.source)) for sentence in sentences]
    segments = [Segment(text.source, parts[0].cue.location) for text, parts in zip(styled_texts, sentences)]
    # Labels form a separate document, so each is translated once and stays out of the sentences' context.
    label_segments: dict[str, Segment] = {}
    for fragment in chain.from_iterable(unit_fragments):
        for phrase in fragment.phrases:
            label_segments.setdefault(phrase.source, Segment(Text(phrase.source), fragment.cue.location))

    def translate_units(translations: Sequence[Text]) -> dict[int, Lines]:
        """Return the lines of each changed unit, by unit index."""
        bodies: dict[Fragment, list[Glyph]] = {}
        for sentence, styled, translation in zip(sentences, styled_texts, translations):
            if translation != styled.source:
                weights = [len(fragment.body) for fragment in sentence]
                bodies.update(zip(sentence, split_by_weights(styled.to_glyphs(translation), weights)))
        label_pairs = zip(label_segments, translations[len(segments) :], strict=True)
        labels = {source: " ".join(text.split()) for source, (text, _) in label_pairs if text != source}
        translated = {}
        for index, fragments in enumerate(unit_fragments):
            has_label = any(phrase.source in labels for fragment in fragments for phrase in fragment.phrases)
            if has_label or any(fragment in bodies for fragment in fragments):
                glyphs, turns = _assemble_fragments(fragments, bodies, labels, settings)
                lines = [glyphs] if index in rolling else wrap_lines(glyphs, turns, settings.line_width)
                translated[index] = lines
        return translated

    def write(translations: Sequence[Text]) -> OutputFile:
        translated = translate_units(translations)
        edits = list(_retarget_header(file, settings))
        for cue, cue_rows in zip(cues, rows):
            if any(row.unit_index in translated for row in cue_rows):
                lines = (line for row in cue_rows for line in _get_row_lines(row, units, translated))
                text = cue.line_break.join(render_glyphs(line, file.escape) for line in lines)
                edits.append((cue.start, cue.end, text))
        warnings = [
            f"{units[index].location}: {warning}"
            for index, lines in translated.items()
            for warning in _check_readability(units[index], lines, settings.line_width)
        ]
        encoding = "utf-8-sig" if file.data.startswith(BOM_UTF8) else "utf-8"
        return OutputFile(splice(file.text, sorted(edits)).encode(encoding), warnings)

    return ParsedFile([document for document in (segments, list(label_segments.values())) if document], write)


def _retarget_header(file: SubtitleFile, settings: Settings) -> Iterator[tuple[int, int, str]]:
    for match in _LANGUAGE.finditer(file.text, 0, file.header_end):
        if find_closest_language(settings.source, [match[1]]):
            yield *match.span(1), settings.target


def _append_glyphs(glyphs: list[Glyph], gap: str, addition: list[Glyph]) -> None:
    if glyphs and gap:
        glyphs.append(Glyph(gap, get_common_styles(glyphs[-1].styles, addition[0].styles)))
    glyphs += addition


def _join_bodies(sentence: Sentence, language: str) -> list[Glyph]:
    glyphs: list[Glyph] = []
    for fragment in sentence:
        _append_glyphs(glyphs, get_sentence_separator("", language), fragment.body)
    return glyphs


def _translate_prefix(fragment: Fragment, labels: dict[str, str], target: str) -> list[Glyph]:
    prefix = list(fragment.prefix)
    if (colon := get_text(prefix).rfind(":")) >= 0:  # French puts a space before a label's colon.
        ending = space_punctuation("A:", target).removeprefix("A")
        prefix[colon : colon + 1] = [Glyph(char, prefix[colon].styles) for char in ending]
    for phrase in reversed(fragment.phrases):
        if phrase.source in labels:
            text = phrase.format_translation(labels[phrase.source], target)
            prefix[phrase.start : phrase.end] = [Glyph(char, prefix[phrase.start].styles) for char in text]
    return prefix


def _assemble_fragments(
    fragments: list[Fragment], bodies: dict[Fragment, list[Glyph]], labels: dict[str, str], settings: Settings
) -> tuple[list[Glyph], list[int]]:
    """Return the translated cue as one line, and the indices of the spaces between speakers."""
    glyphs: list[Glyph] = []
    turns = []
    for fragment in fragments:
        body = bodies.get(fragment, fragment.body)
        if get_text(fragment.suffix).lstrip().startswith((".", "…")) and get_text(body[-1:]) == ",":
            body = body[:-1]  # The trailing ellipsis replaces the comma.
        affixes = _translate_prefix(fragment, labels, settings.target), fragment.suffix
        prefix, suffix = ([glyph._replace(no_break=True) for glyph in affix] for affix in affixes)
        if fragment.starts_turn and glyphs:
            turns.append(len(glyphs))
        gap = " " if fragment.starts_turn else get_sentence_separator("", settings.target)
        _append_glyphs(glyphs, gap, prefix + insert_markers(body, fragment.markers) + suffix)
    return glyphs, turns


def _get_row_lines(row: Row, units: list[Cue], translated: dict[int, Lines]) -> Lines:
    original = units[row.unit_index].glyphs
    if row.unit_index not in translated:
        return [row.repeat or original]
    lines = translated[row.unit_index]
    return [restyle_repeat(lines[0], original, row.repeat)] if row.repeat else lines


def _check_readability(cue: Cue, lines: Lines, line_width: int) -> Iterator[str]:
    widths = [get_display_width(line) for line in lines]
    length = sum(widths) + len(lines) - 1
    is_too_fast = cue.duration >= MIN_READABLE_DURATION and length > MAX_READING_SPEED * cue.duration
    if is_too_fast and length > get_display_width(cue.glyphs):
        speed = math.ceil(length / cue.duration)
        yield f"too fast to read, at {speed} characters a second (limit {MAX_READING_SPEED})"
    if max(widths) > line_width:
        yield f"too long, with a line of {max(widths)} characters (limit {line_width})"
