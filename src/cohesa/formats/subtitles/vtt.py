"""WebVTT."""

import html
import re
from functools import partial

from cohesa.formats.document import ParsedFile, Settings
from cohesa.formats.subtitles.blocks import read_cues
from cohesa.formats.subtitles.glyphs import END_OF_VOICE, GENERIC, KARAOKE, VOICE, GlyphBuilder, Style
from cohesa.formats.subtitles.script import SubtitleFile, build_document
from cohesa.text.files import decode_text
from cohesa.text.languages import find_closest_language

_TAG = re.compile(r"(?s)(<ruby[.>].*?(?:</ruby>|\Z)|</?\w[^<>]*>|\{\\[^{}\r\n]*\})")
_NAME = re.compile(r"<(/?)(\w*)")
_RUBY_MARKUP = re.compile(r"<rt[^<>]*>[^<]*|<[^<>]*>|\s")
_HEADER = re.compile(r"(?:[^\r\n]+(?:\r\n?|\n))*+")
_STYLES = {"b", "c", "i", "lang", "u", "font"}
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\xa0": "&nbsp;", "\u200e": "&lrm;", "\u200f": "&rlm;"}
)


def read_vtt(data: bytes, file_name: str, settings: Settings) -> ParsedFile:
    text = decode_text(data, file_name)
    cues = list(read_cues(text, file_name, partial(_add_text, settings), is_vtt=True))
    header = _HEADER.match(text, 0, cues[0].start if cues else len(text))
    assert header
    file = SubtitleFile(data, text, cues, lambda text: text.translate(_ESCAPES), header.end())
    return build_document(file, settings)


def _add_text(settings: Settings, builder: GlyphBuilder, text: str) -> None:
    for index, part in enumerate(_TAG.split(text)):
        tag = _NAME.match(part)
        is_closing, name = tag.groups() if tag else ("", "")
        if index % 2 == 0:
            builder.add_text(html.unescape(part))
        elif name == "ruby" and (base := html.unescape(_RUBY_MARKUP.sub("", part)).strip()):
            builder.add_protected(base, part if part.endswith("</ruby>") else part + "</ruby>")
        elif name == "v":
            builder.add_marker(part, END_OF_VOICE if is_closing else VOICE)
        elif name in _STYLES and not is_closing:
            opening = _retarget_language_tag(part, settings) if name == "lang" else part
            builder.open_style(name, Style(opening, f"</{name}>"))
        elif not (is_closing and builder.close_style(name)):
            builder.add_marker(part, KARAOKE if name.isdigit() else GENERIC)


def _retarget_language_tag(tag: str, settings: Settings) -> str:
    start, _, language = tag[:-1].partition(" ")
    return (
        f"{start} {settings.target}>" if find_closest_language(settings.source, [language.strip()]) else tag
    )
