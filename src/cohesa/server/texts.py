"""Translation of a request's strings. Each is a separate document, and all share the batches."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from cohesa.formats.document import ParsedFile, Segment, Settings, Text
from cohesa.formats.html import parse_html
from cohesa.formats.lines import parse_lines
from cohesa.formats.plain import parse_plain
from cohesa.pipeline.file_translation import FileTranslation
from cohesa.text.sentences import find_sentence_spans
from cohesa.translator import Translator

MAX_CONTEXT_SENTENCES, MAX_CONTEXT_CHARACTERS = 16, 4000  # from the end of the context

type Parser = Callable[[str, Settings], ParsedFile]
type LineBreaks = Literal["guess", "split", "join"]


def build_plain_parser(line_breaks: LineBreaks = "guess") -> Parser:
    """A line break ends a sentence (`split`), is a space (`join`), or is handled as in a text file."""

    def parse_text(text: str, settings: Settings) -> ParsedFile:
        if line_breaks == "guess":
            return parse_plain(text, settings.target)
        if line_breaks == "join":
            pattern = r"(?<=\S)\s+(?=\S)" if settings.is_presegmented else r"(?<=\S)[ \t]*\r?\n[ \t]*(?=\S)"
            text = re.sub(pattern, " ", text)
        paragraphs, write = parse_lines(text, settings.target)
        return ParsedFile([[*paragraph for paragraph in paragraphs]], write)

    return parse_text


def parse_html_text(text: str, settings: Settings) -> ParsedFile:
    return parse_html(text, "The text", settings)


def translate_texts(
    translator: Translator,
    texts: Sequence[str],
    parser: Parser,
    context: str = "",
    is_presegmented: bool = False,
) -> list[str]:
    """`context` precedes each text. `is_presegmented` disables sentence splitting."""
    settings = Settings(translator.source, translator.target, is_presegmented=is_presegmented)
    documents = [parser(text, settings) for text in texts]
    context_segments = _translate_context(translator, context)
    names = [f"Text {index + 1}" for index in range(len(texts))] if len(texts) > 1 else ["The text"]
    file_translations = [
        FileTranslation(_prepend_context(context_segments, parsed), settings, name=name)
        for name, parsed in zip(names, documents)
    ]
    return [output.data.decode() for output in translator.translate_parsed(file_translations)]


def _translate_context(translator: Translator, context: str) -> list[Segment]:
    if not (text := " ".join(context[-MAX_CONTEXT_CHARACTERS:].split())):
        return []
    spans = find_sentence_spans(text, translator.source)[-MAX_CONTEXT_SENTENCES:]
    sources = [text[start:end] for start, end in spans]
    (targets,) = translator.translate_documents([sources])
    return [Segment(Text(source), "context", target) for source, target in zip(sources, targets)]


def _prepend_context(context: list[Segment], parsed: ParsedFile) -> ParsedFile:
    first_document, *other_documents = parsed.documents
    documents = [context + first_document, *other_documents]
    return ParsedFile(documents, lambda translations: parsed.write(translations[len(context) :]))
