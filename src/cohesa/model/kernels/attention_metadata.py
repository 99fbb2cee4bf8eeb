"""Which keys each query attends to. Sequences are packed row by row, without padding."""

from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

IntArray = NDArray[np.int64]


def flatten(lists: Iterable[Iterable[int]]) -> IntArray:
    return np.fromiter(chain.from_iterable(lists), np.int64)


def get_lengths(lists: Iterable[Sized]) -> IntArray:
    return np.fromiter(map(len, lists), np.int64)


class KeyIndices(NamedTuple):
    """Query `r` attends to the rows `slots[starts[r] : starts[r] + counts[r]]` of a KV table."""

    slots: IntArray
    starts: IntArray  # [rows]
    counts: IntArray  # [rows]

    @classmethod
    def shared(cls, slots: Sequence[Sequence[int]], row_counts: IntArray) -> Self:
        """The next `row_counts[i]` queries all attend to `slots[i]`."""
        counts = get_lengths(slots)
        return cls(flatten(slots), (counts.cumsum() - counts).repeat(row_counts), counts.repeat(row_counts))

    @classmethod
    def causal(cls, slots: Sequence[Sequence[int]], row_counts: IntArray) -> Self:
        """The next `row_counts[i]` queries are the last positions of `slots[i]`, with a causal mask."""
        keys = cls.shared(slots, row_counts)
        offsets = np.arange(1, row_counts.sum() + 1) - row_counts.cumsum().repeat(row_counts)
        return keys._replace(counts=keys.counts + offsets)


class SentenceBias(NamedTuple):
    """For keys in other sentences, a bias by sentence distance replaces the position bias."""

    row_sentences: IntArray  # [rows], sentence indices
    key_sentences: IntArray  # sentence index of each of `KeyIndices.slots`
    bias: Tensor  # [distances from 1, heads]; the last row applies to all greater distances


@dataclass(frozen=True)
class AttentionMetadata:
    keys: KeyIndices
    positions: IntArray  # [rows], each query's position among its keys
    bias: Tensor | None = None  # [2 * max_offset + 1, heads], by key position minus query position
    sentence_bias: SentenceBias | None = None
    key_mask: NDArray[np.bool_] | None = None  # [rows, max keys], True where attention is blocked
    dropout: float = 0.0  # of the attention weights
