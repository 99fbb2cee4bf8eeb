"""The int8 dot product of each instruction set. A 32-bit word holds four int8 values.

With VNNI one instruction adds four products to a 32-bit sum. AVX2 has one that adds two products in
16 bits; `int8.py` scales the values so that such a sum cannot overflow within a block.
"""

from functools import reduce

import numba
from llvmlite import ir
from numba import types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from cohesa.model.kernels.simd import Typed, Vector, call, inline, shuffle

# NUMBA_CPU_FEATURES caps the instruction set.
_FEATURE_FLAGS = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
FEATURES = {feature[1:] for feature in _FEATURE_FLAGS.split(",") if feature.startswith("+")}
SUPPORTED = "avx2" in FEATURES
VNNI = bool(FEATURES & {"avx512vnni", "avxvnni"})
LANES = 16 if "avx512vnni" in FEATURES else 8
PANEL = 2 * LANES  # output columns that are computed together

_WORDS = ir.VectorType(ir.IntType(32), LANES)
_HALFWORDS = ir.VectorType(ir.IntType(16), 2 * LANES)
_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)


def _emit_per_register(builder: ir.IRBuilder, emit: Typed, values: Typed) -> ir.Value:
    halves = [list(range(start, start + LANES)) for start in (0, LANES)]
    results = (emit(*(shuffle(builder, value, value, half) for value in values)) for half in halves)
    return reduce(lambda first, second: shuffle(builder, first, second, list(range(PANEL))), results)


@intrinsic
def accumulate(_: Typed, sums: Typed, unsigned: Typed, signed: Typed) -> Typed:
    def generate(_: Typed, builder: ir.IRBuilder, signature: Typed, values: Typed) -> ir.Value:
        def emit(sums: ir.Value, *words: ir.Value) -> ir.Value:
            if VNNI:
                return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", _WORDS, sums, *words)
            pairs = call(
                builder, "llvm.x86.avx2.pmadd.ub.sw", _HALFWORDS, *(builder.bitcast(w, _BYTES) for w in words)
            )
            return builder.bitcast(builder.add(builder.bitcast(sums, _HALFWORDS), pairs), _WORDS)

        return _emit_per_register(builder, emit, values)

    return sums(sums, unsigned, signed), generate


@intrinsic
def convert_sums(_: Typed, sums: Typed) -> Typed:
    """Convert the accumulators to float32."""
    floats = Vector(types.float32, PANEL)

    def generate(_: Typed, builder: ir.IRBuilder, signature: Typed, values: Typed) -> ir.Value:
        def widen(sums: ir.Value) -> ir.Value:
            ones = ir.Constant(_HALFWORDS, [1] * _HALFWORDS.count)
            return call(builder, "llvm.x86.avx2.pmadd.wd", _WORDS, builder.bitcast(sums, _HALFWORDS), ones)

        return builder.sitofp(values[0] if VNNI else _emit_per_register(builder, widen, values), floats.llvm)

    return floats(sums), generate


@inline
def get_initial_sum(low: int, high: int) -> int:
    """The initial accumulator cancels the weights' offset of 128. `low` and `high` are input byte sums."""
    return -128 * (low + high) if VNNI else (-128 * low & 0xFFFF) | (-128 * high << 16)
