"""The document-level Transformer (Zhang et al. 2018): every layer also attends to the earlier sources."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from torch import Tensor, nn

from cohesa.model.config import TransformerConfig
from cohesa.model.hooks import Hooks
from cohesa.model.kernels.attention_metadata import AttentionMetadata
from cohesa.model.kv_cache import KVCache
from cohesa.model.transformer import Transformer, pack_sequences
from cohesa.systems.base import ContextPair, ContextSlots, ModelInput, Searches, SentenceState, System
from cohesa.systems.layers import Attention, FeedForward, Gate, build_input_norm, build_norm, build_top_layers
from cohesa.systems.rows import ContextAttentionMetadata, get_source_rows, get_target_rows
from cohesa.systems.states import allocate_context


class ContextEncoder(nn.Module):
    """One post-norm layer."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.attention = Attention(config, query_norm=False, memory_norm=False)
        self.feed_forward = FeedForward(config, norm=False)
        self.first_norm, self.last_norm = build_norm(config.d_model), build_norm(config.d_model)

    def forward(self, states: Tensor, metadata: AttentionMetadata) -> Tensor:
        states = self.first_norm(self.attention(states, self.attention.memory(states), metadata, states))
        return self.last_norm(self.feed_forward(states))


class Sublayer(nn.Module):
    def __init__(self, config: TransformerConfig, identity: bool) -> None:
        super().__init__()
        self.attention = Attention(config, query_norm=identity, memory_norm=False)
        self.gate = Gate(config.d_model, identity=identity, bias=False)
        self.norm = nn.Identity() if identity else build_norm(config.d_model)

    def forward(self, states: Tensor, cache: KVCache, metadata: AttentionMetadata) -> Tensor:
        return self.norm(self.gate(states, self.attention(states, cache.tables[self.attention], metadata)))


class DocT(System):
    uses_context = trains_without_context = freezes_base = True
    recipe_defaults: ClassVar[dict[str, Any]] = {"context": 2}
    pretrained_options: ClassVar[dict[str, Any]] = {"identity": True}

    def __init__(self, config: TransformerConfig, identity: bool = False, layers: int | None = None) -> None:
        """Add sublayers to the top `layers` of each stack, by default to all."""
        super().__init__(config)
        self.uses_target_context, self.identity, self.max_positions = False, identity, config.max_positions
        self.input_norm = build_input_norm(config.d_model, identity)
        self.context = ContextEncoder(config)
        self.encoder, self.decoder = (
            build_top_layers(stack.layers, layers, lambda: Sublayer(config, identity))
            for stack in (config.encoder, config.decoder)
        )

    def build_input(self, window: ModelInput) -> ModelInput:
        """Join the context's source words into one pair. An empty context becomes the end token."""
        joined = tuple(pair.source[index] for pair in window.context for index in pair.source_words)
        return replace(window, context=(ContextPair(joined[-self.max_positions :] or window.source[-1:]),))

    def encode_context(
        self, transformer: Transformer, cache: KVCache, pairs: Sequence[ContextPair], finished: Searches
    ) -> list[ContextSlots]:
        packed = pack_sequences([pair.source for pair in pairs])
        embedded, metadata = transformer.encoder.embed_inputs(*packed)
        states = self.context(self.input_norm(embedded), metadata)
        context_slots, slots, _ = allocate_context(cache, ((len(pair.source), 0) for pair in pairs))
        for sublayer in (*self.encoder.values(), *self.decoder.values()):
            assert isinstance(sublayer, Sublayer)
            sublayer.attention.store(cache, slots, states)
        return context_slots

    def build_encoder_hooks(self, cache: KVCache, sentences: Sequence[SentenceState]) -> Hooks:
        return _SublayerHooks(self.encoder, cache, get_source_rows(sentences), sentences)

    def build_decoder_hooks(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> Hooks:
        return _SublayerHooks(self.decoder, cache, get_target_rows(sentences), sentences)


class _SublayerHooks(Hooks):
    def __init__(
        self, sublayers: nn.ModuleDict, cache: KVCache, rows: list[range], sentences: Sequence[SentenceState]
    ) -> None:
        self.sublayers, self.cache = sublayers, cache
        slots = (sentence.context_slots[0].source for sentence in sentences)
        self.context = ContextAttentionMetadata.build(rows, slots)

    def after_self_attention(self, layer: int, states: Tensor) -> Tensor:
        if not self.context or str(layer) not in self.sublayers:
            return states
        return self.sublayers[str(layer)](states, self.cache, self.context.metadata)
