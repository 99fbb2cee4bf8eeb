"""Evaluate translations or a model, including its use of context."""

import sys
from argparse import ArgumentParser, Namespace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cohesa
from cohesa.cli.options import MODEL_OPTIONS, add_model_arguments, get_specified_options
from cohesa.errors import CohesaError
from cohesa.text.files import check_outputs, write_atomically

if TYPE_CHECKING:
    from cohesa.evaluation import Report, Settings

DEFAULT_ALIGNER = "google-bert/bert-base-multilingual-cased"
TRANSLATOR_OPTIONS = (*MODEL_OPTIONS, "plain")
METRIC_OPTIONS = ("tokenize", "lowercase", "lsa_corpus", "align")
# The valid options of each evaluation mode, by the flag that selects the mode.
MODE_OPTIONS = {
    "hypothesis": ("reference", "source", "documents", "alignments", *METRIC_OPTIONS),
    "corpus": (*TRANSLATOR_OPTIONS, "size", *METRIC_OPTIONS),
    "contrastive": (*TRANSLATOR_OPTIONS, "size", "score_only"),
}


def add_arguments(parser: ArgumentParser) -> None:
    file_list: dict[str, Any] = {"nargs": "+", "action": "extend", "type": Path, "metavar": "FILE"}
    flag: dict[str, Any] = {"action": "store_true", "default": None}
    add_mode = parser.add_mutually_exclusive_group(required=True).add_argument
    add_mode(
        "--hypothesis", **file_list, help="system outputs, one sentence a line; the first is the baseline"
    )
    add_mode("--corpus", type=Path, metavar="FILE", help="parallel documents for a model to translate")
    add_mode("--contrastive", type=Path, metavar="PATH", help="a contrastive set's directory or file")
    add = parser.add_argument
    add("--to", metavar="LANGUAGE", help="default: the reference's extension, or the set's language")
    add("--from", dest="source_language", metavar="LANGUAGE", help="default: the source's extension, or en")
    add("--samples", type=int, metavar="N", help="bootstrap samples; default: 10000")
    add("--json", action="store_true", help="print JSON instead of the tables")
    add("--html", type=Path, metavar="FILE", help="also write a report with plots and sentences")

    add = parser.add_argument_group("with --hypothesis").add_argument
    add("--reference", **file_list, help="one or more; a blank line ends a document")
    add("--source", type=Path, metavar="FILE", help="the text that was translated")
    add("--documents", type=Path, metavar="FILE", help="the line at which each document starts, from 0")
    add("--alignments", **file_list, help="0-1 pairs: the first reference's, then each hypothesis's")

    add = parser.add_argument_group("with --hypothesis or --corpus").add_argument
    add("--tokenize", metavar="T", help="sacreBLEU's tokeniser, such as 13a, intl or none")
    add("--lowercase", **flag, help="for BLEU and chrF")
    add("--lsa-corpus", type=Path, metavar="FILE", help="target-language text; default: the references")
    add("--align", nargs="?", const=DEFAULT_ALIGNER, metavar="ENCODER", help="align words; default: mBERT")

    add = parser.add_argument_group("with --corpus or --contrastive").add_argument
    add_model_arguments(add)
    add("--size", type=int, metavar="N", help="use only N sentences or items")
    add("--score-only", **flag, help="do not generate the pronouns of a contrastive set")
    add("--plain", **flag, help="raw model output, with no retries")


def run(options: Namespace) -> None:
    mode = next(name for name in MODE_OPTIONS if getattr(options, name))
    for name in get_specified_options(options, chain(*MODE_OPTIONS.values())):
        if name not in MODE_OPTIONS[mode]:
            raise CohesaError(f"--{name.replace('_', '-')} does not apply to --{mode}. Omit it.")
    if options.html:
        _check_html_path(options.html)

    # Lazy import: `--help` must not load sacreBLEU and NLTK.
    from cohesa.evaluation import as_html, as_json, as_text

    modes = {"hypothesis": _evaluate_files, "corpus": _evaluate_corpus, "contrastive": _evaluate_contrastive}
    report = modes[mode](options)
    if options.html:
        write_atomically(options.html, as_html(report).encode(errors="replace"))
    sys.stdout.buffer.write((as_json(report) if options.json else as_text(report)).encode())
    sys.stdout.buffer.flush()


def _evaluate_files(options: Namespace) -> "Report":
    from cohesa.evaluation import evaluate_files

    return evaluate_files(
        options.reference or [],
        options.hypothesis,
        target=options.to,
        source=options.source_language,
        source_file=options.source,
        documents=options.documents,
        alignments=options.alignments or [],
        settings=_build_settings(options),
    )


def _evaluate_corpus(options: Namespace) -> "Report":
    from cohesa.corpus import Corpus
    from cohesa.evaluation import evaluate_model

    languages = _get_languages(options, None)
    corpus = Corpus(options.corpus, *languages)  # Validates the files before the model download.
    translator = cohesa.Translator(*languages, **get_specified_options(options, TRANSLATOR_OPTIONS))
    return evaluate_model(translator, corpus, size=options.size, settings=_build_settings(options))


def _evaluate_contrastive(options: Namespace) -> "Report":
    from cohesa.evaluation import evaluate_contrastive, read_contrastive

    test_sets = read_contrastive(options.contrastive)
    languages = _get_languages(options, test_sets[0].target)
    translator = cohesa.Translator(*languages, **get_specified_options(options, TRANSLATOR_OPTIONS))
    sampling = get_specified_options(options, ("size", "samples"))
    return evaluate_contrastive(translator, test_sets, generate=not options.score_only, **sampling)


def _get_languages(options: Namespace, default_target: str | None) -> tuple[str, str]:
    if not (target := options.to or default_target):
        raise CohesaError("The target language is not known. Give --to.")
    return options.source_language or "en", target


def _build_settings(options: Namespace) -> "Settings":
    from cohesa.evaluation import Settings

    return Settings(**get_specified_options(options, ("samples", *METRIC_OPTIONS)))


def _check_html_path(path: Path) -> None:
    """A corpus has input files that no flag names, so only the extension can prevent overwriting one."""
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise CohesaError(f"{path} exists and is not HTML, so it is not replaced. Give --html a .html name.")
    check_outputs([path], [])
