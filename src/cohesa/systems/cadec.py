"""The context-aware decoder (Voita et al. 2019): a second decoder rewrites a sentence model's draft."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from cohesa.model.config import TransformerConfig
from cohesa.model.hooks import NO_HOOKS, Hooks
from cohesa.model.kernels.attention_metadata import AttentionMetadata, IntArray, KeyIndices, flatten
from cohesa.model.kernels.reference import gather_rows
from cohesa.model.kv_cache import KVCache
from cohesa.model.transformer import Transformer
from cohesa.systems.base import ContextPair, ContextSlots, Searches, SentenceState, System
from cohesa.systems.layers import Attention, FeedForward, ZeroInitProjection, build_input_norm, build_linear
from cohesa.systems.rows import ContextAttentionMetadata, get_target_rows, replace_rows
from cohesa.systems.states import ContextStates, allocate_context

DISTANCE_COUNT = 4  # Greater sentence distances share the last embedding.


class DistanceAttention(Attention):
    """Attention over [memory; one_hot(distance)]. The one-hot term is added last, so the rest is cached."""

    def __init__(self, config: TransformerConfig, memory_width: int) -> None:
        super().__init__(config, query_norm=True, memory_norm=False, memory_width=memory_width)
        size = DISTANCE_COUNT, 2 * config.decoder.inner_dim
        self.distances = nn.Parameter(torch.randn(size) * memory_width**-0.5)

    def add_distances(
        self, cache: KVCache, old_slots: IntArray, distances: IntArray, slots: IntArray
    ) -> None:
        cache.write(self, slots, cache.read(self, old_slots) + gather_rows(self.distances, distances))


class Layer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.self_attn = Attention(config, query_norm=True, memory_norm=True)
        self.source_attn = DistanceAttention(config, config.d_model)  # A
        self.target_attn = DistanceAttention(config, 2 * config.d_model)  # B
        self.feed_forward = FeedForward(config, norm=True)

    def forward(
        self,
        states: Tensor,
        cache: KVCache,
        new_slots: IntArray,
        metadata: AttentionMetadata,
        sources: AttentionMetadata,
        targets: AttentionMetadata,
    ) -> Tensor:
        states = self.self_attn(states, self.self_attn.store(cache, new_slots, states), metadata, states)
        states = self.source_attn(states, cache.tables[self.source_attn], sources, states)
        states = self.target_attn(states, cache.tables[self.target_attn], targets, states)
        return self.feed_forward(states)


class CADec(System):
    uses_context = needs_draft = freezes_base = True
    recipe_defaults: ClassVar[dict[str, Any]] = {"noisy_drafts": True}
    pretrained_options: ClassVar[dict[str, Any]] = {"identity": True}

    def __init__(self, config: TransformerConfig, identity: bool = False, layers: int | None = None) -> None:
        """`layers` is the second decoder's depth, by default the base decoder's."""
        super().__init__(config)
        self.identity, d_model = identity, config.d_model
        self.layers = nn.ModuleList(Layer(config) for _ in range(layers or config.decoder.layers))
        self.state_norm = build_input_norm(d_model, identity)
        self.source_norm = build_input_norm(d_model, identity)
        self.target_norm = build_input_norm(2 * d_model, identity)
        self.output = ZeroInitProjection(d_model) if identity else build_linear(d_model, d_model, norm=True)

    def encode_context(
        self, transformer: Transformer, cache: KVCache, pairs: Sequence[ContextPair], finished: Searches
    ) -> list[ContextSlots]:
        states = ContextStates(transformer, cache, pairs, finished)
        tokens = flatten([pair.target[index] for index in pair.target_words] for pair in pairs)
        embeddings = transformer.decoder.embed(tokens)
        sources = self.source_norm(states.read_sources())
        targets = self.target_norm(torch.cat([embeddings, states.read_targets(predicting=True)], 1))
        sizes = ((len(pair.source_words), len(pair.target_words)) for pair in pairs)
        context_slots, source_slots, target_slots = allocate_context(cache, sizes)
        for layer in self.layers:
            assert isinstance(layer, Layer)
            layer.source_attn.store(cache, source_slots, sources)
            layer.target_attn.store(cache, target_slots, targets)
        return context_slots

    def aggregate_context(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> list[ContextSlots]:
        # The context must have at least one source word and one target word.
        usable = [
            state.context_slots if all(map(any, zip(*state.context_slots))) else () for state in sentences
        ]
        sources = [[memory.source for memory in context_slots] for context_slots in usable]
        targets = [[memory.target for memory in context_slots] for context_slots in usable]
        sizes = ((sum(map(len, source)), sum(map(len, target))) for source, target in zip(sources, targets))
        aggregated, source_slots, target_slots = allocate_context(cache, sizes)
        if any(usable):
            source_keys, target_keys = flatten_with_distances(sources), flatten_with_distances(targets)
            for layer in self.layers:
                assert isinstance(layer, Layer)
                layer.source_attn.add_distances(cache, *source_keys, source_slots)
                layer.target_attn.add_distances(cache, *target_keys, target_slots)
        return aggregated

    def build_decoder_hooks(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> Hooks:
        rows, aggregated = get_target_rows(sentences), [sentence.aggregated_slots for sentence in sentences]
        sources = ContextAttentionMetadata.build(rows, (slots.source for slots in aggregated))
        targets = ContextAttentionMetadata.build(rows, (slots.target for slots in aggregated))
        return _SecondDecoderHooks(self, cache, sources, targets) if sources and targets else NO_HOOKS


def flatten_with_distances(sentences: Sequence[Sequence[Sequence[int]]]) -> tuple[IntArray, IntArray]:
    """Flatten the context slots of `sentences`, and return them with each slot's sentence distance."""
    distances = (
        [min(len(context_slots) - index, DISTANCE_COUNT) - 1] * len(slots)
        for context_slots in sentences
        for index, slots in enumerate(context_slots)
    )
    return flatten(slots for context_slots in sentences for slots in context_slots), flatten(distances)


class _SecondDecoderHooks(Hooks):
    """Runs the second decoder after the base's, on the same tokens and slots."""

    def __init__(
        self,
        system: CADec,
        cache: KVCache,
        sources: ContextAttentionMetadata,
        targets: ContextAttentionMetadata,
    ) -> None:
        self.system, self.cache, self.rows = system, cache, sources.rows
        self.context_metadata = sources.metadata, targets.metadata

    def after_embedding(self, states: Tensor) -> Tensor:
        self.embedded = states
        return states

    def modify_self_attention(self, layer: int, metadata: AttentionMetadata) -> AttentionMetadata:
        if not layer:
            slots, starts, counts = metadata.keys
            keys = KeyIndices(slots, starts[self.rows], counts[self.rows])
            self.self_metadata = AttentionMetadata(keys, metadata.positions[self.rows], metadata.bias)
        return metadata

    def after_stack(self, states: Tensor) -> Tensor:
        system, base = self.system, gather_rows(states, self.rows)
        hidden = system.state_norm(base) if system.identity else gather_rows(self.embedded, self.rows)
        keys = self.self_metadata.keys
        new_slots = keys.slots[keys.starts + self.self_metadata.positions]
        for layer in system.layers:
            hidden = layer(hidden, self.cache, new_slots, self.self_metadata, *self.context_metadata)
        output = base + system.output(base, hidden) if system.identity else system.output(hidden)
        return replace_rows(states, self.rows, output)
