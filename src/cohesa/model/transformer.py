"""The encoder-decoder Transformer that training, scoring and search share."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from cohesa.model.config import StackConfig, TransformerConfig
from cohesa.model.hooks import NO_HOOKS, Hooks
from cohesa.model.kernels.attention_metadata import (
    AttentionMetadata,
    IntArray,
    KeyIndices,
    flatten,
    get_lengths,
)
from cohesa.model.kernels.ops import attend
from cohesa.model.kernels.reference import gather_rows
from cohesa.model.kernels.transfer import copy_to_device
from cohesa.model.kv_cache import STATES_TABLE, DecoderSequence, KVCache, Slots, Tokens
from cohesa.model.linear import FusedLinear, LoRALayer, Norm
from cohesa.model.positions import compute_relative_buckets, compute_sinusoids


def _build_norm(config: TransformerConfig, enabled: bool) -> Norm | None:
    return Norm(config.d_model, config.epsilon, bias=config.biases) if enabled else None


def pack_sequences(sources: Sequence[Tokens]) -> tuple[IntArray, KeyIndices, IntArray]:
    """Return packed tokens, keys and positions. Each token attends to its whole sequence."""
    sizes = get_lengths(sources)
    starts, rows = (sizes.cumsum() - sizes).repeat(sizes), np.arange(sizes.sum())
    return flatten(sources), KeyIndices(rows, starts, sizes.repeat(sizes)), rows - starts


class ResidualBlock(nn.Module):
    """The projections out of and into the residual stream, with a pre-norm or a post-norm."""

    def __init__(self, config: TransformerConfig, output_dim: int, out_proj: FusedLinear) -> None:
        super().__init__()
        norm = _build_norm(config, config.norm_first)
        self.in_proj = FusedLinear(config.d_model, output_dim, bias=config.biases, norm=norm)
        self.out_proj = out_proj
        self.post_norm = _build_norm(config, not config.norm_first)

    def add_residual(self, hidden: Tensor, states: Tensor) -> Tensor:
        states = self.out_proj(hidden, states)
        return self.post_norm(states) if self.post_norm else states


class LayerAttention(Protocol):
    """Supplies one layer's keys and values, and computes attention over them."""

    def attend_self(self, queries: Tensor, table: Tensor) -> Tensor:
        """`queries` is [rows, inner_dim]; `table` is those rows' keys and values [rows, 2 * inner_dim]."""

    def after_self_attention(self, states: Tensor) -> Tensor: ...

    def attend_source(self, queries: Tensor) -> Tensor: ...


class Layer(nn.Module):
    def __init__(self, config: TransformerConfig, dims: StackConfig, *, cross: bool) -> None:
        super().__init__()
        d_model, inner_dim, bias = config.d_model, dims.inner_dim, config.biases
        self.inner_dim, self.has_cross_attention = inner_dim, cross
        self.self_attn = ResidualBlock(config, 3 * inner_dim, FusedLinear(inner_dim, d_model, bias=bias))
        if cross:
            self.cross_attn = ResidualBlock(config, inner_dim, FusedLinear(inner_dim, d_model, bias=bias))
            self.cross_kv_proj = FusedLinear(d_model, 2 * inner_dim, bias=bias)
        down_proj = FusedLinear(dims.feed_forward, d_model, bias=bias, activation=config.activation)
        down_proj.sparse = config.sparse
        self.feed_forward = ResidualBlock(config, dims.feed_forward * (1 + config.gated), down_proj)

    def get_lora_targets(self) -> list[FusedLinear]:
        blocks = [self.self_attn, self.cross_attn] if self.has_cross_attention else [self.self_attn]
        return [linear for block in blocks for linear in (block.in_proj, block.out_proj)]

    def forward(self, states: Tensor, attention: LayerAttention) -> Tensor:
        """[rows, d_model] -> [rows, d_model]"""
        queries, table = self.self_attn.in_proj(states).split([self.inner_dim, 2 * self.inner_dim], 1)
        attended = attention.attend_self(queries, table)
        states = attention.after_self_attention(self.self_attn.add_residual(attended, states))
        if self.has_cross_attention:
            attended = attention.attend_source(self.cross_attn.in_proj(states))
            states = self.cross_attn.add_residual(attended, states)
        return self.feed_forward.add_residual(self.feed_forward.in_proj(states), states)


