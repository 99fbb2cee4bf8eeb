"""Drafts for training samples. They come from the model that the run starts from, so a run can resume."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from random import Random

import torch
from torch import Tensor

from cohesa.backends.engine import Engine
from cohesa.backends.native.drafts import DraftGenerator
from cohesa.backends.native.searcher import BeamSearcher, SearchTask
from cohesa.model.device import cast_model, choose_precision
from cohesa.model.kv_cache import Tokens
from cohesa.systems.base import ModelInput
from cohesa.systems.model import TranslationModel
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import Sample

# CADec's noisy drafts
REFERENCE_PROBABILITY, TEMPERATURE = 0.5, 0.5
REFERENCE_NOISE_RATIO, SAMPLE_NOISE_RATIO = 0.2, 0.1


class Drafter:
    def __init__(self, model: TranslationModel, recipe: Recipe, device: torch.device) -> None:
        self.recipe, self.model = recipe, model.create_frozen_copy()
        self.text_tokens = sorted(model.vocabulary.target.texts)
        cast_model(self.model, device, choose_precision(None, device, overflows_float16=True))
        self.engine = Engine(BeamSearcher(self.model, torch.get_num_threads()))
        self.drafts = cache(partial(DraftGenerator, self.model, beam_size=1))  # for each corpus

    def __call__(self, samples: Sequence[Sample], step: int) -> list[Sample]:
        from_reference = Random(f"draft {self.recipe.seed} {step}").random() < REFERENCE_PROBABILITY
        windows = self.engine.run_tasks(self._add_draft(sample, from_reference) for sample in samples)
        return [
            sample._replace(example=sample.example._replace(window=window))
            for sample, window in zip(samples, windows)
        ]

    def _add_draft(self, sample: Sample, from_reference: bool) -> SearchTask[ModelInput]:
        (window, reference), drafts = sample.example, self.drafts(sample.input_builder)
        if not self.model.system.uses_target_context:
            window = replace(window, context=tuple(pair.without_target() for pair in window.context))
        if self.recipe.noisy_drafts and window.context:
            rng = Random(f"draft {sample.seed}")
            if from_reference:
                tokens = self._corrupt_tokens(reference[:-1], REFERENCE_NOISE_RATIO, rng)
            else:
                noise = partial(self._sample_gumbel_noise, torch.Generator().manual_seed(rng.getrandbits(63)))
                tokens = self._corrupt_tokens(
                    (yield from drafts.generate_tokens(window.source, noise)), SAMPLE_NOISE_RATIO, rng
                )
            window = replace(window, draft=drafts.build_pair(window.source, tokens))
        return (yield from drafts.add_drafts(window))

    def _corrupt_tokens(self, tokens: Tokens, ratio: float, rng: Random) -> Tokens:
        return [rng.choice(self.text_tokens) if rng.random() < ratio else token for token in tokens]

    def _sample_gumbel_noise(self, generator: torch.Generator, beams: Sequence[Tokens]) -> Tensor:
        """Gumbel noise, with which greedy search samples at `TEMPERATURE`."""
        vocabulary_size = (
            self.model.transformer.architecture.decoder.vocabulary + self.model.config.added_tokens
        )
        uniform = torch.rand(len(beams), vocabulary_size, generator=generator)
        return -TEMPERATURE * (-uniform.log()).log().to(self.model.suppress_token_ids.device)
