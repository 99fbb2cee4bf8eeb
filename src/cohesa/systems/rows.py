"""Locates each sentence's rows in a packed forward pass, and the context that those rows attend to."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from cohesa.model.kernels.attention_metadata import (
    AttentionMetadata,
    IntArray,
    KeyIndices,
    flatten,
    get_lengths,
)
from cohesa.model.kernels.transfer import copy_to_device
from cohesa.model.kv_cache import DecoderSequence
from cohesa.systems.base import SentenceState


def get_sequences(sentences: Iterable[SentenceState]) -> list[DecoderSequence]:
    return [sequence for sentence in sentences for sequence in sentence.sequences]


def get_source_rows(sentences: Iterable[SentenceState]) -> list[range]:
    """Return each sentence's rows in an encoder pass."""
    return _build_ranges(len(sentence.window.source) for sentence in sentences)


def get_target_rows(sentences: Iterable[SentenceState]) -> list[range]:
    return _build_ranges(sum(sequence.new_count for sequence in sentence.sequences) for sentence in sentences)


def _build_ranges(sizes: Iterable[int]) -> list[range]:
    return [range(*bounds) for bounds in pairwise(accumulate(sizes, initial=0))]


def replace_rows(states: Tensor, rows: IntArray, values: Tensor) -> Tensor:
    return states.index_copy(0, copy_to_device(rows, states.device), values.to(states.dtype))


class ContextAttentionMetadata(NamedTuple):
    """The rows of a pass that have context, and the keys of each."""

    rows: IntArray
    metadata: AttentionMetadata

    @classmethod
    def build(cls, row_ranges: Iterable[range], slots: Iterable[Sequence[int]]) -> Self | None:
        """Each of `row_ranges` attends to its `slots`. Return None if all slot lists are empty."""
        if not (nonempty := [item for item in zip(row_ranges, slots) if item[1]]):
            return None
        ranges, keys = zip(*nonempty)
        rows = flatten(ranges)
        return cls(rows, AttentionMetadata(KeyIndices.shared(keys, get_lengths(ranges)), np.zeros_like(rows)))
