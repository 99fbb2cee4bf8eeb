"""Counts degenerate outputs of context-aware decoding, which contrastive accuracy does not detect."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sacrebleu.metrics import CHRF


class DegenerationCounts(NamedTuple):
    empty: int
    repeated: int  # identical to the previous sentence
    shifted: int  # by chrF, closer to a neighbour's context-free translation than to its own


def count_faults(documents: Iterable[Sequence[str]], alone: Iterable[Sequence[str]]) -> DegenerationCounts:
    """`alone` holds the context-free translations. A repetition that also occurs there is not counted."""
    metric = CHRF()
    empty = repeated = shifted = 0
    for translations, baselines in zip(documents, alone, strict=True):
        for index, (text, baseline) in enumerate(zip(translations, baselines, strict=True)):
            empty += not text.strip()
            repeated += index > 0 and text == translations[index - 1] and baseline != baselines[index - 1]
            if text != baseline:
                score = metric.sentence_score(text, [baseline]).score
                neighbours = baselines[max(0, index - 1) : index + 2]
                shifted += metric.sentence_score(text, neighbours).score > score  # max over references
    return DegenerationCounts(empty, repeated, shifted)
