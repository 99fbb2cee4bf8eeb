"""The int8 linear layer: norm or activation, quantization, matmul, bias and residual in one call.

Weights and inputs are both scaled in blocks of 64 values. Word `i` of a block holds value `i` of each of
its quarters. The two low bytes of all words share one 16-bit sum, as do the two high bytes. Keeping the
L2 norm of those 32 values under `MAX_NORM` on both sides keeps the sum in range (Cauchy-Schwarz).
"""

import math
from typing import NamedTuple

import numpy as np
from numba import prange
from numpy.typing import NDArray

from cohesa.model.kernels.dot import PANEL, accumulate, convert_sums, get_initial_sum
from cohesa.model.kernels.reference import Activation
from cohesa.model.kernels.simd import (
    Typed,
    absolute,
    exp,
    inline,
    kernel,
    load,
    maximum,
    multiply_add,
    reduce_max,
    reduce_sum,
    round_lanes,
    splat,
    store,
    to_integers,
)

FloatArray = NDArray[np.float32]

BLOCK = 64
WORDS = BLOCK // 4
STEPS = tuple(range(WORDS))  # as a tuple, which LLVM unrolls
MAX_NORM = 178.0  # Rounding adds at most sqrt(32) / 2, and 180.83² < 2¹⁵.
TILE = 4  # rows that are computed together
ROW_BLOCK = 256  # rows whose inputs stay in the CPU cache during one sweep over the weights
RELU, SWISH, GELU, GELU_TANH = (int(kind) for kind in Activation if kind != Activation.NONE)


class Packed(NamedTuple):
    words: NDArray[np.int32]  # [panels, inputs / 4, PANEL]
    scales: FloatArray  # [panels, blocks, PANEL]
    bias: FloatArray  # [panels * PANEL]


