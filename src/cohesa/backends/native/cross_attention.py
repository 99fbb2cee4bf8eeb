"""Token alignments from selected cross-attention heads."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product

import torch
from torch import Tensor

from cohesa.backends.native.teacher_forcing import Example, TeacherForcedPass
from cohesa.model.hooks import DelegatingHooks, Hooks
from cohesa.systems.model import TranslationModel

Heads = Sequence[tuple[int, int]]  # decoder layer and head


def get_middle_heads(model: TranslationModel) -> Heads:
    """Return the heads from the middle layer to the second to last, whose attention tracks the source."""
    config = model.transformer.architecture.decoder
    layers = range(config.layers // 2, config.layers - 1) or [0]
    return tuple(product(layers, range(config.heads)))


def get_lower_heads(model: TranslationModel) -> Heads:
    """The lowest layers attend to the source of their input token, so token i is aligned in row i + 1."""
    config = model.transformer.architecture.decoder
    layers = range(config.layers)[: max(2, config.layers // 4)]
    return tuple(product(layers, range(config.heads)))


def compute_cross_attention(
    model: TranslationModel, examples: Sequence[Example], heads: Heads
) -> list[Tensor]:
    """Return the mean attention of `heads` for each example: [target tokens, source tokens]."""
    forward_pass, decoder = TeacherForcedPass(model, examples), model.transformer.decoder
    layers, head_indices = (list(part) for part in zip(*heads))
    recorder = _QueryRecorder(forward_pass.hooks, max(layers))
    with suppress(_StopDecoding):
        forward_pass.compute_states(recorder)
    tables = [forward_pass.cache.tables[layer] for layer in range(max(layers) + 1)]
    alignments, offset = [], 0
    for (model_input, target), sequence in zip(examples, forward_pass.sequences):
        rows, slots = (
            forward_pass.rows[offset : offset + len(target)],
            sequence.source[-len(model_input.source) :],
        )
        offset += len(target)
        queries = torch.stack([layer_queries[rows] for layer_queries in recorder.queries])
        keys = torch.stack([table[slots, : decoder.shape.inner_dim] for table in tables]).to(queries)
        queries, keys = (  # [heads, tokens, head size]
            tensor.unflatten(2, (decoder.shape.heads, -1))[layers, :, head_indices]
            for tensor in (queries, keys)
        )
        alignments.append((queries @ keys.mT * decoder.attention_scale).softmax(2).float().mean(0).cpu())
    return alignments


class _StopDecoding(Exception):
    """Skips the decoder layers above the last selected one."""


class _QueryRecorder(DelegatingHooks):
    def __init__(self, inner: Hooks, last_layer: int) -> None:
        super().__init__(inner)
        self.last_layer = last_layer
        self.queries: list[Tensor] = []

    def after_cross_attention(self, layer: int, queries: Tensor, result: Tensor) -> Tensor:
        self.queries.append(queries)
        if layer == self.last_layer:
            raise _StopDecoding
        return self.inner.after_cross_attention(layer, queries, result)
