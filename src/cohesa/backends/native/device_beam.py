"""`Beam` for many searches at once, as tensor operations that never synchronise with the host."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cohesa.backends.native.beam import BEAM_PRUNE_THRESHOLD, RECOMBINATION_LENGTH, SearchOutput
from cohesa.model.kernels.attention_metadata import IntArray
from cohesa.model.kernels.ops import top_k
from cohesa.model.kernels.transfer import copy_to_device
from cohesa.systems.base import TensorLogitsProcessor

NO_TOKEN = -1


@dataclass
class BeamState:
    """Dimension 0 of each tensor is the search."""

    scores: Tensor  # [searches, width], float64 as in `Beam`; -inf for a pruned hypothesis
    tokens: Tensor  # [searches, width]: the decoder's next input
    constraint_states: Tensor  # [searches, width]
    # [searches, width + 1, steps], padded with NO_TOKEN. Index `width` is the best finished hypothesis.
    history: Tensor
    lengths: Tensor  # [searches, 1], like all below: the tokens generated so far
    limits: Tensor
    finished_counts: Tensor
    best_scores: Tensor
    best_merits: Tensor  # `best_scores` after the length penalty


class DeviceBeam:
    """The parameters that the searches of one `BeamState` share."""

    def __init__(
        self, beam_size: int, end: int, length_penalty: float, constraint: TensorLogitsProcessor | None
    ) -> None:
        self.beam_size, self.end_token, self.length_penalty, self.constraint = (
            beam_size,
            end,
            length_penalty,
            constraint,
        )

    def create_state(
        self,
        tokens: Sequence[int],
        limits: Sequence[int],
        constraint_states: Sequence[int],
        device: torch.device,
    ) -> BeamState:
        """Each argument has one value for each search. `tokens` are the decoder's first inputs."""
        count, beam_size = len(tokens), self.beam_size
        inputs = copy_to_device(np.array([tokens, limits, constraint_states], np.int64), device)[:, :, None]
        scores = torch.full((count, beam_size), -torch.inf, dtype=torch.float64, device=device)
        best_scores = scores[:, :1].clone()
        scores[:, :1].zero_()
        return BeamState(
            scores=scores,
            tokens=inputs[0].repeat(1, beam_size),
            constraint_states=inputs[2].repeat(1, beam_size),
            history=inputs.new_full((count, beam_size + 1, RECOMBINATION_LENGTH), NO_TOKEN),
            lengths=inputs.new_zeros(count, 1),
            limits=inputs[1],
            finished_counts=inputs.new_zeros(count, 1),
            best_scores=best_scores,
            best_merits=best_scores,
        )

    def advance_state(self, state: BeamState, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Takes `logits` [searches * width, vocabulary].

        Returns each new hypothesis's parent [searches, width], and the report that `parse_report` reads.
        """
        beam_size = self.beam_size
        scores, parents, tokens = self._rank_candidates(state, logits)
        is_unpruned, ends = scores > scores[:, :1] - BEAM_PRUNE_THRESHOLD, tokens == self.end_token
        state.lengths = state.lengths + 1
        penalties = state.lengths.double() ** self.length_penalty

        finishing = (is_unpruned & ends)[:, :beam_size]
        end_scores, end_ranks = torch.where(finishing, scores[:, :beam_size], -torch.inf).max(1, keepdim=True)
        normalized_scores = end_scores / penalties
        improved = normalized_scores > state.best_merits
        state.finished_counts = state.finished_counts + finishing.sum(1, keepdim=True)
        state.best_scores = torch.where(improved, end_scores, state.best_scores)
        state.best_merits = torch.maximum(normalized_scores, state.best_merits)
        best_parents = torch.where(improved, parents.gather(1, end_ranks), beam_size)

        scores, ranks = torch.where(is_unpruned & ~ends, scores, -torch.inf).sort(
            descending=True, stable=True
        )
        scores, ranks = scores[:, :beam_size], ranks[:, :beam_size]
        parents, state.tokens = parents.gather(1, ranks), tokens.gather(1, ranks)
        history = select_hypotheses(state.history, torch.cat([parents, best_parents], 1))
        appended = torch.where(scores > -torch.inf, state.tokens, NO_TOKEN)
        appended = torch.constant_pad_nd(appended, (0, 1), NO_TOKEN)
        state.history = torch.cat([history, appended[:, :, None]], 2)

        endings = state.history[:, :beam_size, -RECOMBINATION_LENGTH:]
        if self.constraint:
            inherited = state.constraint_states.gather(1, parents)
            state.constraint_states = self.constraint.advance_states(inherited, state.tokens)
            endings = torch.cat([endings, state.constraint_states[:, :, None]], 2)
        duplicates = (endings[:, :, None] == endings[:, None]).all(3).tril(-1).any(2)
        state.scores = scores.masked_fill(duplicates, -torch.inf)
        return parents, self._build_report(state, penalties)

    def _rank_candidates(self, state: BeamState, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The scores, parents and tokens of each search's candidates, best first."""
        count = min(self.beam_size + 1, logits.shape[1])
        end_logits = logits.unflatten(0, (-1, self.beam_size))[:, :, self.end_token]
        end_logits.masked_fill_(state.lengths == 0, -torch.inf)  # No translation is empty.
        if self.constraint:
            self.constraint.process_rows(logits, state.constraint_states.flatten())
        log_probabilities, tokens = top_k(logits, count)
        totals = state.scores[:, :, None] + log_probabilities.view(-1, self.beam_size, count)
        # A pruned hypothesis may give NaN, which would sort first.
        totals = totals.nan_to_num(-torch.inf, neginf=-torch.inf)
        scores, indices = totals.flatten(1).sort(descending=True, stable=True)
        return scores, indices // count, tokens.view(len(scores), -1).gather(1, indices)

    def _build_report(self, state: BeamState, penalties: Tensor) -> Tensor:
        """[searches, 3 + steps], int64: done, complete, the bits of the score, and the tokens."""
        leading_scores, complete = state.scores[:, :1], state.finished_counts > 0
        # This also holds if no hypothesis is left, since `leading_scores` is then -inf.
        unbeaten = state.best_merits >= leading_scores / penalties
        done = unbeaten | (state.finished_counts >= self.beam_size) | (state.lengths >= state.limits)
        scores = torch.where(complete, state.best_scores, leading_scores)
        tokens = torch.where(complete, state.history[:, -1], state.history[:, 0])
        return torch.cat([done.long(), complete.long(), scores.view(torch.int64), tokens], 1)


def parse_report(report: IntArray) -> dict[int, SearchOutput]:
    """The results of the searches that are done, by index."""
    indices = report[:, 0].nonzero()[0]
    rows = report[indices]
    scores, flags = rows[:, 2].view(np.float64).tolist(), rows[:, 1].tolist()
    return {
        index: SearchOutput(tuple(tokens[tokens != NO_TOKEN].tolist()), score, bool(complete))
        for index, tokens, score, complete in zip(indices.tolist(), rows[:, 3:], scores, flags)
    }


def select_hypotheses(values: Tensor, parents: Tensor) -> Tensor:
    """[searches, hypotheses, n] -> [searches, parents, n]"""
    return values.gather(1, parents[:, :, None].expand(-1, -1, values.shape[2]))
