"""Carried context: decoder self-attention also attends to the previous target sentences.

Each sentence is encoded separately and cross-attends only to its source, so it cannot translate a
neighboring sentence. Without context, the model is identical to its base.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from cohesa.model.config import TransformerConfig
from cohesa.model.hooks import NO_HOOKS, Hooks
from cohesa.model.kernels.attention_metadata import (
    AttentionMetadata,
    KeyIndices,
    SentenceBias,
    flatten,
    get_lengths,
)
from cohesa.model.kernels.reference import Activation
from cohesa.model.kv_cache import KVCache
from cohesa.model.linear import FusedLinear, Norm
from cohesa.model.transformer import Transformer
from cohesa.systems.base import ContextPair, ContextSlots, Searches, SentenceState, System
from cohesa.systems.layers import build_top_layers
from cohesa.systems.rows import get_sequences

INITIAL_GATE_BIAS = -3.0


class KVAdapter(nn.Module):
    """Adapts one layer's cached keys and values for use as context, with an attention bias per head."""

    def __init__(self, config: TransformerConfig, width: int, ages: int) -> None:
        super().__init__()
        norm = Norm(config.d_model, config.epsilon, bias=False)
        self.down = FusedLinear(config.d_model, width, bias=True, norm=norm)
        self.up = FusedLinear(width, 2 * config.decoder.inner_dim, bias=True, activation=Activation.RELU)
        self.gate = nn.Parameter(torch.full((ages, config.decoder.heads), INITIAL_GATE_BIAS))
        nn.init.normal_(self.down.weight, std=config.d_model**-0.5)
        nn.init.zeros_(self.up.weight)

    def forward(self, states: Tensor, keys_and_values: Tensor) -> Tensor:
        return self.up(self.down(states), keys_and_values)


class Carried(System):
    uses_context = True
    recipe_defaults: ClassVar[dict[str, Any]] = {"context": 2}

    def __init__(self, config: TransformerConfig, layers: int = 4, width: int = 128, ages: int = 2) -> None:
        """Add adapters of `width` to the top `layers`. Distances above `ages` share the last gate."""
        super().__init__(config)
        build_adapter = partial(KVAdapter, config, width, ages)
        self.kv_adapters = build_top_layers(config.decoder.layers, layers, build_adapter)

    def get_gate_parameters(self) -> list[nn.Parameter]:
        return [adapter.gate for adapter in self.kv_adapters.values() if isinstance(adapter, KVAdapter)]

    def encode_context(
        self, transformer: Transformer, cache: KVCache, pairs: Sequence[ContextPair], finished: Searches
    ) -> list[ContextSlots]:
        encoded = {source: sentence.sequences[0].source for source, sentence in finished.items()}
        missing = list({pair.source: None for pair in pairs if pair.source not in encoded})
        new_slots = dict(zip(missing, transformer.encode(missing, cache))) if missing else {}
        encoded.update(new_slots.items())
        sequences = [cache.start_sequence(pair.target, encoded[pair.source]) for pair in pairs]
        recorder = _StateRecorder()
        transformer.decode(sequences, cache, recorder)
        cache.release(chain.from_iterable(new_slots.values()))
        slots = flatten(sequence.slots for sequence in sequences)
        for layer, adapter in zip(map(int, self.kv_adapters), self.kv_adapters.values()):
            cache.write(layer, slots, adapter(recorder.states[layer], cache.read(layer, slots)))
        return [ContextSlots(target=sequence.slots) for sequence in sequences]

    def build_decoder_hooks(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> Hooks:
        if not any(sentence.context_slots for sentence in sentences):
            return NO_HOOKS
        gates = dict(zip(map(int, self.kv_adapters), self.get_gate_parameters()))
        return _CarriedHooks(sentences, gates)


class _StateRecorder(Hooks):
    def __init__(self) -> None:
        self.states: list[Tensor] = []

    def after_self_attention(self, layer: int, states: Tensor) -> Tensor:
        self.states.append(states)
        return states


class _CarriedHooks(Hooks):
    """In the layers with a gate, prepends the context slots to each sequence's keys."""

    def __init__(self, sentences: Sequence[SentenceState], gates: Mapping[int, Tensor]) -> None:
        slots, key_distances = [], []
        sequences = get_sequences(sentences)
        for _, context_slots, sentence_sequences, _ in sentences:
            context = [slot for memory in context_slots for slot in memory.target]
            count = len(context_slots)
            distances = [count - index for index, memory in enumerate(context_slots) for _ in memory.target]
            slots += [context + sequence.slots for sequence in sentence_sequences]
            key_distances += [distances + [0] * len(sequence.slots) for sequence in sentence_sequences]
        rows = flatten([sequence.new_count] for sequence in sequences)
        self.gates = gates
        self.keys = KeyIndices.shared(slots, rows)
        target_counts = get_lengths(sequence.slots for sequence in sequences).repeat(rows)
        self.context_counts = self.keys.counts - target_counts
        self.key_distances, self.row_distances = flatten(key_distances), np.zeros_like(self.context_counts)
        self.extended: AttentionMetadata | None = None  # shared by all layers, for one device copy

    def modify_self_attention(self, layer: int, metadata: AttentionMetadata) -> AttentionMetadata:
        if layer not in self.gates:
            return metadata
        if not self.extended:
            keys = self.keys._replace(counts=metadata.keys.counts + self.context_counts)
            self.extended = AttentionMetadata(keys, metadata.positions + self.context_counts, metadata.bias)
        bias = SentenceBias(self.row_distances, self.key_distances, self.gates[layer])
        return replace(self.extended, sentence_bias=bias)
