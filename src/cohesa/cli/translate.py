"""Translate text, subtitles, Markdown, HTML, DOCX, EPUB, PO or XLIFF."""

import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import cohesa
from cohesa.cli.options import MODEL_OPTIONS, add_model_arguments, get_specified_options
from cohesa.cli.paths import is_output_directory, plan_files
from cohesa.errors import CohesaError
from cohesa.formats import BINARY_FORMATS, FORMATS, detect_format
from cohesa.text.files import STDIO_PATH, read_bytes, report_write_errors
from cohesa.text.languages import normalize_language_code

log = logging.getLogger(__name__)

FILE_OPTIONS = ("format", "line_width", "export", "corrections", "export_terms", "explain")
TRANSLATOR_OPTIONS = (*MODEL_OPTIONS, "source", "target", "plain", "decoding", "glossary", "formality")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="a file, a directory, or - for standard input")
    add("--to", dest="target", required=True, metavar="LANGUAGE", help="a code such as de or fr")
    add("--from", dest="source", default="en", metavar="LANGUAGE", help="default: en")
    add("-o", "--output", metavar="OUT", help="a file or directory; default: stdout, or beside each input")
    add_model_arguments(add, precisions=["int8", "float32", "bfloat16", "float16"])
    add("--format", choices=FORMATS, metavar="F", help=f"{', '.join(FORMATS)}; default: by the extension")
    lines_help = "one sentence a line, and a blank line between documents"
    add("--lines", dest="format", action="store_const", const="lines", help=lines_help)
    add("--line-width", type=int, default=42, metavar="N", help="characters in a subtitle line; default: 42")
    add("--export", type=Path, metavar="FILE", help="also write the sentence pairs, as .xlf or .tmx")
    add("--corrections", type=Path, metavar="FILE", help="a corrected export; may also be the --export file")
    add("--glossary", type=Path, metavar="FILE", help="CSV or TSV: a term and its translation on each line")
    add("--export-terms", type=Path, metavar="FILE", help="also write the document's terms, as a glossary")
    add("--formality", choices=["formal", "informal"], help="for German and French")
    add("--explain", action="store_true", help="list the words that context, terms or formality changed")
    add("--plain", action="store_true", help="raw model output, with no retries")
    add("--decoding", choices=["prefix", "window"], help="for concat and codonmt; default: the model's")


def run(options: Namespace) -> None:
    option_files = [options.export, options.corrections, options.export_terms, options.glossary]
    excluded = [path for path in option_files if path]
    files = plan_files(options.inputs, options.output, normalize_language_code(options.target), excluded)
    if len(files) == 1:
        _check_before_loading(*files[0], options.format)
    files = _shard_files(files, options)
    for _, target in files:
        if options.output is None and target != STDIO_PATH and target.exists():
            raise CohesaError(f"{target} already exists. To replace it, name its directory with -o.")
    translator = cohesa.Translator(**get_specified_options(options, TRANSLATOR_OPTIONS))
    if is_output_directory(options.inputs, options.output):
        for _, target in files:
            with report_write_errors(str(target)):
                target.parent.mkdir(parents=True, exist_ok=True)

    outcomes = translator.translate_files(files, **get_specified_options(options, FILE_OPTIONS))
    for outcome in outcomes:
        for note in outcome.notes:
            log.warning("%s, %s", outcome.source, note)
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if errors and len(outcomes) == 1:
        raise errors[0]
    for error in errors:
        log.error("%s", error)
    if errors:
        raise CohesaError(f"{len(errors)} of {len(outcomes)} files were not translated.")


def _check_before_loading(source: Path, target: Path, format: str | None) -> None:
    """Raise the most common input errors before a model is downloaded."""
    if (format or detect_format(source)) in BINARY_FORMATS and target == STDIO_PATH and sys.stdout.isatty():
        raise CohesaError(f"The translation of {source} cannot be shown in a terminal. Name a file with -o.")
    if source != STDIO_PATH and (source.is_file() or not source.exists()):  # a pipe can be read only once
        read_bytes(source)


def _shard_files(files: list[tuple[Path, Path]], options: Namespace) -> list[tuple[Path, Path]]:
    """Under torchrun or Accelerate, return this rank's files: round-robin, largest first."""
    world_size = int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1
    if world_size == 1:
        return files
    if options.export or options.export_terms:
        raise CohesaError("Several ranks cannot write one export. Run one process, or omit the export.")
    by_size = sorted(files, key=lambda pair: -pair[0].stat().st_size if pair[0].exists() else 0)
    return by_size[int(os.environ["RANK"]) :: world_size]