def pack(weight: FloatArray, bias: FloatArray | None) -> Packed:
    """`weight` is [output_dim, input_dim]: input_dim is a multiple of BLOCK; outputs are padded to PANEL."""
    output_dim, input_dim = weight.shape
    panel_count = -(-output_dim // PANEL)
    words = np.zeros((panel_count, input_dim // 4, PANEL), np.int32)
    scales = np.zeros((panel_count, input_dim // BLOCK, PANEL), "f")
    _pack(np.ascontiguousarray(weight), words, scales)
    bias = np.zeros(output_dim, "f") if bias is None else bias
    return Packed(words, scales, np.pad(bias, (0, -output_dim % PANEL)))


@inline
def _quantize_row(values: Typed, row: int, words: Typed, scales: Typed, initial: Typed, out_row: int) -> None:
    for block in range(scales.shape[1]):
        start = block * BLOCK
        a, b = load(values, (row, start), WORDS), load(values, (row, start + WORDS), WORDS)
        c, d = load(values, (row, start + 2 * WORDS), WORDS), load(values, (row, start + 3 * WORDS), WORDS)
        l2_norm = math.sqrt(max(reduce_sum(a * a + b * b), reduce_sum(c * c + d * d)))
        # AVX2 adds two products in 16 bits; with weights up to 255, that sum must not saturate.
        pair_sum = reduce_max(maximum(absolute(a) + absolute(b), absolute(c) + absolute(d)))
        scale = max(l2_norm * np.float32(1 / MAX_NORM), pair_sum * np.float32(1 / 127), np.float32(1e-15))
        inverse = np.float32(1) / scale
        a, b, c, d = (
            round_lanes(a * inverse),
            round_lanes(b * inverse),
            round_lanes(c * inverse),
            round_lanes(d * inverse),
        )
        low = to_integers(a) & 255 | (to_integers(b) & 255) << 8
        store(words, (out_row, block * WORDS), low | (to_integers(c) & 255) << 16 | to_integers(d) << 24)
        scales[out_row, block] = scale
        initial[out_row, block] = get_initial_sum(int(reduce_sum(a + b)), int(reduce_sum(c + d)))


@inline
def _allocate_buffers(rows: int, dim: int) -> Typed:
    blocks = (rows, dim // BLOCK)
    return np.empty((rows, dim // 4), np.int32), np.zeros(blocks, np.float32), np.empty(blocks, np.int32)


@kernel("void(f4[:, ::1], i4[:, :, ::1], f4[:, :, ::1])")
def _pack(weight: Typed, packed: Typed, packed_scales: Typed) -> None:
    for panel in prange(len(packed)):
        _pack_panel(weight, panel, packed, packed_scales)


@inline
def _pack_panel(weight: Typed, panel: int, packed: Typed, packed_scales: Typed) -> None:
    words, scales, initial = _allocate_buffers(1, weight.shape[1])
    for lane in range(min(PANEL, len(weight) - panel * PANEL)):
        _quantize_row(weight, panel * PANEL + lane, words, scales, initial, 0)
        for word in range(words.shape[1]):
            packed[panel, word, lane] = words[0, word] ^ 0x80808080  # adds 128 to each byte
        for block in range(scales.shape[1]):
            packed_scales[panel, block, lane] = scales[0, block]


@inline
def _normalize_row(inputs: Typed, row: int, norm: Typed, epsilon: float, out: Typed) -> None:
    """`norm` holds a weight and, for layer norm, a bias."""
    dim = inputs.shape[1]
    sums = squares = splat(0.0, WORDS)
    for column in range(0, dim, WORDS):
        values = load(inputs, (row, column), WORDS)
        sums, squares = sums + values, multiply_add(values, values, squares)
    mean = reduce_sum(sums) / dim if len(norm) == 2 else 0.0
    factor = 1 / math.sqrt(max(reduce_sum(squares) / dim - mean * mean, 0.0) + epsilon)
    for column in range(0, dim, WORDS):
        values = (load(inputs, (row, column), WORDS) - mean) * factor * load(norm, (0, column), WORDS)
        store(out, (0, column), values + load(norm, (1, column), WORDS) if len(norm) == 2 else values)


@inline
def _activate_row(inputs: Typed, row: int, activation: int, out: Typed) -> None:
    dim = out.shape[1]
    for column in range(0, dim, WORDS):
        values = load(inputs, (row, column), WORDS)
        if activation == RELU:
            values = maximum(values, 0.0)
        elif activation in (SWISH, GELU_TANH):
            slope = values if activation == SWISH else values * (values * values * 0.0713548 + 1.5957691)
            values = values / (exp(maximum(slope, -60.0) * -1.0) + 1.0)
        elif activation == GELU:
            for lane in range(column, column + WORDS):
                out[0, lane] = (1 + math.erf(inputs[row, lane] * 0.5**0.5)) / 2
            values = values * load(out, (0, column), WORDS)
        gated = inputs.shape[1] > dim
        store(out, (0, column), values * load(inputs, (row, dim + column), WORDS) if gated else values)


@inline
def _multiply_tile(words: Typed, scales: Typed, initial: Typed, row: int, packed: Typed, panel: int) -> Typed:
    """Multiply four input rows by one panel of weights."""
    weights, weight_scales, bias = packed
    out0 = out1 = out2 = out3 = load(bias, (panel * PANEL,), PANEL)
    for block in range(scales.shape[1]):
        sum0, sum1 = splat(initial[row, block], PANEL), splat(initial[row + 1, block], PANEL)
        sum2, sum3 = splat(initial[row + 2, block], PANEL), splat(initial[row + 3, block], PANEL)
        for step in STEPS:
            word = np.uint64(block * WORDS + step)  # unsigned, to avoid Numba's negative index check
            weight = load(weights, (panel, 0, word * np.uint64(PANEL)), PANEL)
            sum0 = accumulate(sum0, weight, splat(words[np.uint64(row), word], PANEL))
            sum1 = accumulate(sum1, weight, splat(words[np.uint64(row + 1), word], PANEL))
            sum2 = accumulate(sum2, weight, splat(words[np.uint64(row + 2), word], PANEL))
            sum3 = accumulate(sum3, weight, splat(words[np.uint64(row + 3), word], PANEL))
        scale = load(weight_scales, (panel, block, 0), PANEL)
        out0 = multiply_add(convert_sums(sum0), scale * scales[row, block], out0)
        out1 = multiply_add(convert_sums(sum1), scale * scales[row + 1, block], out1)
        out2 = multiply_add(convert_sums(sum2), scale * scales[row + 2, block], out2)
        out3 = multiply_add(convert_sums(sum3), scale * scales[row + 3, block], out3)
    return out0, out1, out2, out3


@inline
def _prepare_row(
    inputs: Typed, row: int, norm: Typed, epsilon: float, activation: int, quantized: Typed
) -> None:
    words, scales, initial = quantized
    prepared = np.empty((1, 4 * words.shape[1]), np.float32)
    if len(norm):
        _normalize_row(inputs, row, norm, epsilon, prepared)
    else:
        _activate_row(inputs, row, activation, prepared)
    _quantize_row(prepared, 0, words, scales, initial, row)


@inline
def _multiply_panel(
    quantized: Typed, first_row: int, packed: Typed, panel: int, residual: Typed, out: Typed
) -> None:
    words, scales, initial = quantized
    for row in range(first_row, min(first_row + ROW_BLOCK, len(out)), TILE):
        results = _multiply_tile(words, scales, initial, row, packed, panel)
        for offset in range(min(TILE, len(out) - row)):
            index, result = (row + offset, panel * PANEL), results[offset]
            store(out, index, result + load(residual, index, PANEL) if len(residual) else result)


@kernel("void(f4[:, ::1], f4[:, ::1], f8, i8, i4[:, :, ::1], f4[:, :, ::1], f4[::1], f4[:, ::1], f4[:, ::1])")
def linear(
    inputs: Typed,
    norm: Typed,
    epsilon: float,
    activation: int,
    weights: Typed,
    weight_scales: Typed,
    bias: Typed,
    residual: Typed,
    out: Typed,
) -> None:
    """An empty `norm` or `residual` means none."""
    words, scales, initial = _allocate_buffers(-(-len(inputs) // TILE) * TILE, 4 * weights.shape[1])
    for row in prange(len(inputs)):
        _prepare_row(inputs, np.int64(row), norm, epsilon, activation, (words, scales, initial))
    for first_row in range(0, len(inputs), ROW_BLOCK):
        for panel in prange(len(weights)):
            packed = weights, weight_scales, bias
            _multiply_panel((words, scales, initial), first_row, packed, np.int64(panel), residual, out)
