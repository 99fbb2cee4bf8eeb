"""The decoder's KV cache. Each token has one slot; hypotheses share slots by reference, without copies."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from cohesa.model.kernels.attention_metadata import IntArray
from cohesa.model.kernels.reference import gather_rows
from cohesa.model.kernels.transfer import copy_to_device

Tokens = Sequence[int]
Slots = list[int]

STATES_TABLE = "states"  # key of the table of final states, before `Hooks.after_stack`


class DecoderSequence(NamedTuple):
    """A target prefix. A pass computes its last `new_count` tokens: all of them, or one in a search."""

    tokens: Tokens
    slots: Slots  # one for each token
    source: Slots
    new_count: int


class KVCache:
    def __init__(self, layers: int, kv_dim: int, template: Tensor, dtype: torch.dtype | None = None) -> None:
        """`template` gives the device and the compute dtype. The storage `dtype` may be narrower."""
        self.precision = template.dtype
        # One table [slots, kv_dim] per layer index. Systems add tables under other keys.
        self.tables: dict[Hashable, Tensor] = {
            layer: template.new_empty(0, kv_dim, dtype=dtype) for layer in range(layers)
        }
        self._free_slots: Slots = []

    @property
    def used_slot_count(self) -> int:
        return len(self.tables[0]) - len(self._free_slots)

    def allocate_slots(self, count: int) -> Slots:
        if count > len(self._free_slots):
            self.grow(max(count, len(self.tables[0]) // 2))
        slots = self._free_slots[: -count - 1 : -1]
        del self._free_slots[len(self._free_slots) - count :]
        return slots

    def start_sequence(self, tokens: Tokens, source: Slots) -> DecoderSequence:
        return DecoderSequence(tokens, self.allocate_slots(len(tokens)), source, len(tokens))

    def release(self, slots: Iterable[int]) -> None:
        self._free_slots.extend(slots)

    def write(self, name: Hashable, slots: IntArray, rows: Tensor) -> Tensor:
        """Write `rows` to `slots` of the table `name`, creating it if needed, and return the table."""
        if name not in self.tables:
            self.tables[name] = self.tables[0].new_empty(len(self.tables[0]), rows.shape[1])
        table = self.tables[name]
        return table.index_copy_(0, copy_to_device(slots, table.device), rows.to(table.dtype))

    def get_table(self, name: Hashable) -> Tensor:
        return self.tables[name]

    def read(self, name: Hashable, slots: IntArray) -> Tensor:
        return gather_rows(self.tables[name], slots).to(self.precision)

    def grow(self, count: int) -> None:
        size = len(self.tables[0])
        for name, table in self.tables.items():
            self.tables[name] = table.new_empty(size + count, table.shape[1])
            self.tables[name][:size] = table
        self._free_slots[:0] = range(size + count - 1, size - 1, -1)
