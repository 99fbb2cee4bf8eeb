"""The segments of one page, from element content and from attribute values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cohesa.formats import xml
from cohesa.formats.document import OutputFile, Segment, Settings, Text, splice
from cohesa.formats.html.encoding import find_declaration
from cohesa.formats.html.labels import is_label
from cohesa.formats.html.modes import set_modes
from cohesa.formats.html.passage import InlineSegment, collapse_whitespace
from cohesa.formats.html.runs import iter_runs, select_svg_text
from cohesa.formats.html.tokens import Mode, Token, tokenize
from cohesa.formats.xml_languages import is_other_language, is_same_language


class _Label(NamedTuple):
    """Text in an attribute of `tokens[start]`."""

    start: int
    attribute: str
    source: Text


class Page:
    def __init__(
        self, source: str, name: str, settings: Settings, is_xml: bool, default_language: str = ""
    ) -> None:
        self.settings, self.is_xml = settings, is_xml
        self.tokens = tokens = tokenize(source, name, is_xml)
        set_modes(tokens, name, settings.source, default_language)
        units: list[InlineSegment | _Label] = []
        for layer in (tokens, select_svg_text(tokens)):
            units += (InlineSegment(run, layer) for run in iter_runs(layer, name))
        units += _iter_labels(tokens)
        self.units = sorted((unit for unit in units if unit.source.text), key=lambda unit: unit.start)
        self.segments = [Segment(unit.source, f"line {tokens[unit.start].line}") for unit in self.units]

    def write(self, translations: Sequence[Text]) -> OutputFile:
        changed = [pair for pair in zip(self.units, translations, strict=True) if pair[0].source != pair[1]]
        values: dict[int, dict[str, str]] = defaultdict(dict)
        for unit, translation in changed:
            if isinstance(unit, _Label):
                values[unit.start][unit.attribute] = translation.text
        markup = [self._write_token(token, values.get(index, {})) for index, token in enumerate(self.tokens)]
        for unit, translation in reversed(changed):  # nested SVG text before the sentence around it
            if isinstance(unit, InlineSegment):
                serialized = unit.write(translation, markup)
                markup[unit.start : unit.end] = [serialized] + [""] * (unit.end - unit.start - 1)
        page = "".join(markup)
        return OutputFile(page.encode(), list(self._iter_warnings(bool(changed) and not page.isascii())))

    def _write_token(self, token: Token, values: dict[str, str]) -> str:
        if (declared := find_declaration(token)) and declared[1].lower() != "utf-8":
            return splice(token.source, [(*declared.span(1), "UTF-8")])
        if not token.attributes:
            return token.source
        if (token.svg_mode or token.mode) == Mode.TRANSLATED or (token.name == "svg" and token.has_labels):
            source, target = self.settings.source, self.settings.target
            for key in ("lang", "xml:lang"):  # On translated text, a tag for another language is wrong too.
                if is_same_language(tag := token.get_keyword(key), source) or is_other_language(tag, source):
                    values[key] = target
            is_content_language = token.get_keyword("http-equiv") == "content-language"
            if is_content_language and is_same_language(token.get_keyword("content"), source):
                values["content"] = target
        edits = []
        for key, (_, start, end) in token.attributes.items():
            if key in values:
                quote = "'" if token.source[start] == "'" else '"'
                value = xml.escape(values[key]).replace(quote, f"&#{ord(quote)};")
                edits.append((start, end, quote + value + quote))
        return splice(token.source, edits)

    def _iter_warnings(self, needs_encoding: bool) -> Iterator[str]:
        head = next((token for token in self.tokens if token.name in ("head", "html")), None)
        has_bom = bool(self.tokens[0].source)
        is_declared = self.is_xml or has_bom or any(map(find_declaration, self.tokens))
        if needs_encoding and head and not is_declared:
            cause = "no encoding is declared, so a browser may garble the text"
            yield f'line {head.line}: {cause}. Add <meta charset="utf-8"> to the head.'
        for token in self.tokens:
            if token.kind == "unfinished":
                yield f"line {token.line}: this markup never ends, so the rest is not translated. Close it."


def _iter_labels(tokens: list[Token]) -> Iterator[_Label]:
    for index, token in enumerate(tokens):
        for key, attribute in token.attributes.items() if token.has_labels else ():
            if is_label(token, key):
                yield _Label(index, key, Text(collapse_whitespace(attribute.value).strip()))
