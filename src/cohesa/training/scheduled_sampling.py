"""Scheduled sampling, against exposure bias: some decoder inputs become the model's predictions."""

import math
from collections.abc import Sequence
from itertools import accumulate
from random import Random

import torch

from cohesa.backends.native.teacher_forcing import TeacherForcedPass
from cohesa.model.kv_cache import DecoderSequence
from cohesa.systems.model import TranslationModel
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import Sample


def compute_gold_probability(decay: float, epoch: int) -> float:
    """P_o"""
    return decay / (decay + math.exp(min(epoch / decay, 700)))


@torch.no_grad()
def mix_predictions(
    model: TranslationModel, forced_pass: TeacherForcedPass, samples: Sequence[Sample], recipe: Recipe
) -> list[DecoderSequence]:
    """Tokens that are not text, such as separators, are neither replaced nor inserted."""
    text_tokens = model.vocabulary.target.texts
    inputs = [list(run.tokens) for run in forced_pass.sequences]
    chosen = []  # the run, the position in it, and the row that predicts that position
    for index, (sample, first_row) in enumerate(zip(samples, accumulate(map(len, inputs), initial=0))):
        rng, keep_probability = (
            Random(f"mix {sample.seed}"),
            compute_gold_probability(recipe.mixing_decay, sample.epoch),
        )
        positions = range(len(sample.example.window.start), len(inputs[index]))
        chosen += [
            (index, position, first_row + position - 1)
            for position in positions
            if inputs[index][position] in text_tokens and rng.random() > keep_probability
        ]
    states = model.transformer.decode(forced_pass.sequences, forced_pass.cache, forced_pass.hooks)
    logits = model.transformer.compute_logits(states[[row for *_, row in chosen]]).float()
    predicted = logits.softmax(1).multinomial(1)[:, 0] if recipe.mixing_samples else logits.argmax(1)
    for (index, position, _), token in zip(chosen, predicted.tolist()):
        if token in text_tokens:
            inputs[index][position] = token
    return [run._replace(tokens=tokens) for run, tokens in zip(forced_pass.sequences, inputs)]
