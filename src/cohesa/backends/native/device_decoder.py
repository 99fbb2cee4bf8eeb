"""Decoder steps whose slot tables and masks stay on the device.

The hypotheses of a search attend together to all of its keys, each through its own mask. So a prefix is
stored and read once for each search, and reordering hypotheses moves only masks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cohesa.model.kernels.attention_metadata import flatten, get_lengths
from cohesa.model.kernels.reference import attend_padded
from cohesa.model.kernels.transfer import copy_to_device
from cohesa.model.kv_cache import KVCache, Slots
from cohesa.model.transformer import Transformer
from cohesa.systems.base import ModelInput

PADDING_SLOT = 0  # holds zeros, since a masked key that is NaN would still spread
MASKED = -30_000.0  # finite in float16, so a kernel's block of only padding gives no NaN
MASK_ALIGNMENT = 8  # elements. The CUDA kernel copies a mask whose strides are not multiples of this.


@dataclass
class DecoderState:
    """Dimension 0 of each tensor is the search. The last dimension is padded on the left."""

    source_slots: Tensor  # [searches, source tokens]
    target_slots: Tensor  # [searches, keys]: the prefix, then `width` slots for each step
    visible: Tensor  # [searches, width, keys]: which of `target_slots` each hypothesis sees
    positions: Tensor  # [searches, 1], of the next input token


class CompactingCache(KVCache):
    """Allocates slots in sequence. None is released; `compact_slots` drops the unreferenced ones."""

    def __init__(self, transformer: Transformer) -> None:
        shape, embedding = transformer.decoder.shape, transformer.decoder.embedding
        super().__init__(shape.layers, 2 * shape.inner_dim, embedding, transformer.cache_dtype)
        self.tables = {name: table.new_zeros(1, table.shape[1]) for name, table in self.tables.items()}
        self.next_slot = PADDING_SLOT + 1

    @property
    def used_slot_count(self) -> int:
        return self.next_slot

    @property
    def free_count(self) -> int:
        return len(self.tables[0]) - self.next_slot

    def allocate_range(self, count: int) -> range:
        assert count <= self.free_count
        self.next_slot += count
        return range(self.next_slot - count, self.next_slot)

    def allocate_slots(self, count: int) -> Slots:
        return list(self.allocate_range(count))

    def compact_slots(self, state: DecoderState | None, live_count: int, free_count: int) -> None:
        """Keeps the `live_count` slots of `state`, renumbers them there, and leaves `free_count` free."""
        live = self.tables[0].new_zeros(self.next_slot, dtype=torch.int64)
        live[PADDING_SLOT : PADDING_SLOT + 1].fill_(1)
        if state:
            live.index_fill_(0, torch.cat([state.source_slots, state.target_slots], 1).flatten(), 1)
            renumbered = live.cumsum(0) - 1
            state.source_slots = renumbered[state.source_slots]
            state.target_slots = renumbered[state.target_slots]
        self.next_slot = PADDING_SLOT + 1 + live_count
        live_slots = live.argsort(descending=True, stable=True)[: self.next_slot]
        for name, table in self.tables.items():
            self.tables[name] = table.new_empty(self.next_slot + free_count, table.shape[1])
            self.tables[name][: self.next_slot] = table.index_select(0, live_slots)


class DeviceDecoder:
    def __init__(self, transformer: Transformer, beam_size: int) -> None:
        self.transformer, self.stack, self.beam_size = transformer, transformer.decoder, beam_size
        self.cache, self.device = CompactingCache(transformer), self.stack.embedding.device
        self._identity = torch.eye(beam_size, device=self.device).bool()
        self._position_bias = self.stack.compute_position_bias()

    def create_state(self, windows: Sequence[ModelInput]) -> DecoderState:
        """Encodes the sources, and decodes all but the last token of each `start`."""
        sources = self.transformer.encode([window.source for window in windows], self.cache)
        runs = [
            self.cache.start_sequence(window.start[:-1], slots) for window, slots in zip(windows, sources)
        ]
        if prefixes := [run for run in runs if run.new_count]:
            self.transformer.decode(prefixes, self.cache)
        target_slots = self._pad_slots([run.slots for run in runs])
        visible = (target_slots != PADDING_SLOT)[:, None].repeat(1, self.beam_size, 1)
        return DecoderState(self._pad_slots(sources), target_slots, visible, visible[:, :1].sum(2))

    def decode_tokens(self, state: DecoderState, tokens: Tensor) -> Tensor:
        """`tokens` [searches, width] -> the last states [searches * width, model width]"""
        stack, count = self.stack, len(tokens)
        new = self.cache.allocate_range(tokens.numel())
        new_slots = torch.arange(new.start, new.stop, device=self.device).view_as(tokens)
        state.target_slots = torch.cat([state.target_slots, new_slots], 1)
        state.visible = torch.cat([state.visible, self._identity.expand(count, -1, -1)], 2)

        states, bias = stack.embed(tokens.flatten()), None
        if self._position_bias is None:
            positions = functional.embedding(state.positions, stack.positions)
            states = (states.unflatten(0, (count, -1)) + positions).flatten(0, 1)
        else:
            offsets = state.visible.cumsum(2) - 1 - state.positions[:, :, None]
            max_distance = len(self._position_bias) // 2
            bias = functional.embedding(
                offsets.clamp(min=-max_distance) + max_distance, self._position_bias
            ).movedim(3, 1)
        state.positions = state.positions + 1

        target_mask = self._build_mask(state.visible, bias)
        source_mask = self._build_mask((state.source_slots != PADDING_SLOT)[:, None], None)
        for index, layer in enumerate(stack.layers):
            table = self.cache.tables[index]
            states = layer(states, _StepAttention(self, table, new, state, target_mask, source_mask))
        return stack.norm(states) if stack.norm else states

    def _build_mask(self, visible: Tensor, bias: Tensor | None) -> Tensor:
        """[searches, heads or 1, width, keys], to add to the attention scores."""
        count, _, key_count = visible.shape
        heads, aligned = 1 if bias is None else bias.shape[1], key_count + -key_count % MASK_ALIGNMENT
        mask = self.stack.embedding.new_zeros(count, heads, self.beam_size, aligned)[..., :key_count]
        return (mask if bias is None else mask.copy_(bias)).masked_fill_(~visible[:, None], MASKED)

    def _pad_slots(self, slots: Sequence[Slots]) -> Tensor:
        counts = get_lengths(slots)
        padded = np.full((len(slots), max(1, int(counts.max()))), PADDING_SLOT, np.int64)
        padded[np.arange(padded.shape[1], 0, -1) <= counts[:, None]] = flatten(slots)
        return copy_to_device(padded, self.device)


class _StepAttention(NamedTuple):
    """The `LayerAttention` of one step."""

    decoder: DeviceDecoder
    table: Tensor
    new_slots: range
    state: DecoderState
    target_mask: Tensor
    source_mask: Tensor

    def attend_self(self, queries: Tensor, table: Tensor) -> Tensor:
        self.table[self.new_slots.start : self.new_slots.stop] = table
        return self._attend_slots(queries, self.state.target_slots, self.target_mask)

    def after_self_attention(self, states: Tensor) -> Tensor:
        return states

    def attend_source(self, queries: Tensor) -> Tensor:
        return self._attend_slots(queries, self.state.source_slots, self.source_mask)

    def _attend_slots(self, queries: Tensor, slots: Tensor, mask: Tensor) -> Tensor:
        stack = self.decoder.stack
        grouped = queries.view(slots.shape[0], self.decoder.beam_size, stack.shape.heads, -1).transpose(1, 2)
        mixed = attend_padded(grouped, self.table, slots, mask, stack.attention_scale)
        return mixed.transpose(1, 2).reshape(queries.shape)
