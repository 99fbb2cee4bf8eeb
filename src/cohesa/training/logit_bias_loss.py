"""The loss of a system that only biases the logits of listed words. The base's features are cached."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cohesa.backends.native.teacher_forcing import Example, TeacherForcedPass
from cohesa.model.device import cast_model, choose_precision
from cohesa.model.kernels.attention_metadata import IntArray, KeyIndices, flatten, get_lengths
from cohesa.model.kernels.ops import use_fused_kernels
from cohesa.model.kv_cache import Tokens
from cohesa.systems.agreement import MIDDLE_STATES_TABLE, Agreement, apply_logit_bias, get_token_distances
from cohesa.systems.base import ModelInput
from cohesa.systems.model import TranslationModel
from cohesa.training.distillation import WordChoices
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import Sample

MIN_PROBABILITY = 0.05  # of all listed words; positions below it are not trained on
MAX_CACHE_BYTES = 4 << 30  # Features past this size are recomputed on each use.
FEATURE_BATCH_SIZE = 24


class BaseFeatures(NamedTuple):
    """The base model's outputs for one translation."""

    states: Tensor  # [tokens, width]
    scores: Tensor  # [tokens, listed tokens], as log-probabilities


class LogitBiasLoss(nn.Module):
    def __init__(self, model: TranslationModel, recipe: Recipe, device: torch.device) -> None:
        super().__init__()
        assert isinstance(model.system, Agreement)
        self.model, self.system = model, model.system
        self.choices = WordChoices(model.vocabulary.target, recipe.choices, self.system.tokens.tolist())
        self.feature_cache = _FeatureCache(model, device, int8=recipe.int8)

    def count_tokens(self, sample: Sample) -> int:
        return len(sample.example.target)

    def forward(self, samples: Sequence[Sample], step: int) -> tuple[Tensor, Tensor]:
        """The KL divergence from the soft labels, and a mask loss of zero."""
        windows = [sample.example.window for sample in samples]
        requested = [
            [*(pair[:2] for pair in window.context), (window.source, window.start + target[:-1])]
            for window, target in (sample.example for sample in samples)
        ]
        features_by_key = self.feature_cache(list(chain.from_iterable(requested)))
        states, distances, positions, scores, labels = [], [], [], [], []
        for sample, window, (*earlier, current) in zip(samples, windows, requested):
            features, target = features_by_key[current], sample.example.target
            probabilities = features.scores[-len(target) :].exp()
            rows = _select_positions(probabilities)
            states += [*(features_by_key[key].states[1:] for key in earlier), features.states]
            distances.append(get_token_distances(window.context) + [0] * len(features.states))
            positions.append(len(distances[-1]) - len(target) + rows)
            scores.append(features.scores[-len(target) :][rows])
            labels.append(self.choices.apply_reference(probabilities, target, sample.choices)[rows])
        all_states = torch.cat(states).float()
        starts = flatten([accumulate(map(len, distances[:-1]), initial=0)]).repeat(get_lengths(positions))
        keys = KeyIndices(np.arange(len(all_states)), starts, flatten(positions) + 1)
        table = self.system.compute_kv(all_states, flatten(distances))
        biases = self.system.compute_biases(all_states[starts + keys.counts - 1], table, keys)
        result = apply_logit_bias(torch.cat(scores), biases.float())
        total = functional.kl_div(result, torch.cat(labels).expand_as(result), reduction="sum")
        return total / len(result), result.new_zeros(())


def _select_positions(probabilities: Tensor) -> IntArray:
    """At least one position, so that every rank has a gradient."""
    total = probabilities.sum(1).cpu().numpy()
    return np.flatnonzero(total >= min(MIN_PROBABILITY, total.max()))


class _FeatureCache:
    def __init__(self, model: TranslationModel, device: torch.device, *, int8: bool) -> None:
        self.base, self.byte_count = model.create_frozen_copy(), 0
        self.entries: dict[tuple[Tokens, Tokens], BaseFeatures] = {}
        is_t5 = model.transformer.architecture.family == "t5"
        cast_model(
            self.base, device, choose_precision(None if int8 else "float32", device, overflows_float16=is_t5)
        )

    def __call__(
        self, requested: Sequence[tuple[Tokens, Tokens]]
    ) -> dict[tuple[Tokens, Tokens], BaseFeatures]:
        """Keyed by the source, and the target with its start tokens."""
        result = {key: self.entries[key] for key in requested if key in self.entries}
        missing = sorted({key for key in requested if key not in result})
        for start in range(0, len(missing), FEATURE_BATCH_SIZE):
            batch_keys = missing[start : start + FEATURE_BATCH_SIZE]
            for key, features in zip(batch_keys, self._compute_features(batch_keys)):
                result[key] = features
                if self.byte_count < MAX_CACHE_BYTES:
                    self.entries[key] = features
                    self.byte_count += features.states.nbytes + features.scores.nbytes
        return result

    def _compute_features(self, sentences: Sequence[tuple[Tokens, Tokens]]) -> list[BaseFeatures]:
        end, listed_tokens = self.base.vocabulary.end, self.base.system.get_buffer("tokens")
        examples = [
            Example(ModelInput(tuple(source), tuple(target[:1])), (*target[1:], end))
            for source, target in sentences
        ]
        with (
            use_fused_kernels(torch.get_num_threads()),
            torch.autocast(listed_tokens.device.type, enabled=False),
        ):
            forced_pass = TeacherForcedPass(self.base, examples)
            logits = forced_pass.compute_logits()
            scores = logits[:, listed_tokens] - logits.logsumexp(1, keepdim=True)
            states = forced_pass.cache.tables[MIDDLE_STATES_TABLE][
                flatten(run.slots for run in forced_pass.sequences)
            ]
        token_counts = [len(target) for _, target in sentences]
        return list(map(BaseFeatures, states.split(token_counts), scores.split(token_counts)))