class Stack(nn.Module):
    """The encoder or, if `causal`, the decoder."""

    def __init__(self, config: TransformerConfig, dims: StackConfig, *, causal: bool) -> None:
        super().__init__()
        self.shape = dims
        self.embedding_scale = config.embedding_scale
        self.attention_scale = (dims.inner_dim // dims.heads) ** -0.5 if config.scaled_attention else 1.0
        self.embedding = nn.Parameter(torch.empty(dims.vocabulary, config.d_model))
        self.added_embedding: nn.Parameter | None = None  # for token IDs beyond the vocabulary
        self.dropout = 0.0
        bucket_count = config.position_buckets
        self.buckets = compute_relative_buckets(config, causal=causal) if bucket_count else None
        positions = torch.empty(bucket_count, dims.heads) if bucket_count else compute_sinusoids(config)
        self.positions = nn.Parameter(positions)
        self.layers = nn.ModuleList(Layer(config, dims, cross=causal) for _ in range(dims.layers))
        self.norm = _build_norm(config, config.norm_first)

    def forward(
        self,
        tokens: IntArray,
        keys: KeyIndices,
        positions: IntArray,
        hooks: Hooks,
        past: "Past | None" = None,
    ) -> Tensor:
        states, metadata = self.embed_inputs(tokens, keys, positions, hooks)
        for index, layer in enumerate(self.layers):
            states = layer(states, _HookedAttention(self, index, metadata, hooks, past))
        return self.norm(states) if self.norm else states

    def embed_inputs(
        self, tokens: IntArray, keys: KeyIndices, positions: IntArray, hooks: Hooks = NO_HOOKS
    ) -> tuple[Tensor, AttentionMetadata]:
        """Return the first layer's input. Positions are embedded or, if relative, in the metadata."""
        states = self.embed(tokens)
        if (bias := self.compute_position_bias()) is None:
            states = states + gather_rows(self.positions, hooks.modify_positions(positions))
        states = nn.functional.dropout(states, self.dropout, self.training)
        return hooks.after_embedding(states), AttentionMetadata(keys, positions, bias)

    def compute_position_bias(self) -> Tensor | None:
        """Return `AttentionMetadata.bias`, or None if positions are absolute."""
        return None if self.buckets is None else gather_rows(self.positions, self.buckets.numpy())

    def embed(self, tokens: IntArray | Tensor) -> Tensor:
        """[rows] -> [rows, d_model]"""
        ids = tokens if isinstance(tokens, Tensor) else copy_to_device(tokens, self.embedding.device)
        size = len(self.embedding)
        states = nn.functional.embedding(ids.clamp(max=size - 1), self.embedding)
        if self.added_embedding is not None:
            added = nn.functional.embedding((ids - size).clamp(min=0), self.added_embedding)
            states = torch.where(ids[:, None] >= size, added, states)
        return states * self.embedding_scale


class Past(NamedTuple):
    """A decoder pass's KV cache, the slots that it writes, and its cross-attention metadata."""

    cache: KVCache
    new_slots: IntArray
    source: AttentionMetadata


class _HookedAttention(NamedTuple):
    """The `LayerAttention` of a pass with a system's hooks and, in the decoder, the KV cache."""

    stack: Stack
    layer: int
    metadata: AttentionMetadata
    hooks: Hooks
    past: Past | None

    def attend_self(self, queries: Tensor, table: Tensor) -> Tensor:
        if self.past:
            table = self.past.cache.write(self.layer, self.past.new_slots, table)
        return self._attend(queries, table, self.hooks.modify_self_attention(self.layer, self.metadata))

    def after_self_attention(self, states: Tensor) -> Tensor:
        return self.hooks.after_self_attention(self.layer, states)

    def attend_source(self, queries: Tensor) -> Tensor:
        assert self.past
        metadata = self.hooks.modify_cross_attention(self.layer, self.past.source)
        attended = self._attend(queries, self.past.cache.get_table(self.layer), metadata)
        return self.hooks.after_cross_attention(self.layer, queries, attended)

    def _attend(self, queries: Tensor, table: Tensor, metadata: AttentionMetadata) -> Tensor:
        return attend(queries, table, metadata, self.stack.shape.heads, self.stack.attention_scale)


class Transformer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.architecture = config
        self.encoder = Stack(config, config.encoder, causal=False)
        self.decoder = Stack(config, config.decoder, causal=True)
        self.output = FusedLinear(config.d_model, config.decoder.vocabulary, bias=config.output_bias)
        self.separator: FusedLinear | None = None  # the separator token's output row
        self.cache_dtype: torch.dtype | None = None  # if narrower than the weights

    def add_tokens(self, end: int, start: int) -> None:
        """Add mask and separator tokens. The separator copies `end`, but `start` in the decoder's input."""
        for stack, token in (self.encoder, end), (self.decoder, start):
            rows = torch.stack([stack.embedding[token], stack.embedding.mean(0)])
            stack.added_embedding = nn.Parameter(rows.detach())
        self.separator = FusedLinear(self.architecture.d_model, 1, bias=self.architecture.output_bias)
        end_row = {name: rows[end, None] for name, rows in self.output.state_dict().items()}
        self.separator.load_state_dict(end_row)

    def add_lora(self, rank: int) -> None:
        for layer in (module for module in list(self.modules()) if isinstance(module, Layer)):
            for linear in layer.get_lora_targets():
                linear.lora = LoRALayer(linear.weight.shape[1], linear.weight.shape[0], rank)

    def unfreeze_weights(self) -> None:
        """Sinusoidal position tables stay frozen."""
        self.requires_grad_(True)
        for stack in self.encoder, self.decoder:
            stack.positions.requires_grad_(stack.buckets is not None)

    def merge_adapters(self) -> None:
        """Merge LoRA updates and the separator row into the weights for inference, and freeze them."""
        for linear in [module for module in self.modules() if isinstance(module, FusedLinear)]:
            linear.merge_lora()
        if self.separator:
            for name, row in self.separator.named_parameters():
                setattr(self.output, name, nn.Parameter(torch.cat([self.output.get_parameter(name), row])))
            self.separator = None
        self.requires_grad_(False)

    def create_cache(self) -> KVCache:
        dims = self.decoder.shape
        return KVCache(dims.layers, 2 * dims.inner_dim, self.decoder.embedding, self.cache_dtype)

    def encode(self, sources: Sequence[Tokens], cache: KVCache, hooks: Hooks = NO_HOOKS) -> list[Slots]:
        """Encode `sources`, cache their cross-attention keys and values, and return their slots."""
        slots, states = self.run_encoder(sources, cache, hooks)
        flat_slots = flatten(slots)
        for index, layer in enumerate(self.decoder.layers):
            assert isinstance(layer, Layer)
            cache.write(index, flat_slots, layer.cross_kv_proj(states))
        return slots

    def run_encoder(
        self, sources: Sequence[Tokens], cache: KVCache, hooks: Hooks = NO_HOOKS
    ) -> tuple[list[Slots], Tensor]:
        """Return the slots of each source, and the final states [source tokens, d_model]."""
        states = self.encoder(*pack_sequences(sources), hooks)
        slots = [cache.allocate_slots(len(source)) for source in sources]
        cache.write(STATES_TABLE, flatten(slots), states)
        return slots, hooks.after_stack(states)

    def decode(self, sequences: Sequence[DecoderSequence], cache: KVCache, hooks: Hooks = NO_HOOKS) -> Tensor:
        """Return the final states [new tokens of all sequences, d_model]."""
        _, slots, sources, new_counts = zip(*sequences)
        tokens, sizes = (
            [sequence.tokens[-sequence.new_count :] for sequence in sequences],
            flatten([new_counts]),
        )
        keys = KeyIndices.causal(slots, sizes)
        positions = keys.counts - 1
        source_metadata = AttentionMetadata(KeyIndices.shared(sources, sizes), positions)
        past = Past(cache, keys.slots[keys.starts + positions], source_metadata)
        states = self.decoder(flatten(tokens), keys, positions, hooks, past)
        cache.write(STATES_TABLE, past.new_slots, states)
        return hooks.after_stack(states)

    def compute_logits(self, states: Tensor) -> Tensor:
        states = states * self.architecture.output_scale
        logits = self.output(states)
        return torch.cat([logits, self.separator(states)], 1) if self.separator else logits
