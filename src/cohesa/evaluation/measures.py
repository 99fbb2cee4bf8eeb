"""Scores translations against references, with every metric that the inputs allow."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from cohesa.corpus import read_documents
from cohesa.errors import CohesaError
from cohesa.evaluation.aligner import Aligner
from cohesa.evaluation.bootstrap import DEFAULT_SAMPLES, MIN_UNITS, Bootstrap
from cohesa.evaluation.discourse import Alignments, DiscourseEvaluator, Documents
from cohesa.evaluation.overlap import NGramMetric, create_bleu, create_chrf
from cohesa.evaluation.report import MAX_DIFFERENCES, REFERENCE, Difference, Report
from cohesa.text.languages import get_base_language, normalize_language_code

TOKENIZED_RATIO = 0.5  # of sentences that end in " ."


@dataclass(frozen=True)
class Settings:
    tokenize: str | None = None  # sacreBLEU tokenizer; defaults to sacreBLEU's choice for the language
    lowercase: bool = False
    samples: int = DEFAULT_SAMPLES
    lsa_corpus: str | os.PathLike[str] | None = None  # defaults to the references
    align: str | None = None  # name or directory of a multilingual encoder


class Evaluator:
    """Loads the resources in `settings` eagerly, so that errors surface before anything is translated."""

    def __init__(
        self, settings: Settings | None, source: str, target: str | None, *, alignable: bool
    ) -> None:
        self._settings = settings = settings or Settings()
        if settings.align and not alignable:
            raise CohesaError("--align needs the source text and no alignment files. Give --source alone.")
        self._source = get_base_language(normalize_language_code(source))
        self._target = get_base_language(normalize_language_code(target)) if target else None
        self.bootstrap = Bootstrap(settings.samples)
        create_bleu([[""]], self._target, settings.tokenize, settings.lowercase)
        self._lsa_corpus = read_documents(Path(settings.lsa_corpus)) if settings.lsa_corpus else None
        self._aligner = Aligner(settings.align) if settings.align else None

    def build_report(
        self,
        references: Sequence[Documents],
        systems: Mapping[str, Documents],
        sources: Documents | None = None,
        alignments: Alignments | None = None,
        has_boundaries: bool = True,
    ) -> Report:
        _check_shapes(references, systems, sources)
        reference = references[0]
        title = f"{sum(map(len, reference))} sentences" + f" in {len(reference)} documents" * has_boundaries
        report = Report(title.replace(" 1 documents", " one document"), list(systems))
        self._add_overlap(report, references, systems, sources, has_boundaries)
        if not has_boundaries:
            report.notes.append(
                "Document BLEU, lexical cohesion, LSA coherence and term consistency are left out: nothing "
                "marks the documents. Put a blank line between them, or give an index with --documents."
            )
        elif len(reference) < MIN_UNITS:
            report.notes.append(f"Measures of whole documents have intervals from {MIN_UNITS} documents up.")
        if self._target:
            discourse = DiscourseEvaluator(report, self.bootstrap, self._source, self._target)
            texts = {**systems, REFERENCE: reference}
            if self._aligner and sources:
                alignments = self._aligner.align(sources, texts)
                report.signatures["Alignment"] = self._aligner.signature
            if alignments:
                discourse.add_alignment_metrics(alignments, sources is not None, has_boundaries)
            else:
                report.notes.append(
                    "Pronouns, APT, nouns and term consistency are left out: they need word alignments. "
                    "Give --align or, with --hypothesis, your own --alignments."
                )
            if has_boundaries:
                discourse.add_cohesion(texts)
                if self._lsa_corpus is None:
                    # Fitting on adjacent sentences would bias the coherence score towards the reference.
                    sentences = [[text] for document in chain(*references) for text in document]
                    discourse.add_coherence(texts, sentences, "references")
                else:
                    discourse.add_coherence(texts, self._lsa_corpus, str(self._settings.lsa_corpus))
        else:
            report.notes.append("The discourse measures are left out: they need the language. Give --to.")
        report.signatures["Bootstrap"] = self.bootstrap.signature
        return report

    def _add_overlap(
        self,
        report: Report,
        references: Sequence[Documents],
        systems: Mapping[str, Documents],
        sources: Documents | None,
        has_boundaries: bool,
    ) -> None:
        options = self._target, self._settings.tokenize, self._settings.lowercase
        ref_texts = [list(chain(*documents)) for documents in references]
        hyp_texts = {name: list(chain(*documents)) for name, documents in systems.items()}
        metrics = {
            "BLEU": NGramMetric(create_bleu(ref_texts, *options), hyp_texts),
            "chrF": NGramMetric(create_chrf(ref_texts, self._settings.lowercase), hyp_texts),
        }
        if has_boundaries:
            hyp_documents = {name: list(map(" ".join, documents)) for name, documents in systems.items()}
            ref_documents = [list(map(" ".join, documents)) for documents in references]
            metrics["Document BLEU"] = NGramMetric(create_bleu(ref_documents, *options), hyp_documents)
        for name, metric in metrics.items():
            report.scores[name] = metric.compare(self.bootstrap)
            report.signatures[name] = metric.signature
        for name, texts in hyp_texts.items():
            if options[1] != "none" and np.mean([text.endswith(" .") for text in texts]) > TOKENIZED_RATIO:
                report.notes.append(f"{name} looks tokenised. Detokenise it, or give --tokenize none.")
        for name in report.systems[1:]:
            report.differences[name] = _find_differences(
                metrics["chrF"], name, systems, references[0], sources
            )


def evaluate(
    references: Sequence[Documents],
    systems: Mapping[str, Documents],
    *,
    target: str | None = None,
    source: str = "en",
    sources: Documents | None = None,
    settings: Settings | None = None,
) -> Report:
    """Each reference and system is a list of documents, which are lists of sentences.

    The first system is the baseline. The discourse measures use the first reference.
    """
    evaluator = Evaluator(settings, source, target, alignable=sources is not None)
    return evaluator.build_report(references, systems, sources)


def split_into_documents[T](values: Iterable[T], documents: Documents) -> list[list[T]]:
    """Split `values`, one per sentence, into lists with the lengths of `documents`."""
    iterator = iter(values)
    return [list(islice(iterator, len(document))) for document in documents]


def _check_shapes(
    references: Sequence[Documents], systems: Mapping[str, Documents], sources: Documents | None
) -> None:
    if not (references and systems and references[0] and all(references[0])):
        raise CohesaError("There is nothing to compare. Give a reference, a system and no empty document.")
    if REFERENCE in systems:
        raise CohesaError(f"A system cannot be called {REFERENCE!r}. Give it another name.")
    texts = {f"Reference {number}": documents for number, documents in enumerate(references, 1)}
    texts |= {f"System {name!r}": documents for name, documents in systems.items()}
    for name, documents in (texts | ({} if sources is None else {"The source": sources})).items():
        if any(isinstance(document, str) for document in documents):
            raise TypeError(f'{name} must be a list of documents, such as [["One.", "Two."], ["Three."]].')
        if list(map(len, documents)) != list(map(len, references[0])):
            raise CohesaError(
                f"{name} has {sum(map(len, documents))} sentences in {len(documents)} documents, not split "
                "as in the first reference. Give one sentence for each of its sentences."
            )


def _find_differences(
    chrf: NGramMetric, name: str, systems: Mapping[str, Documents], ref: Documents, sources: Documents | None
) -> list[Difference]:
    baseline = next(iter(systems))
    gains = chrf.score_sentences(name) - chrf.score_sentences(baseline)
    positions = [(doc, offset) for doc, document in enumerate(ref) for offset in range(len(document))]
    # Weight by length, or the largest gaps would all be in one-word sentences.
    gaps = abs(gains) * [len(text) for text in chain(*ref)]
    differences = []
    for index in np.argsort(-gaps, kind="stable")[: min(MAX_DIFFERENCES, np.count_nonzero(gaps))]:
        doc, offset = positions[index]
        inputs = {
            "Sentence before": ref[doc][offset - 1] if offset else "",
            "Source": sources[doc][offset] if sources else "",
            "Reference": ref[doc][offset],
        }
        location = f"Document {doc + 1}, sentence {offset + 1}" if len(ref) > 1 else f"Sentence {offset + 1}"
        outputs = systems[baseline][doc][offset], systems[name][doc][offset]
        differences.append(Difference(location, float(gains[index]), "chrF", inputs, *outputs))
    return differences
