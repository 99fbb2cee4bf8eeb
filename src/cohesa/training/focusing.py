"""Cohesion attention focusing (CoAF): in the context, a device attends only to its linked tokens."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from random import Random

import numpy as np
import torch
from torch import Tensor

from cohesa.model.hooks import DelegatingHooks, Hooks
from cohesa.model.kernels.attention_metadata import AttentionMetadata
from cohesa.training.recipe import Recipe
from cohesa.training.sampler import Sample


def draw_focused_layers(recipe: Recipe, step: int, layer_count: int) -> list[int]:
    """The encoder layers that apply the mask. Each draws once for a whole batch."""
    rng = Random(f"focus {recipe.seed} {step}")
    return [layer for layer in range(layer_count) if rng.random() > recipe.focus_threshold]


def build_focus_mask(is_current: Tensor, links: Tensor, *, symmetric: bool) -> Tensor:
    """[rows, queries, keys]: True where attention is barred.

    `is_current` [rows, length] marks the tokens that are not context. `links` [3, links] holds the row,
    the device's position and the linked token's position.
    """
    rows, devices, linked = links
    true = is_current.new_ones(())  # A Python scalar would be copied to the device, with a synchronisation.
    is_device = torch.zeros_like(is_current).index_put_((rows, devices), true)
    barred = is_device[:, :, None] & ~is_current[:, None, :]
    if symmetric:
        is_linked = torch.zeros_like(is_current).index_put_((rows, linked), true)
        barred |= is_linked[:, :, None] & is_current[:, None, :]
        barred.index_put_((rows, linked, devices), ~true)
    return barred.index_put_((rows, devices, linked), ~true)


def build_sample_focus_mask(sample: Sample, length: int, *, symmetric: bool = False) -> np.ndarray:
    """[length, length], for the sample's joined source, which has that length and ends with its sentence."""
    window = sample.example.window
    sentence_lengths = [len(window.source), *(len(pair.source) for pair in reversed(window.context))]
    starts = length - np.cumsum(
        sentence_lengths
    )  # by sentence distance; negative if the sentence was dropped
    links = [
        (0, starts[0] + device_position, starts[distance] + linked_position)
        for device_position, distance, linked_position in sample.links
        if starts[distance] >= 0
    ]
    is_current = torch.arange(length)[None] >= starts[0]
    link_table = torch.tensor(links, dtype=torch.int64).reshape(-1, 3).T
    return build_focus_mask(is_current, link_table, symmetric=symmetric)[0].numpy()


class FocusHooks(DelegatingHooks):
    """Applies the masks in `layers` of the encoder, and keeps its last states."""

    def __init__(self, inner: Hooks, masks: Sequence[np.ndarray], layers: Collection[int]) -> None:
        super().__init__(inner)
        max_length = max(map(len, masks))
        self.barred = np.concatenate([np.pad(mask, ((0, 0), (0, max_length - len(mask)))) for mask in masks])
        self.layers = layers

    def modify_self_attention(self, layer: int, view: AttentionMetadata) -> AttentionMetadata:
        view = self.inner.modify_self_attention(layer, view)
        return replace(view, key_mask=self.barred) if layer in self.layers else view

    def after_stack(self, states: Tensor) -> Tensor:
        self.states = states
        return self.inner.after_stack(states)
