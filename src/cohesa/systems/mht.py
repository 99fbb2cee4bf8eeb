"""The multi-hop Transformer (Zhang et al. 2021): attends to the earlier sentences one after another.

It has no public code. docs/systems/mht.md lists the reconstructed parts.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from cohesa.model.config import TransformerConfig
from cohesa.model.hooks import Hooks
from cohesa.model.kernels.attention_metadata import IntArray
from cohesa.model.kernels.reference import gather_rows
from cohesa.model.kv_cache import KVCache
from cohesa.model.transformer import Transformer
from cohesa.systems.base import ContextPair, ContextSlots, Searches, SentenceState, System
from cohesa.systems.layers import Attention, Gate, build_input_norm, build_norm, build_top_layers
from cohesa.systems.rows import ContextAttentionMetadata, get_source_rows, get_target_rows, replace_rows
from cohesa.systems.states import ContextStates, allocate_context


class Hop(nn.Module):
    def __init__(self, config: TransformerConfig, identity: bool) -> None:
        super().__init__()
        self.input_norm = build_input_norm(config.d_model, identity)
        self.attention = Attention(config, query_norm=False, memory_norm=identity)
        self.norm = build_norm(config.d_model)
        self.gate = Gate(config.d_model, identity=identity, bias=False)

    def forward(
        self, states: Tensor, cache: KVCache, hops: Sequence[ContextAttentionMetadata], all_rows: IntArray
    ) -> Tensor:
        """`all_rows` is the union of the rows of `hops`."""
        hidden = self.input_norm(states)
        for rows, metadata in hops:
            inputs = gather_rows(hidden, rows)
            attended = self.attention(inputs, cache.tables[self.attention], metadata, inputs)
            hidden = replace_rows(hidden, rows, self.norm(attended))
        return replace_rows(
            states, all_rows, self.gate(gather_rows(states, all_rows), gather_rows(hidden, all_rows))
        )


class MHT(System):
    uses_context = needs_draft = freezes_base = True
    pretrained_options: ClassVar[dict[str, Any]] = {"identity": True}

    def __init__(self, config: TransformerConfig, identity: bool = False, layers: int | None = None) -> None:
        """Add hops to the top `layers` of each stack, by default to all."""
        super().__init__(config)
        self.identity = identity
        self.uses_target_context = False  # The target context is drafts.
        self.sources, self.draft, self.targets = (
            build_top_layers(stack.layers, layers, lambda: Hop(config, identity))
            for stack in (config.encoder, config.decoder, config.decoder)
        )

    def encode_context(
        self, transformer: Transformer, cache: KVCache, pairs: Sequence[ContextPair], finished: Searches
    ) -> list[ContextSlots]:
        states = ContextStates(transformer, cache, pairs, finished, lambda _, window: not window.context)
        sizes = ((len(pair.source_words), len(pair.target_words)) for pair in pairs)
        context_slots, source_slots, target_slots = allocate_context(cache, sizes)
        sources, targets = (source_slots, states.read_sources()), (target_slots, states.read_targets())
        for hops, arguments in (self.sources, sources), (self.draft, targets), (self.targets, targets):
            for hop in hops.values():
                assert isinstance(hop, Hop)
                hop.attention.store(cache, *arguments)
        return context_slots

    def build_encoder_hooks(self, cache: KVCache, sentences: Sequence[SentenceState]) -> Hooks:
        context = [[memory.source for memory in sentence.context_slots[:-1]] for sentence in sentences]
        return _HopHooks(cache, (self.sources, _build_hops(get_source_rows(sentences), context)))

    def build_decoder_hooks(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> Hooks:
        rows = get_target_rows(sentences)
        targets = [[memory.target for memory in sentence.context_slots] for sentence in sentences]
        draft = _build_hops(rows, [slots[-1:] for slots in targets])
        context = _build_hops(rows, [slots[:-1] for slots in targets])
        return _HopHooks(cache, (self.draft, draft), (self.targets, context))


def _build_hops(rows: list[range], contexts: list[list[Sequence[int]]]) -> list[ContextAttentionMetadata]:
    """Hop `i` attends to the `i`th oldest context sentence."""
    by_hop = zip_longest(*contexts, fillvalue=())
    return [hop for slots in by_hop if (hop := ContextAttentionMetadata.build(rows, slots))]


class _HopHooks(Hooks):
    def __init__(
        self, cache: KVCache, *sublayers: tuple[nn.ModuleDict, list[ContextAttentionMetadata]]
    ) -> None:
        self.cache = cache
        self.sublayers = [
            (modules, hops, np.unique(np.concatenate([hop.rows for hop in hops])))
            for modules, hops in sublayers
            if hops
        ]

    def after_self_attention(self, layer: int, states: Tensor) -> Tensor:
        for modules, hops, rows in self.sublayers:
            if str(layer) in modules:
                states = modules[str(layer)](states, self.cache, hops, rows)
        return states
