"""Cohesion device masking (CoDM): which source tokens the model must recover from the context."""

from collections.abc import Collection
from dataclasses import replace
from random import Random

import numpy as np
from numpy.typing import NDArray

from cohesa.model.kernels.attention_metadata import IntArray
from cohesa.systems.base import ModelInput
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import Sample


def select_masked_tokens(
    sentences: IntArray,
    is_device: NDArray[np.bool_],
    ratio: float,
    rng: np.random.Generator,
    *,
    all_devices: bool = False,
) -> NDArray[np.bool_]:
    """Selects ⌈ratio · length⌉ tokens of each sentence: devices first, and then any others.

    `sentences` [tokens] holds each token's sentence index, in ascending order.
    """
    lengths = np.bincount(sentences)
    budgets = np.ceil((ratio * lengths).round(9))
    order = np.argsort(2 * sentences + ~is_device + rng.random(len(sentences)))
    distributed_context = np.empty_like(order)
    distributed_context[order] = np.arange(len(order)) - (lengths.cumsum() - lengths)[sentences]
    return (distributed_context < budgets[sentences]) | (is_device & all_devices)


def mask_window(sample: Sample, recipe: Recipe, mask: int) -> ModelInput:
    rng = np.random.default_rng(Random(f"mask {sample.seed}").getrandbits(64))
    window = sample.example.window

    def mask_tokens(source: tuple[int, ...], devices: Collection[int]) -> tuple[int, ...]:
        tokens, positions = np.array(source), np.arange(window.prompt, len(source) - 1)
        is_device, all_devices = np.isin(positions, list(devices)), recipe.mask_all_devices
        chosen = select_masked_tokens(
            np.zeros_like(positions), is_device, recipe.mask_ratio, rng, all_devices=all_devices
        )
        tokens[positions[chosen]] = mask
        return tuple(tokens.tolist())

    window = replace(window, source=mask_tokens(window.source, {position for position, _, _ in sample.links}))
    if recipe.mask_context:
        return replace(
            window,
            context=tuple(pair._replace(source=mask_tokens(pair.source, ())) for pair in window.context),
        )
    return window
