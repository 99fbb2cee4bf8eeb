"""The continuous cache (Tu et al. 2018): the decoder retrieves its states for similar source contexts."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cohesa.model.config import TransformerConfig
from cohesa.model.hooks import Hooks
from cohesa.model.kernels.attention_metadata import flatten, get_lengths
from cohesa.model.kernels.ops import attend
from cohesa.model.kernels.reference import gather_rows
from cohesa.model.kernels.transfer import copy_to_device
from cohesa.model.kv_cache import KVCache
from cohesa.model.transformer import Transformer
from cohesa.systems.base import ContextPair, ContextSlots, Searches, SentenceState, System
from cohesa.systems.layers import build_input_norm, build_linear, normalize_rms
from cohesa.systems.rows import ContextAttentionMetadata, get_sequences, get_target_rows, replace_rows
from cohesa.systems.states import ALIGNMENTS_TABLE, AlignmentRecorder, ContextStates, allocate_context


class ContinuousCache(System):
    uses_context = freezes_base = True
    pretrained_options: ClassVar[dict[str, Any]] = {"identity": True}

    def __init__(self, config: TransformerConfig, identity: bool = False, slots: int = 25) -> None:
        super().__init__(config)
        self.size, self.identity = slots, identity
        self.key = build_input_norm(config.d_model, identity)
        self.gate_proj = build_linear(3 * config.d_model, config.d_model, bias=False)  # U, V and W
        self.gate = nn.Parameter(torch.zeros(())) if identity else None

    def get_gate_parameters(self) -> list[nn.Parameter]:
        return [] if self.gate is None else [self.gate]

    def encode_context(
        self, transformer: Transformer, cache: KVCache, pairs: Sequence[ContextPair], finished: Searches
    ) -> list[ContextSlots]:
        states = ContextStates(transformer, cache, pairs, finished)
        context_slots, _, slots = allocate_context(cache, ((0, len(pair.target_words)) for pair in pairs))
        keys = self.key(states.read_targets(ALIGNMENTS_TABLE, predicting=True))
        cache.write(self, slots, torch.cat([keys, states.read_targets(predicting=True)], 1))
        return context_slots

    def aggregate_context(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> list[ContextSlots]:
        caches = [self._build_entries(sentence) for sentence in sentences]
        aggregated, _, slots = allocate_context(cache, ((0, len(entries)) for entries in caches))
        if entries := [entry for sentence_cache in caches for entry in sentence_cache]:
            rows, sizes = cache.read(self, flatten(entries)), get_lengths(entries)
            weights = np.array([weight for entry in entries for weight in entry.values()], np.float32)
            weighted = rows * copy_to_device(weights, rows.device).to(rows.dtype)[:, None]
            indices = torch.arange(len(rows), device=rows.device)
            offsets = copy_to_device(sizes.cumsum() - sizes, rows.device)
            cache.write(self, slots, functional.embedding_bag(indices, weighted, offsets, mode="sum"))
        return aggregated

    def _build_entries(self, sentence: SentenceState) -> list[dict[int, float]]:
        tokens = (pair.target[index] for pair in sentence.window.context for index in pair.target_words)
        slots = (slot for memory in sentence.context_slots for slot in memory.target)
        return replay_writes(zip(tokens, slots), self.size)

    def build_decoder_hooks(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> Hooks:
        return _LookupHooks(self, transformer, cache, sentences)

    def forward(
        self, states: Tensor, alignments: Tensor, table: Tensor, context: ContextAttentionMetadata
    ) -> Tensor:
        hidden, query = gather_rows(states, context.rows), self.key(gather_rows(alignments, context.rows))
        scale = query.shape[1] ** -0.5 if self.identity else 1.0
        retrieved = attend(query, table, context.metadata, 1, scale)
        state, value = map(normalize_rms, (hidden, retrieved)) if self.identity else (hidden, retrieved)
        delta = self.gate_proj(torch.cat([state, query, value], 1)).sigmoid() * (retrieved - hidden)
        output = hidden + (delta if self.gate is None else self.gate * delta)
        return replace_rows(states, context.rows, output)


def replay_writes(writes: Iterable[tuple[int, int]], size: int) -> list[dict[int, float]]:
    """Replay the (token, row) `writes`. Return each cache entry as a mapping from row to weight."""
    entries: dict[int, dict[int, float]] = {}  # by token, the least recently written first
    for token, row in writes:
        entry = {old_row: weight / 2 for old_row, weight in entries.pop(token, {}).items()}
        entry[row] = entry.get(row, 0.0) + (0.5 if entry else 1.0)
        entries[token] = entry
        if len(entries) > size:
            del entries[next(iter(entries))]
    return list(entries.values())


class _LookupHooks(AlignmentRecorder):
    def __init__(
        self,
        system: ContinuousCache,
        transformer: Transformer,
        cache: KVCache,
        sentences: Sequence[SentenceState],
    ) -> None:
        super().__init__(transformer, cache, get_sequences(sentences))
        self.system = system
        slots = (sentence.aggregated_slots.target for sentence in sentences)
        self.context = ContextAttentionMetadata.build(get_target_rows(sentences), slots)

    def after_stack(self, states: Tensor) -> Tensor:
        if not self.context:
            return states
        return self.system(states, self.output, self.cache.tables[self.system], self.context)
