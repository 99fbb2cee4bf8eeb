"""Hierarchical attention networks (Miculicich et al. 2018). See docs/systems/han.md."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from cohesa.model.config import TransformerConfig
from cohesa.model.hooks import NO_HOOKS, DelegatingHooks, Hooks
from cohesa.model.kernels.attention_metadata import AttentionMetadata, KeyIndices, flatten
from cohesa.model.kernels.reference import gather_rows
from cohesa.model.kv_cache import STATES_TABLE, KVCache
from cohesa.model.transformer import Transformer
from cohesa.systems.base import ContextPair, ContextSlots, ModelInput, Searches, SentenceState, System
from cohesa.systems.layers import Attention, FeedForward, Gate, build_norm
from cohesa.systems.rows import (
    ContextAttentionMetadata,
    get_sequences,
    get_source_rows,
    get_target_rows,
    replace_rows,
)
from cohesa.systems.states import ALIGNMENTS_TABLE, AlignmentRecorder, ContextStates, allocate_context

MEMORY_TYPES = ("target", "source", "alignment")


class Block(nn.Module):
    def __init__(self, config: TransformerConfig, *, identity: bool, memory_norm: bool, detach: bool) -> None:
        super().__init__()
        self.detach = detach
        self.word_attn = Attention(config, query_norm=True, memory_norm=memory_norm or identity)  # LN₁
        self.sentence_attn = Attention(config, query_norm=True, memory_norm=True)  # LN₂ and LN₃
        self.feed_forward = FeedForward(config, norm=True)  # LN₄
        self.gate = Gate(config.d_model, identity=identity, bias=True)
        self.norm = nn.Identity() if identity else build_norm(config.d_model)  # LN₅

    def forward(self, states: Tensor, cache: KVCache, context: ContextAttentionMetadata | None) -> Tensor:
        """`context` lists a row once for each context sentence that it attends to."""
        if not context:
            return self.norm(states)
        rows, inverse, counts = np.unique(context.rows, return_inverse=True, return_counts=True)
        hidden = gather_rows(states, rows)
        inputs = hidden.detach() if self.detach else hidden
        queries = gather_rows(self.word_attn.query(inputs), inverse)
        summaries = self.word_attn.attend_projected(queries, cache.tables[self.word_attn], context.metadata)
        keys = KeyIndices(inverse.argsort(kind="stable"), counts.cumsum() - counts, counts)
        table = self.sentence_attn.memory(summaries)
        attended = self.feed_forward(self.sentence_attn(inputs, table, AttentionMetadata(keys, 0 * rows)))
        return self.norm(replace_rows(states, rows, self.gate(hidden, attended)))

    def compute_weights(
        self, state: Tensor, cache: KVCache, context_slots: Sequence[Sequence[int]]
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the attention weights of `state` [1, d_model] over the sentences, and over their words."""
        context = ContextAttentionMetadata.build(repeat(range(1)), context_slots)
        assert context
        attention = self.word_attn
        summaries = attention(gather_rows(state, context.rows), cache.tables[attention], context.metadata)
        words = [
            attention.compute_weights(state, cache.read(attention, flatten([slots])))
            for slots in context_slots
        ]
        return self.sentence_attn.compute_weights(state, self.sentence_attn.memory(summaries)), words


