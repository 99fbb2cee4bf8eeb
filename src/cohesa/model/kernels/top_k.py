"""The top-k tokens of each row and their log-probabilities, without materializing a softmax."""

import math

import numpy as np
from numba import prange

from cohesa.model.kernels.simd import Typed, exp, inline, kernel, load, reduce_max, reduce_sum, splat

CHUNK = 32


@inline
def _select_top_k(logits: Typed, row: int, values: Typed, tokens: Typed) -> None:
    size, last = logits.shape[1], values.shape[1] - 1
    for rank in range(last + 1):
        values[row, rank], tokens[row, rank] = -np.inf, 0
    for start in range(0, size, CHUNK):
        if start + CHUNK <= size and reduce_max(load(logits, (row, start), CHUNK)) <= values[row, last]:
            continue
        for token in range(start, min(start + CHUNK, size)):
            rank, value = last, logits[row, token]
            if value > values[row, last]:
                while rank and value > values[row, rank - 1]:
                    values[row, rank], tokens[row, rank] = values[row, rank - 1], tokens[row, rank - 1]
                    rank -= 1
                values[row, rank], tokens[row, rank] = value, token


@inline
def _subtract_logsumexp(logits: Typed, row: int, values: Typed) -> None:
    size, max_logit = logits.shape[1], values[row, 0]
    vector_end = size - size % CHUNK
    exp_sums = splat(0.0, CHUNK)
    for start in range(0, vector_end, CHUNK):
        exp_sums = exp_sums + exp(load(logits, (row, start), CHUNK) - max_logit)
    exp_sum = reduce_sum(exp_sums)
    for token in range(vector_end, size):
        exp_sum += math.exp(logits[row, token] - max_logit)
    for rank in range(values.shape[1]):
        values[row, rank] = values[row, rank] - max_logit - math.log(exp_sum)


@kernel("void(f4[:, :], f4[:, ::1], i8[:, ::1])")
def top_k_kernel(logits: Typed, values: Typed, tokens: Typed) -> None:
    for row in prange(len(logits)):
        _select_top_k(logits, np.int64(row), values, tokens)
        _subtract_logsumexp(logits, np.int64(row), values)
