"""Show the cohesion links between each sentence and the previous ones."""

import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from cohesa.corpus import Corpus
from cohesa.errors import CohesaError
from cohesa.formats import detect_format, get_reader
from cohesa.formats.document import Settings
from cohesa.text.files import check_outputs, get_display_name, read_bytes, write_atomically
from cohesa.text.languages import normalize_language_code
from cohesa.text.sentences import find_sentence_spans

OUTPUT_FORMATS = {".htm": "html", ".html": "html", ".json": "json"}

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="FILE", help="a document, a TSV corpus, or - for standard input")
    add("--from", dest="source", default="en", metavar="LANGUAGE", help="default: en")
    add_input_layout = parser.add_mutually_exclusive_group().add_argument
    add_input_layout("--lines", action="store_true", help="one sentence per line; blank line ends a document")
    add_input_layout("--to", dest="target", metavar="LANGUAGE", help="FILE is a corpus with this target")
    add("-o", "--output", type=Path, metavar="OUT", help="default: standard output")
    add_output_format = parser.add_mutually_exclusive_group().add_argument
    add_output_format(
        "--html", dest="format", action="store_const", const="html", help="default for OUT.html"
    )
    add_output_format(
        "--json", dest="format", action="store_const", const="json", help="default for OUT.json"
    )
    add("--context", type=int, default=3, metavar="N", help="earlier sentences to link to; default: 3")
    add("--only", choices=["lexical", "grammatical"], help="default: both")
    add("--depth", type=int, default=1, metavar="N", help="steps to a hypernym or hyponym; default: 1")
    add("--wordnet", type=Path, metavar="DIRECTORY", help="default: NLTK's download or the system's")
    add("--chains", type=Path, metavar="PATH", help="coreference file or directory: CoreNLP JSON or CoNLL-U")


def run(options: Namespace) -> None:
    # Lazy import: `--help` must not load NLTK.
    from cohesa.cohesion import display
    from cohesa.cohesion.links import Linker

    language, output = normalize_language_code(options.source), options.output
    output = None if str(output) == "-" else output
    documents = _read_documents(options, language)
    if output:
        check_outputs([output], [options.input, options.chains])
    linker = Linker(
        language,
        lexical=options.only != "grammatical",
        grammatical=options.only != "lexical",
        depth=options.depth,
        wordnet=options.wordnet,
        chains=options.chains,
    )
    if not linker.kinds:
        raise CohesaError(f"There is no built-in coreference for {language}. Give your own with --chains.")
    log.info("Links in use: %s.", ", ".join(linker.kinds))
    linked = (
        display.LinkedDocument(sentences, linker.links(sentences, options.context)) for sentences in documents
    )
    match options.format or (output and OUTPUT_FORMATS.get(output.suffix.lower())):
        case "html":
            parts = display.render_html(linked, language, linker.kinds)
        case "json":
            parts = display.render_json(linked, language, linker.kinds)
        case _:
            parts = display.render_text(
                linked, not output and sys.stdout.isatty() and not os.getenv("NO_COLOR")
            )
    if output:
        write_atomically(output, "".join(parts).encode())
    else:
        sys.stdout.buffer.writelines(part.encode() for part in parts)
        sys.stdout.buffer.flush()


def _read_documents(options: Namespace, language: str) -> Iterable[list[str]]:
    path = options.input
    if options.target or path.name.lower().endswith((".tsv", ".tsv.gz")):
        # TSV declares no languages, so any target is valid.
        corpus = Corpus(path, language, options.target or language)
        return ([source for source, _ in document] for document in corpus)
    parse = get_reader("lines" if options.lines else detect_format(path))
    parsed = parse(read_bytes(path), get_display_name(path), Settings(language, language))
    documents = [[segment.source.text for segment in document] for document in parsed.documents]
    if not any(documents):
        raise CohesaError(f"{get_display_name(path)} is empty. Give some text.")
    if options.lines:
        return documents
    return [
        [text[start:end] for text in document for start, end in find_sentence_spans(text, language)]
        for document in documents
    ]
