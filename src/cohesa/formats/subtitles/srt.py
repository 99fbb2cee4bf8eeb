"""SubRip. It has no specification; the supported tags are those common to players."""

import html
import re

from cohesa.formats.document import ParsedFile, Settings
from cohesa.formats.subtitles.blocks import read_cues
from cohesa.formats.subtitles.glyphs import GlyphBuilder, Style
from cohesa.formats.subtitles.script import SubtitleFile, build_document
from cohesa.text.files import decode_text

_TAG = re.compile(r"(</?[A-Za-z][^<>\r\n]*>|\{(?:\\|[A-Za-z]:)[^{}\r\n]*\})")
_STYLE = re.compile(r"(?i)<(/?)([ibus]|font)(?:\s[^>]*)?>")
_ENTITY = re.compile(r"&#?\w{1,8};")  # left by conversion from WebVTT
# SRT has no escapes, so text that would parse as markup gets a homoglyph or a word joiner.
_ESCAPES = [
    (re.compile(r"(?<!-)-+>"), "→"),
    (re.compile(r"<(?=[/A-Za-z])"), "‹"),
    (re.compile(r"\{(?=\\|[A-Za-z]:)"), "｛"),
    (re.compile(r"\\(?=[Nh])"), "\\\\\u2060"),
]


def read_srt(data: bytes, file_name: str, settings: Settings) -> ParsedFile:
    text = decode_text(data, file_name)
    cues = list(read_cues(text, file_name, _add_text, is_vtt=False))
    return build_document(SubtitleFile(data, text, cues, _escape_text), settings)


def _add_text(builder: GlyphBuilder, text: str) -> None:
    for index, part in enumerate(_TAG.split(text)):
        if index % 2 == 0:
            builder.add_text(_ENTITY.sub(lambda entity: html.unescape(entity[0]), part))
        elif part.lower() in ("<br>", "<br/>", "<br />"):
            builder.add_text("\n")
        elif (tag := _STYLE.fullmatch(part)) and not tag[1]:
            builder.open_style(tag[2].lower(), Style(part, f"</{tag[2]}>"))
        elif not (tag and builder.close_style(tag[2].lower())):
            builder.add_marker(part)


def _escape_text(text: str) -> str:
    for pattern, replacement in _ESCAPES:
        text = pattern.sub(replacement, text)
    return text
