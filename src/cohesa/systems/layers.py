"""Building blocks for systems. Their linear layers and attention use the fused kernels."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from cohesa.model.config import TransformerConfig
from cohesa.model.kernels.attention_metadata import AttentionMetadata, IntArray
from cohesa.model.kernels.ops import attend
from cohesa.model.kernels.reference import Activation
from cohesa.model.kv_cache import KVCache
from cohesa.model.linear import FusedLinear, Norm

EPSILON = 1e-6
UPDATE_SCALE = 3.0  # output scale of `ZeroInitProjection`, relative to the states' RMS


def build_norm(d_model: int) -> Norm:
    return Norm(d_model, EPSILON, bias=True)


def build_input_norm(d_model: int, identity: bool) -> nn.Module:
    """Normalizes a pretrained base's states. It is calibrated before training."""
    return build_norm(d_model) if identity else nn.Identity()


def normalize_rms(states: Tensor) -> Tensor:
    """The scale of pretrained states varies: T5's range from 0.1 to over 1,000."""
    return functional.rms_norm(states, states.shape[1:], eps=EPSILON)


def build_linear(
    input_dim: int,
    output_dim: int,
    *,
    norm: bool = False,
    bias: bool = True,
    activation: Activation = Activation.NONE,
) -> FusedLinear:
    input_norm = build_norm(input_dim) if norm else None
    layer = FusedLinear(input_dim, output_dim, bias=bias, norm=input_norm, activation=activation)
    nn.init.xavier_uniform_(layer.weight)
    return layer


class Attention(nn.Module):
    """Multi-head attention with the base's head shape. The module is the key of its KV cache table."""

    def __init__(
        self, config: TransformerConfig, *, query_norm: bool, memory_norm: bool, memory_width: int = 0
    ) -> None:
        super().__init__()
        d_model, inner_dim = config.d_model, config.decoder.inner_dim
        self.heads = config.decoder.heads
        self.scale = (inner_dim // self.heads) ** -0.5
        self.query = build_linear(d_model, inner_dim, norm=query_norm)
        self.memory = build_linear(memory_width or d_model, 2 * inner_dim, norm=memory_norm)
        self.out_proj = build_linear(inner_dim, d_model)

    def store(self, cache: KVCache, slots: IntArray, states: Tensor) -> Tensor:
        return cache.write(self, slots, self.memory(states))

    def forward(
        self, states: Tensor, table: Tensor, metadata: AttentionMetadata, residual: Tensor | None = None
    ) -> Tensor:
        return self.attend_projected(self.query(states), table, metadata, residual)

    def attend_projected(
        self, queries: Tensor, table: Tensor, metadata: AttentionMetadata, residual: Tensor | None = None
    ) -> Tensor:
        metadata = replace(metadata, dropout=self.out_proj.dropout) if self.training else metadata
        return self.out_proj(attend(queries, table, metadata, self.heads, self.scale), residual)

    def compute_weights(self, state: Tensor, table: Tensor) -> Tensor:
        """Return the attention weights of `state` [1, d_model] over `table`, averaged over the heads."""
        keys = table.unflatten(1, (2, self.heads, -1))[:, 0]
        return (keys * self.query(state).view(self.heads, -1) * self.scale).sum(2).softmax(0).mean(1)


class FeedForward(nn.Module):
    """Includes the residual addition."""

    def __init__(self, config: TransformerConfig, *, norm: bool) -> None:
        super().__init__()
        d_model, inner_dim = config.d_model, config.decoder.feed_forward
        self.in_proj = build_linear(d_model, inner_dim, norm=norm)
        self.out_proj = build_linear(inner_dim, d_model, activation=Activation.RELU)

    def forward(self, states: Tensor) -> Tensor:
        hidden = self.in_proj(states)
        return self.out_proj(
            functional.dropout(hidden, self.out_proj.dropout) if self.training else hidden, states
        )


class ZeroInitProjection(nn.Module):
    """A zero-initialized residual update, scaled by the RMS of a pretrained model's states."""

    def __init__(self, d_model: int) -> None:
        super().__init__()
        self.linear = build_linear(d_model, d_model, norm=True, bias=False)
        nn.init.zeros_(self.linear.weight)

    def forward(self, states: Tensor, context: Tensor) -> Tensor:
        rms = states.detach().square().mean(1, keepdim=True).sqrt()
        return self.linear(context) * (rms * UPDATE_SCALE * states.shape[1] ** -0.5)


class Gate(nn.Module):
    """With g = σ(W [h; c]): (1 − g) ⊙ h + g ⊙ c or, if `identity`, h + g ⊙ ZeroInitProjection(c)."""

    def __init__(self, d_model: int, *, identity: bool, bias: bool) -> None:
        super().__init__()
        self.gate_proj = build_linear(2 * d_model, d_model, bias=bias)
        self.context_proj = ZeroInitProjection(d_model) if identity else None

    def forward(self, states: Tensor, context: Tensor) -> Tensor:
        if self.context_proj:
            gate = self.gate_proj(torch.cat([normalize_rms(states), normalize_rms(context)], 1)).sigmoid()
            return states + gate * self.context_proj(states, context)
        return states + self.gate_proj(torch.cat([states, context], 1)).sigmoid() * (context - states)


def build_top_layers(count: int, top_count: int | None, build: Callable[[], nn.Module]) -> nn.ModuleDict:
    """Build one module for each of the top `top_count` of `count` layers (None: all), keyed by index."""
    return nn.ModuleDict({str(layer): build() for layer in range(count)[-(top_count or count) :]})
