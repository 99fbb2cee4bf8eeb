"""The head of the `agreement` system. docs/systems/agreement.md has its equations."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cohesa.model.kernels.attention_metadata import AttentionMetadata, IntArray, KeyIndices
from cohesa.model.kernels.ops import attend
from cohesa.model.kernels.reference import gather_rows
from cohesa.model.linear import FusedLinear

MAX_DISTANCE = 2  # Greater sentence distances share the last embedding.
OUTPUT_SCALE = 2.0  # Biases must reach several nats within few training steps.
HIDDEN_DROPOUT, QUERY_DROPOUT = 0.5, 2.0  # multiples of the recipe's dropout; lower values overfit


class LogitBiasHead(nn.Module):
    def __init__(self, input_dim: int, width: int, heads: int, token_count: int) -> None:
        super().__init__()
        self.heads = heads
        self.context_proj, self.query_proj = _build_linear(input_dim, width), _build_linear(input_dim, width)
        self.distance_embedding = nn.Parameter(torch.randn(MAX_DISTANCE + 1, width) * 0.3)
        self.key_value, self.query_gate = _build_linear(width, 2 * width), _build_linear(width, 2 * width)
        self.hidden_proj = _build_linear(width, width)
        self.out_proj = FusedLinear(width, token_count, bias=False)
        nn.init.zeros_(self.out_proj.weight)

    def compute_kv(self, states: Tensor, distances: IntArray) -> Tensor:
        """Return keys and values [rows, 2 * width]. Tokens of the current sentence have distance 0."""
        embeddings = gather_rows(self.distance_embedding, distances.clip(max=MAX_DISTANCE))
        hidden = self.context_proj(self._apply_dropout(states)) + embeddings
        return self.key_value(self._apply_dropout(functional.gelu(hidden), HIDDEN_DROPOUT))

    def forward(self, states: Tensor, table: Tensor, keys: KeyIndices) -> Tensor:
        """[rows, d_model] -> [rows, choice tokens]"""
        hidden = functional.gelu(self.query_proj(self._apply_dropout(states, QUERY_DROPOUT)))
        hidden = self._apply_dropout(hidden, HIDDEN_DROPOUT)
        query, gate = self.query_gate(hidden).chunk(2, 1)
        metadata = AttentionMetadata(keys, np.zeros_like(keys.counts))
        attended = attend(query, table, metadata, self.heads, (query.shape[1] // self.heads) ** -0.5)
        hidden = attended * gate + functional.gelu(self.hidden_proj(hidden + attended))
        return OUTPUT_SCALE * self.out_proj(hidden)

    def _apply_dropout(self, states: Tensor, multiplier: float = 1) -> Tensor:
        if not self.training:  # A quantized layer has no `dropout`.
            return states
        return functional.dropout(states, min(0.9, multiplier * self.hidden_proj.dropout))


def _build_linear(input_dim: int, output_dim: int) -> FusedLinear:
    layer = FusedLinear(input_dim, output_dim, bias=True)
    nn.init.uniform_(layer.weight, -(input_dim**-0.5), input_dim**-0.5)
    return layer
