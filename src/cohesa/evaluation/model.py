"""Evaluates a model on a corpus, with its own output as context and under the context ablations."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from cohesa.corpus import Corpus
from cohesa.errors import CohesaError
from cohesa.evaluation import controls
from cohesa.evaluation.controls import NO_CONTEXT, OTHER_DOCUMENT, WITH_CONTEXT, Context, Model
from cohesa.evaluation.degeneration import count_faults
from cohesa.evaluation.discourse import Documents
from cohesa.evaluation.measures import Evaluator, Settings, split_into_documents
from cohesa.evaluation.report import Report, Score, format_signature

Pairs = Sequence[tuple[str, str]]


def evaluate_model(
    model: Model,
    corpus: str | os.PathLike[str] | Iterable[Pairs],
    *,
    size: int | None = None,
    settings: Settings | None = None,
) -> Report:
    """`corpus` is a path, or documents of (source, reference). Only its first `size` sentences are used."""
    controls.check_size(size)
    if isinstance(corpus, str | os.PathLike):
        corpus = Corpus(Path(corpus), model.source, model.target)
    documents = list(truncate_corpus(corpus, size))
    sources = [[source for source, _ in document] for document in documents]
    references = [[target for _, target in document] for document in documents]
    evaluator = Evaluator(settings, model.source, model.target, alignable=True)

    outputs = {NO_CONTEXT: _translate_sentences(model, [Context()] * sum(map(len, sources)), sources)}
    if model.context:
        outputs[WITH_CONTEXT] = model.translate_documents(sources)
    if model.context and len(documents) > 1:
        distractors = _build_contexts(sources, outputs[WITH_CONTEXT], model.context, OTHER_DOCUMENT)
        outputs[OTHER_DOCUMENT] = _translate_sentences(model, distractors, sources)
    report = evaluator.build_report([references], outputs, sources)
    files = corpus.files if isinstance(corpus, Corpus) else None
    signature = format_signature(files=files, size=size or "all")
    report.signatures = {"Model": controls.describe_model(model), "Corpus": signature} | report.signatures

    for name, translations in outputs.items():
        counts = count_faults(translations, outputs[NO_CONTEXT])._asdict()
        for kind in ["empty"] if name == NO_CONTEXT else counts:  # It is the baseline for the others.
            report.scores.setdefault(f"{kind.title()} sentences", {})[name] = Score(counts[kind])
    if isinstance(corpus, Corpus):
        report.notes += [f"Pairs skipped for {reason}: {count}." for reason, count in corpus.skipped.items()]
    if len(documents) == 1:
        report.notes.append("All sentences are taken as one document. If they are several, mark them.")
    if not model.context:
        report.notes.append(controls.SENTENCE_LEVEL_NOTE)
        return report
    if OTHER_DOCUMENT not in outputs:
        report.notes.append(controls.SINGLE_DOCUMENT_NOTE)
    try:
        scores = {}
        for name in outputs:
            contexts = _build_contexts(sources, references, model.context, name)
            scores[name] = controls.score_in_context(model, contexts, chain(*documents))
        report.scores[controls.CXMI] = controls.compute_cxmi(scores, evaluator.bootstrap)
    except CohesaError as error:  # A sentence can be too long to score, yet be translated in parts.
        report.notes.append(f"CXMI is left out. {error}")
    return report


def truncate_corpus(corpus: Iterable[Pairs], size: int | None) -> Iterator[Pairs]:
    for document in filter(None, corpus):
        yield document[:size]
        if size is not None and (size := size - len(document)) <= 0:
            return


def _build_contexts(sources: Documents, targets: Documents, size: int, condition: str) -> list[Context]:
    """OTHER_DOCUMENT takes its context from the next document, at the true context's length if possible."""
    contexts = []
    for doc_index, document in enumerate(sources):
        context_doc = (doc_index + (condition == OTHER_DOCUMENT)) % len(sources)
        for index in range(len(document)):
            length = 0 if condition == NO_CONTEXT else min(size, index, len(sources[context_doc]))
            start = (index - length) % (len(sources[context_doc]) - length + 1)
            window = slice(start, start + length)
            contexts.append(Context(sources[context_doc][window], targets[context_doc][window]))
    return contexts


def _translate_sentences(model: Model, contexts: Sequence[Context], sources: Documents) -> list[list[str]]:
    return split_into_documents(controls.translate_in_context(model, contexts, chain(*sources)), sources)