class HAN(System):
    uses_context = True
    pretrained_options: ClassVar[dict[str, Any]] = {"identity": True}
    sides: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        config: TransformerConfig,
        identity: bool = False,
        memory: str = "target",
        full_gradients: bool = False,
    ) -> None:
        """`memory` selects the states that the decoder's block attends to."""
        super().__init__(config)
        if memory not in (MEMORY_TYPES if "decoder" in self.sides else MEMORY_TYPES[:1]):
            raise TypeError(f"memory={memory!r} must be 'target' or, with a decoder, 'source' or 'alignment'")
        block = partial(Block, config, identity=identity, detach=not full_gradients)
        self.encoder = block(memory_norm=False) if "encoder" in self.sides else None
        self.decoder = block(memory_norm=memory == "alignment") if "decoder" in self.sides else None
        self.identity, self.memory, self.full_gradients = identity, memory, full_gradients
        self.uses_target_context = bool(self.decoder) and memory != "source"
        self.uses_nested_context = self.uses_target_context and bool(self.encoder)

    def build_input(self, window: ModelInput) -> ModelInput:
        if self.uses_target_context:
            return window
        return replace(window, context=tuple(pair.without_target() for pair in window.context))

    def encode_context(
        self, transformer: Transformer, cache: KVCache, pairs: Sequence[ContextPair], finished: Searches
    ) -> list[ContextSlots]:
        can_reuse, hooks = self._has_same_context, partial(self._build_pair_hooks, transformer)
        states = ContextStates(transformer, cache, pairs, finished, can_reuse, hooks, self.full_gradients)
        from_source = self.memory == "source"
        source_counts = [len(pair.source_words) for pair in pairs]
        decoder_counts = source_counts if from_source else [len(pair.target_words) for pair in pairs]
        sizes = zip(source_counts if self.encoder else [0] * len(pairs), decoder_counts)
        context_slots, encoder_slots, decoder_slots = allocate_context(cache, sizes)
        if self.encoder:
            self.encoder.word_attn.store(cache, encoder_slots, states.read_sources())
        if self.decoder and len(decoder_slots):
            table = ALIGNMENTS_TABLE if self.memory == "alignment" else STATES_TABLE
            rows = states.read_sources() if from_source else states.read_targets(table)
            self.decoder.word_attn.store(cache, decoder_slots, rows)
        return context_slots

    def build_encoder_hooks(self, cache: KVCache, sentences: Sequence[SentenceState]) -> Hooks:
        if not self.encoder:
            return NO_HOOKS
        return _BlockHooks(NO_HOOKS, self.encoder, cache, sentences, "source")

    def build_decoder_hooks(
        self, transformer: Transformer, cache: KVCache, sentences: Sequence[SentenceState]
    ) -> Hooks:
        if not self.decoder:
            return NO_HOOKS
        sequences = get_sequences(sentences)
        inner = AlignmentRecorder(transformer, cache, sequences) if self.memory == "alignment" else NO_HOOKS
        return _BlockHooks(inner, self.decoder, cache, sentences, "target")

    def _has_same_context(self, pair: ContextPair, window: ModelInput) -> bool:
        sources = (previous.without_target() for previous in window.context)
        return not self.uses_nested_context or pair.nested_context == tuple(sources)

    def _build_pair_hooks(self, transformer: Transformer, cache: KVCache, pairs: list[ContextPair]) -> Hooks:
        """In the joint model, a context target attends to a source that was encoded with its context."""
        if not any(pair.target for pair in pairs):
            return NO_HOOKS
        nested = list(dict.fromkeys(source for pair in pairs for source in pair.nested_context))
        by_pair = dict(zip(nested, self.encode_context(transformer, cache, nested, {}))) if nested else {}
        slots = ([by_pair[source] for source in pair.nested_context] for pair in pairs)
        sentences = [SentenceState(ModelInput(pair.source, ()), row, ()) for pair, row in zip(pairs, slots)]
        return self.build_encoder_hooks(cache, sentences)


class HANEncoder(HAN):
    sides = ("encoder",)


class HANDecoder(HAN):
    sides = ("decoder",)


class HANJoint(HAN):
    sides = ("encoder", "decoder")


class _BlockHooks(DelegatingHooks):
    def __init__(
        self, inner: Hooks, block: Block, cache: KVCache, sentences: Sequence[SentenceState], side: str
    ) -> None:
        super().__init__(inner)
        self.block, self.cache = block, cache
        rows = get_source_rows(sentences) if side == "source" else get_target_rows(sentences)
        row_ranges = (span for span, sentence in zip(rows, sentences) for _ in sentence.context_slots)
        slots = (getattr(memory, side) for sentence in sentences for memory in sentence.context_slots)
        self.context = ContextAttentionMetadata.build(row_ranges, slots)

    def after_stack(self, states: Tensor) -> Tensor:
        return self.block(states, self.cache, self.context)
