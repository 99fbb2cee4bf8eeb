"""The linear layer after a sparse ReLU, as in T5. It reads only the weights of positive inputs.

Weights are int8, with one scale per input and one per output. Inputs stay in float32.
"""

import numpy as np
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from cohesa.model.kernels.int8 import FloatArray
from cohesa.model.kernels.simd import (
    Typed,
    inline,
    kernel,
    load,
    multiply_add,
    positive_mask,
    prefetch,
    splat,
    store,
)

STRIP = 64  # outputs whose weights for one input fill a cache line
PREFETCH_DISTANCE = 16  # positive inputs


def pack(weight: FloatArray) -> tuple[NDArray[np.int8], FloatArray, FloatArray]:
    """`weight` is [output_dim, input_dim], both multiples of STRIP. Packs to [strips, input_dim, STRIP]."""
    output_scales = np.sqrt(np.square(weight).mean(1)).clip(min=1e-15)
    normalized = weight / output_scales[:, None]
    input_scales = (abs(normalized).max(0) / 127).clip(min=1e-15)
    strips = np.rint(normalized / input_scales).astype(np.int8).reshape(-1, STRIP, weight.shape[1])
    return np.ascontiguousarray(strips.swapaxes(1, 2)), input_scales, output_scales


@inline
def _list_positives(inputs: Typed, row: int, scales: Typed, columns: Typed, values: Typed) -> int:
    count = 0
    for start in range(0, inputs.shape[1], STRIP):
        bits = positive_mask(load(inputs, (row, start), STRIP))
        while bits:
            column = start + trailing_zeros(bits)
            columns[row, count], values[row, count] = column, inputs[row, column] * scales[column]
            count, bits = count + 1, bits & (bits - 1)
    return count


@inline
def _multiply_strip(
    nonzeros: Typed, weights: Typed, strip: int, scales: Typed, residual: Typed, out: Typed
) -> None:
    columns, values, counts = nonzeros
    for row in range(len(out)):
        sums = splat(0.0, STRIP)
        for entry in range(counts[row]):
            prefetch(
                weights, (strip, np.int64(columns[row, min(entry + PREFETCH_DISTANCE, counts[row] - 1)]), 0)
            )
            weight = load(weights, (strip, np.int64(columns[row, entry]), 0), STRIP)
            sums = multiply_add(weight, values[row, entry], sums)
        index = (row, strip * STRIP)
        store(out, index, multiply_add(sums, load(scales, index[1:], STRIP), load(residual, index, STRIP)))


@kernel("void(f4[:, ::1], i1[:, :, ::1], f4[::1], f4[::1], f4[:, ::1], f4[:, ::1])")
def linear(
    inputs: Typed, weights: Typed, input_scales: Typed, output_scales: Typed, residual: Typed, out: Typed
) -> None:
    columns, values = np.empty(inputs.shape, np.int32), np.empty(inputs.shape, np.float32)
    counts = np.empty(len(inputs), np.int64)
    for row in prange(len(inputs)):
        counts[row] = _list_positives(inputs, np.int64(row), input_scales, columns, values)
    for strip in prange(len(weights)):
        _multiply_strip((columns, values, counts), weights, np.int64(strip), output_scales, residual, out)
