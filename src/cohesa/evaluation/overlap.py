"""BLEU and chrF, with sacreBLEU's statistics and scores, and our resampling."""

from collections.abc import Mapping, Sequence

import numpy as np
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric

from cohesa.errors import CohesaError, summarize_error
from cohesa.evaluation.bootstrap import Bootstrap, FloatArray
from cohesa.evaluation.report import Row


class NGramMetric:
    """One metric for several systems. It calls the same private methods as sacreBLEU's significance tests."""

    def __init__(self, metric: Metric, systems: Mapping[str, Sequence[str]]) -> None:
        self._metric = metric
        self.signature = str(metric.get_signature())
        self._statistics = {
            name: np.array(metric._extract_corpus_statistics(texts, None)) for name, texts in systems.items()
        }

    def compare(self, bootstrap: Bootstrap) -> Row:
        return bootstrap.compare(self._statistics, self._compute_scores)

    def score_sentences(self, system: str) -> FloatArray:
        return self._compute_scores(self._statistics[system])

    def _compute_scores(self, sums: FloatArray) -> FloatArray:
        return np.array([self._metric._compute_score_from_stats(row).score for row in sums.tolist()])


def create_bleu(
    references: Sequence[Sequence[str]], language: str | None, tokenize: str | None, lowercase: bool
) -> BLEU:
    if tokenize is not None and tokenize not in BLEU.TOKENIZERS:
        raise CohesaError(f"There is no tokeniser {tokenize!r}. Use one of: {', '.join(BLEU.TOKENIZERS)}.")
    try:
        return BLEU(lowercase, force=True, tokenize=tokenize, trg_lang=language or "", references=references)
    except (RuntimeError, ImportError, OSError) as error:  # Some need a package or a download.
        raise CohesaError(
            f"sacreBLEU cannot load its tokeniser: {summarize_error(error)}. Choose another with --tokenize."
        ) from error


def create_chrf(references: Sequence[Sequence[str]], lowercase: bool) -> CHRF:
    return CHRF(lowercase=lowercase, references=references)
