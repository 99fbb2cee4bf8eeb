"""Reference implementations in PyTorch: for training, for GPUs, and as the fused kernels' test oracle."""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cohesa.model.kernels.attention_metadata import AttentionMetadata, IntArray
from cohesa.model.kernels.transfer import copy_to_device, memoize_by_identity


class Activation(IntEnum):
    NONE = 0
    RELU = 1
    SWISH = 2
    GELU = 3
    GELU_TANH = 4


ACTIVATIONS: dict[Activation, Callable[[Tensor], Tensor]] = {
    Activation.NONE: lambda inputs: inputs,
    Activation.RELU: functional.relu,
    Activation.SWISH: functional.silu,
    Activation.GELU: functional.gelu,
    Activation.GELU_TANH: partial(functional.gelu, approximate="tanh"),
}


def activate(inputs: Tensor, activation: Activation, dim: int) -> Tensor:
    """If `inputs` is [rows, 2 * dim], it is gated: the second half multiplies the activated first."""
    if inputs.shape[1] == dim:
        return ACTIVATIONS[activation](inputs)
    return ACTIVATIONS[activation](inputs[:, :dim]) * inputs[:, dim:]


def top_k(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the `count` highest log-probabilities of each row, and their token IDs."""
    tokens = logits.topk(count).indices  # before upcasting: radix selection makes one pass per byte
    return logits.float().log_softmax(-1).gather(-1, tokens), tokens


def attend(queries: Tensor, table: Tensor, metadata: AttentionMetadata, heads: int, scale: float) -> Tensor:
    """Attention of `queries` [rows, inner_dim] over the keys and values `table` [slots, 2 * inner_dim]."""
    device = queries.device
    layout = _build_layout(*metadata.keys, device)
    if metadata.bias is None and not metadata.sentence_bias:
        mask = _build_mask(*metadata.keys, metadata.key_mask, device, queries.dtype)
    else:
        # One table holds all biases, so that one lookup gives the bias of each row and key.
        position_bias = queries.new_zeros(1, heads) if metadata.bias is None else metadata.bias
        row_ids, key_ids, sentence_bias = metadata.sentence_bias or (None, None, position_bias[:0])
        biases = torch.cat([position_bias, sentence_bias, queries.new_full((1, heads), -torch.inf)])
        sizes = len(position_bias) // 2, len(sentence_bias)
        arrays = *metadata.keys, metadata.key_mask, metadata.positions, row_ids, key_ids
        indices = _index_biases(*arrays, *sizes, device)
        mask = layout.pad_rows(functional.embedding(indices, biases.to(queries.dtype)).mT)
    grouped = layout.pad_rows(queries.unflatten(1, (heads, -1)))
    attended = attend_padded(grouped, table, layout.slots, mask, scale, metadata.dropout)
    return attended.transpose(1, 2)[layout.groups, layout.offsets].flatten(1)


def attend_padded(
    queries: Tensor, table: Tensor, slots: Tensor, mask: Tensor, scale: float, dropout: float = 0.0
) -> Tensor:
    """`queries` [groups, heads, rows, head_dim] attend to the rows `slots` [groups, keys] of `table`."""
    gathered = functional.embedding(slots, table).view(*slots.shape, 2, queries.shape[1], -1)
    keys, values = gathered.permute(2, 0, 3, 1, 4).unbind()
    # cuDNN builds a plan for each new shape. `sdpa_kernel` would cost as much as the attention's launch.
    cudnn_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        return functional.scaled_dot_product_attention(queries, keys, values, mask, dropout, scale=scale)
    finally:
        torch.backends.cuda.enable_cudnn_sdp(cudnn_enabled)


class _Layout(NamedTuple):
    """Packed rows, regrouped into a padded batch. The rows of a group have the same `KeyIndices.starts`."""

    groups: Tensor  # [rows]
    offsets: Tensor  # [rows], within the group
    max_rows: int
    entries: Tensor  # [groups, keys]: indices into `KeyIndices.slots`
    slots: Tensor  # [groups, keys]
    padding_mask: Tensor  # [rows, keys]

    def pad_rows(self, rows: Tensor) -> Tensor:
        """[rows, heads, n] -> [groups, heads, max_rows, n]"""
        padded = rows.new_zeros(len(self.slots), self.max_rows, *rows.shape[1:])
        padded[self.groups, self.offsets] = rows
        return padded.transpose(1, 2)

    def find_masked(self, key_mask: np.ndarray | None) -> Tensor:
        mask = self.padding_mask
        return mask if key_mask is None else mask | copy_to_device(key_mask, mask.device)


@memoize_by_identity
def _build_layout(slots: IntArray, starts: IntArray, counts: IntArray, device: torch.device) -> _Layout:
    _, first_rows, groups = np.unique(starts, return_index=True, return_inverse=True)
    offsets = np.arange(len(groups)) - first_rows[groups]
    max_keys = np.zeros_like(first_rows)
    np.maximum.at(max_keys, groups, counts)
    parts = groups, offsets, counts, starts[first_rows], max_keys, slots
    copied = copy_to_device(np.concatenate(parts), device).split([len(part) for part in parts])
    row_groups, row_offsets, row_counts, group_starts, group_counts, all_slots = copied
    columns = torch.arange(int(counts.max()), device=device)
    # Padding repeats the group's last key: another slot may hold NaN, which a weight of 0 preserves.
    entries = group_starts[:, None] + torch.minimum(columns, group_counts[:, None] - 1)
    padding_mask = columns >= row_counts[:, None]
    return _Layout(row_groups, row_offsets, int(offsets.max()) + 1, entries, all_slots[entries], padding_mask)


@memoize_by_identity
def _build_mask(
    slots: IntArray,
    starts: IntArray,
    counts: IntArray,
    key_mask: np.ndarray | None,
    device: torch.device,
    dtype: torch.dtype,
) -> Tensor:
    """[groups, 1, rows, keys]"""
    layout = _build_layout(slots, starts, counts, device)
    masked = layout.find_masked(key_mask)
    return layout.pad_rows(torch.zeros_like(masked, dtype=dtype).masked_fill_(masked, -torch.inf)[:, None])


@memoize_by_identity
def _index_biases(
    slots: IntArray,
    starts: IntArray,
    counts: IntArray,
    key_mask: np.ndarray | None,
    positions: IntArray,
    row_sentences: IntArray | None,
    key_sentences: IntArray | None,
    max_offset: int,
    distance_count: int,
    device: torch.device,
) -> Tensor:
    """[rows, keys]: indices into 2 * `max_offset` + 1 position biases, the sentence biases, and -inf."""
    layout = _build_layout(slots, starts, counts, device)
    columns = torch.arange(layout.slots.shape[1], device=device)
    offsets = columns - copy_to_device(positions, device)[:, None]
    indices = offsets.clamp(-max_offset, max_offset) + max_offset
    if row_sentences is not None and key_sentences is not None:
        key_ids = copy_to_device(key_sentences, device)[layout.entries][layout.groups]
        distances = (key_ids - copy_to_device(row_sentences, device)[:, None]).abs()
        indices = torch.where(distances > 0, 2 * max_offset + distances.clamp(max=distance_count), indices)
    return indices.masked_fill(layout.find_masked(key_mask), 2 * max_offset + 1 + distance_count)


def gather_rows(table: Tensor, indices: IntArray) -> Tensor:
    """Unlike indexing, this has a deterministic gradient and does not synchronize the device."""
    return functional.embedding(copy_to_device(indices, table.device), table)
