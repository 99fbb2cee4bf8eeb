"""Fused attention that reads the KV cache in place, with no gather, padding or mask."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import prange

from cohesa.model.kernels.simd import (
    Typed,
    exp,
    kernel,
    load,
    maximum,
    multiply_add,
    prefetch,
    reduce_sum,
    splat,
    store,
)

PREFETCH_DISTANCE = 2  # keys; slots are scattered, so the hardware prefetcher cannot predict them
_METADATA_TYPES = ", ".join(["i8[::1]"] * 6 + ["f4[:, ::1]"] * 2)


@cache
def build_attention_kernel(heads: int, head_dim: int, is_bfloat16: bool) -> Callable[..., None]:
    """Specialize the kernel for one shape, so that a head is one vector, as are the scores of all heads."""
    line_size = 32 if is_bfloat16 else 16  # values in a cache line

    @kernel(f"void(f4[:, :], {'i2' if is_bfloat16 else 'f4'}[:, :], f4, {_METADATA_TYPES}, f4[:, ::1])")
    def attend(
        queries: Typed,
        table: Typed,
        scale: float,
        slots: Typed,
        starts: Typed,
        counts: Typed,
        positions: Typed,
        row_sentences: Typed,
        key_sentences: Typed,
        sentence_bias: Typed,
        bias: Typed,
        out: Typed,
    ) -> None:
        max_offset = len(bias) // 2
        for row in prange(len(queries)):
            start, key_count = starts[row], counts[row]
            scores = np.empty((key_count, heads), np.float32)
            max_score = splat(-np.inf, heads)
            for key in range(key_count):
                slot, next_slot = (
                    slots[start + key],
                    slots[start + min(key + PREFETCH_DISTANCE, key_count - 1)],
                )
                for head in range(heads):
                    for column in range(head * head_dim, (head + 1) * head_dim, line_size):
                        prefetch(table, (next_slot, column))
                        prefetch(table, (slot, heads * head_dim + column))
                    query = load(queries, (row, head * head_dim), head_dim)
                    scores[key, head] = reduce_sum(query * load(table, (slot, head * head_dim), head_dim))
                distance = abs(key_sentences[start + key] - row_sentences[row]) if len(sentence_bias) else 0
                if distance:
                    key_bias = load(sentence_bias, (min(distance, len(sentence_bias)) - 1, 0), heads)
                else:
                    offset = min(max(key - positions[row], -max_offset), max_offset)
                    key_bias = load(bias, (offset + max_offset, 0), heads)
                score = multiply_add(load(scores, (key, 0), heads), scale, key_bias)
                store(scores, (key, 0), score)
                max_score = maximum(max_score, score)
            weight_sum = splat(0.0, heads)
            for key in range(key_count):
                weight = exp(load(scores, (key, 0), heads) - max_score)
                store(scores, (key, 0), weight)
                weight_sum = weight_sum + weight
            for key in range(key_count):
                store(scores, (key, 0), load(scores, (key, 0), heads) / weight_sum)
            for head in range(heads):
                attended = splat(0.0, head_dim)
                for key in range(key_count):
                    value = load(table, (slots[start + key], (heads + head) * head_dim), head_dim)
                    attended = multiply_add(value, scores[key, head], attended)
                store(out, (row, head * head_dim), attended)

    return attend
