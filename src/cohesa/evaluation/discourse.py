"""The discourse metrics of the HAN paper: checks which ones the inputs allow, and adds their rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from cohesa.cohesion.wordnet import load_wordnet
from cohesa.errors import CohesaError
from cohesa.evaluation import aligned
from cohesa.evaluation.aligned import AlignedPair
from cohesa.evaluation.bootstrap import Bootstrap
from cohesa.evaluation.coherence import LSASpace
from cohesa.evaluation.cohesion import compute_lexical_cohesion
from cohesa.evaluation.pronouns import PRONOUNS
from cohesa.evaluation.report import REFERENCE, Report
from cohesa.evaluation.words import has_word_lists

Documents = Sequence[Sequence[str]]
Alignments = Mapping[str, Sequence[Sequence[AlignedPair]]]  # [system or reference][document][sentence]


class DiscourseEvaluator:
    """Adds a row to `report` for each metric, or a note that says why it was skipped."""

    def __init__(self, report: Report, bootstrap: Bootstrap, source: str, target: str) -> None:
        self._report, self._bootstrap, self._source, self._target = report, bootstrap, source, target

    def add_alignment_metrics(self, alignments: Alignments, has_source: bool, has_boundaries: bool) -> None:
        source, target = self._source, self._target
        sentences = {name: list(chain(*documents)) for name, documents in alignments.items()}
        references = sentences[REFERENCE]

        def add_row(metric: str, count: Callable[..., tuple[float, int]], *args: Iterable[object]) -> None:
            counts = {name: list(map(count, references, system, *args)) for name, system in sentences.items()}
            self._add_row(metric, counts)

        no_pronouns = f"pronouns are listed only for {', '.join(PRONOUNS)}"
        no_source = (
            not has_source and "it needs the source text; give --source",
            source == target and "it needs the source language; give --from",
        )
        if self._check_inputs("Pronouns", target not in PRONOUNS and no_pronouns):
            add_row("Pronouns", partial(aligned.count_correct_pronouns, language=target))
        if self._check_inputs("APT", *no_source, not {source, target} <= PRONOUNS.keys() and no_pronouns):
            add_row("APT", partial(aligned.compute_apt, source=source, target=target))
        untagged = source != "en" and "one side must be English, the only language that is tagged"
        if target == "en" or self._check_inputs("Nouns", untagged, *no_source, _check_language(target)):
            nouns = [aligned.find_reference_nouns(reference, target) for reference in references]
            add_row("Nouns", partial(aligned.count_correct_words, language=target), nouns)
        blockers = *no_source, _check_language(source), _check_language(target)
        if has_boundaries and self._check_inputs("Term consistency", *blockers):
            count = partial(aligned.count_consistent_terms, source=source, target=target)
            self._add_row(
                "Term consistency", {name: list(map(count, alignments[name])) for name in alignments}
            )

    def add_cohesion(self, texts: Mapping[str, Documents]) -> None:
        if not self._check_inputs("Lexical cohesion", _check_language(self._target)):
            return
        wordnet = None
        if self._target == "en":
            try:
                wordnet = load_wordnet()
            except CohesaError as error:
                self._report.notes.append(f"Lexical cohesion counts repetition only. {error}")
        metric = "Lexical cohesion" if wordnet else "Lexical cohesion (repetition only)"
        score_fn = partial(compute_lexical_cohesion, language=self._target, wordnet=wordnet)
        self._add_mean(metric, texts, score_fn)
        if wordnet:
            self._report.signatures[metric] = f"wordnet:{wordnet.version}"

    def add_coherence(self, texts: Mapping[str, Documents], corpus: Documents, origin: str) -> None:
        if not self._check_inputs("LSA coherence", _check_language(self._target)):
            return
        try:
            space = LSASpace(corpus, self._target)
        except CohesaError as error:
            self._report.notes.append(f"LSA coherence is left out. {error}")
        else:
            self._add_mean("LSA coherence", texts, space.compute_coherence)
            self._report.signatures["LSA coherence"] = f"space:{origin}|{space.signature}"

    def _check_inputs(self, metric: str, *blockers: str | bool) -> bool:
        if blocker := next(filter(None, blockers), None):
            self._report.notes.append(f"{metric} is left out: {blocker}.")
        return not blocker

    def _add_mean(
        self, metric: str, texts: Mapping[str, Documents], score_fn: Callable[[Sequence[str]], float | None]
    ) -> None:
        scores = {name: map(score_fn, documents) for name, documents in texts.items()}
        self._add_row(metric, {name: [(x or 0, x is not None) for x in scores[name]] for name in scores})

    def _add_row(self, metric: str, fractions: Mapping[str, Sequence[tuple[float, int]]]) -> None:
        row = self._bootstrap.compare_ratios(fractions)
        if REFERENCE in row:
            row[REFERENCE] = replace(row[REFERENCE], p=None)
        if self._check_inputs(metric, not row and "the text has nothing for it to count"):
            self._report.scores[metric] = row


def _check_language(language: str) -> str | bool:
    return not has_word_lists(language) and f"there are no stop words or lemmas for {language}"
