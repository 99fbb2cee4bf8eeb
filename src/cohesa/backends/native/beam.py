"""Beam search for one sentence: hypothesis selection, pruning and termination."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from cohesa.backends.native.cross_attention import Heads
from cohesa.backends.native.logits_processors import Scorer
from cohesa.model.kv_cache import Slots
from cohesa.systems.base import LogitsProcessor, ModelInput

BEAM_PRUNE_THRESHOLD = 1.0  # nats below the best score at which a hypothesis is pruned
RECOMBINATION_LENGTH = 3  # Hypotheses that share a suffix this long are recombined.


@dataclass(frozen=True)
class SearchRequest:
    window: ModelInput
    beam_size: int
    max_new_tokens: int  # tokens
    logits_processors: tuple[LogitsProcessor, ...] = ()
    scorer: Scorer | None = None
    alignment_heads: Heads = ()


class SearchOutput(NamedTuple):
    tokens: tuple[int, ...]  # without the end token
    score: float  # the log-probability of all tokens, the end token too
    is_complete: bool  # False if the limit stopped it
    alignment: Tensor | None = None  # [tokens, source tokens]
    slots: Sequence[int] = ()  # of the start and the tokens, if it is complete


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...]
    score: float
    logits_processors: tuple[LogitsProcessor, ...]
    slots: Slots  # of the decoded inputs, which exclude the last token


class Beam:
    def __init__(self, request: SearchRequest, end: int, length_penalty: float = 1.0) -> None:
        self.length_penalty = length_penalty
        self.request = request
        self.end_token = end
        self.live = [Hypothesis((), 0.0, request.logits_processors, [])]
        self.finished: list[SearchOutput] = []

    def process_logits(self, logits: Tensor) -> None:
        """`logits` has a row for each live hypothesis."""
        if self.request.scorer:
            logits += self.request.scorer([hypothesis.tokens for hypothesis in self.live]).to(logits.device)
        for row, hypothesis in zip(logits, self.live):
            for processor in hypothesis.logits_processors:
                processor.process_logits(row)

    def advance(
        self, scores: Sequence[Sequence[float]], tokens: Sequence[Sequence[int]], slots: Sequence[Slots]
    ) -> SearchOutput | None:
        """Takes the best next tokens of each live hypothesis. Returns the result once there is one."""
        parents, beam_size = self.live, self.request.beam_size
        min_score = max(parent.score + row[0] for parent, row in zip(parents, scores)) - BEAM_PRUNE_THRESHOLD
        candidates = sorted(
            (-(parent.score + score), index, token)
            for index, parent in enumerate(parents)
            for score, token in zip(scores[index], tokens[index])
            if parent.score + score > min_score
        )
        self.live = []
        endings: list[object] = []  # A recombined hypothesis still counts, so no worse one replaces it.
        for rank, (cost, index, token) in enumerate(candidates):
            parent = parents[index]
            if token == self.end_token and rank < beam_size:
                self.finished.append(SearchOutput(parent.tokens, -cost, is_complete=True, slots=slots[index]))
            elif token != self.end_token and len(endings) < beam_size:
                constraints = parent.logits_processors and tuple(
                    processor.advance(token) for processor in parent.logits_processors
                )
                extended_tokens = (*parent.tokens, token)
                if (ending := (extended_tokens[-RECOMBINATION_LENGTH:], constraints)) not in endings:
                    self.live.append(Hypothesis(extended_tokens, -cost, constraints, slots[index]))
                endings.append(ending)

        best = max(self.finished, key=self._normalize_score, default=None)
        best_live = (self.live or parents)[0]
        if not self.live or len(best_live.tokens) >= self.request.max_new_tokens:
            return best or SearchOutput(best_live.tokens, best_live.score, is_complete=False)
        if best and (
            len(self.finished) >= beam_size or self._normalize_score(best) >= self._normalize_score(best_live)
        ):
            return best
        return None

    def _normalize_score(self, candidate: SearchOutput | Hypothesis) -> float:
        length = len(candidate.tokens) + isinstance(candidate, SearchOutput)  # with the end token
        return candidate.score / length**self.length_penalty
