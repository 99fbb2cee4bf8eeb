"""A SIMD vector type for Numba, with which kernels control what stays in registers.

A vector may have any lane count: LLVM splits it into the CPU's registers. `fastmath` is not used, so
a row's result is bit-identical at any position in a batch.
"""

import logging
import operator
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, event
from numba.extending import intrinsic, models, overload, register_model

Typed = Any  # a Numba type at compile time, a value in a kernel
Emit = Callable[..., ir.Value]

inline = njit(forceinline=True, error_model="numpy")
_LAUNCH_LOCK = threading.Lock()  # Without OpenMP, Numba aborts if two threads launch kernels at once.


def kernel(signature: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Compile a parallel function at its first call, and cache it on disk."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        compiled = cache(lambda: _compile_kernel(function, signature))

        @wraps(function)
        def run(*arguments: Any) -> None:
            with _LAUNCH_LOCK:
                compiled()(*arguments)

        return run

    return decorate


def _compile_kernel(function: Callable[..., None], signature: str) -> Callable[..., None]:
    dispatcher = njit(parallel=True, nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No cache directory is writable.
        dispatcher.enable_caching()
    with event.install_listener("numba:compile", _CompileListener()):
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


class _CompileListener(event.Listener):
    def on_start(self, _: event.Event) -> None:
        _log_compilation()

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def _log_compilation() -> None:
    logging.getLogger(__name__).info("Compiling kernels for this processor. Later runs start sooner.")


class Vector(types.Type):
    def __init__(self, dtype: Typed, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.llvm = ir.VectorType(ir.FloatType() if dtype == types.float32 else ir.IntType(32), lanes)
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Typed, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *values: ir.Value, **flags: Any) -> ir.Value:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values, **flags)


def shuffle(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, lanes: list[int]) -> ir.Value:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(first, second, mask)


def _get_pointer(
    context: Typed, builder: ir.IRBuilder, numba_type: Typed, array: ir.Value, index: ir.Value
) -> ir.Value:
    array, indices = (
        context.make_array(numba_type)(context, builder, array),
        cgutils.unpack_tuple(builder, index),
    )
    row = cgutils.get_item_pointer(context, builder, numba_type, array, [*indices[:-1], indices[-1].type(0)])
    return builder.gep(row, indices[-1:])  # The last axis is contiguous, even in a slice.


def _broadcast(
    context: Typed, builder: ir.IRBuilder, value: ir.Value, numba_type: Typed, vector: Vector
) -> ir.Value:
    if numba_type == vector:
        return value
    scalar = context.cast(builder, value, numba_type, vector.dtype)
    first = builder.insert_element(ir.Constant(vector.llvm, None), scalar, ir.IntType(32)(0))
    return shuffle(builder, first, first, [0] * vector.lanes)


@intrinsic(prefer_literal=True)
def load(_: Typed, array: Typed, index: Typed, lanes: Typed) -> Typed:
    """Load `lanes` consecutive elements from the tuple `index`, without a bounds check.

    NumPy has no bfloat16, so an int16 array represents it. Both int16 and int8 arrays load as float32.
    """
    is_narrow = array.dtype.bitwidth < 32
    vector = Vector(types.float32 if is_narrow else array.dtype, lanes.literal_value)

    def emit(context: Typed, builder: ir.IRBuilder, _: Typed, values: Typed) -> ir.Value:
        pointer = _get_pointer(context, builder, array, values[0], values[1])
        storage_type = (
            ir.VectorType(ir.IntType(array.dtype.bitwidth), vector.lanes) if is_narrow else vector.llvm
        )
        loaded = builder.load(builder.bitcast(pointer, storage_type.as_pointer()), align=1)
        if not is_narrow:
            return loaded
        if array.dtype == types.int8:
            return builder.sitofp(loaded, vector.llvm)
        words = ir.VectorType(ir.IntType(32), vector.lanes)
        widened = builder.shl(builder.zext(loaded, words), ir.Constant(words, [16] * vector.lanes))
        return builder.bitcast(widened, vector.llvm)

    return vector(array, types.UniTuple(types.intp, len(index)), lanes), emit


@intrinsic
def store(_: Typed, array: Typed, index: Typed, vector: Typed) -> Typed:
    def emit(context: Typed, builder: ir.IRBuilder, _: Typed, values: Typed) -> None:
        pointer = _get_pointer(context, builder, array, values[0], values[1])
        builder.store(values[2], builder.bitcast(pointer, vector.llvm.as_pointer()), align=4)

    return types.void(array, types.UniTuple(types.intp, len(index)), vector), emit


@intrinsic
def prefetch(_: Typed, array: Typed, index: Typed) -> Typed:
    """Prefetch the cache line of `array[index]`."""

    def emit(context: Typed, builder: ir.IRBuilder, _: Typed, values: Typed) -> None:
        pointer = builder.bitcast(_get_pointer(context, builder, array, *values), cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, *map(ir.IntType(32), (0, 3, 1)))

    return types.void(array, types.UniTuple(types.intp, len(index))), emit


@intrinsic(prefer_literal=True)
def splat(_: Typed, scalar: Typed, lanes: Typed) -> Typed:
    vector = Vector(types.float32 if isinstance(scalar, types.Float) else types.int32, lanes.literal_value)
    return vector(scalar, lanes), lambda context, builder, _, values: _broadcast(
        context, builder, values[0], scalar, vector
    )


def _lanewise(emit: Emit, result: Callable[[Vector], Typed] = lambda vector: vector) -> Typed:
    """An operation on up to three operands, of which those after the first may be scalars."""

    @intrinsic
    def operation(_: Typed, first: Typed, second: Typed = None, third: Typed = None) -> Typed:
        def generate(context: Typed, builder: ir.IRBuilder, signature: Typed, values: Typed) -> ir.Value:
            operands = zip(values, signature.args)
            present = [pair for pair in operands if isinstance(pair[1], Vector | types.Number)]
            return emit(builder, *(_broadcast(context, builder, *pair, first) for pair in present))

        return result(first)(first, second or types.none, third or types.none), generate

    return operation


def _wrap_intrinsic(name: str) -> Emit:
    def emit(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
        vector = values[0].type
        return call(builder, f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}", vector, *values)

    return emit


def _cast_vector(builder: ir.IRBuilder, cast: str, value: ir.Value, element: ir.Type) -> ir.Value:
    return getattr(builder, cast)(value, ir.VectorType(element, value.type.count))


def _reduce(combine: Emit) -> Emit:
    def emit(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        while value.type.count % 2 == 0:
            half = value.type.count // 2
            parts = (shuffle(builder, value, value, list(range(start, start + half))) for start in (0, half))
            value = combine(builder, *parts)
        result, *rest = (
            builder.extract_element(value, ir.IntType(32)(lane)) for lane in range(value.type.count)
        )
        for lane in rest:
            result = combine(builder, result, lane)
        return result

    return emit


def _maximum(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _positive_mask(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return builder.bitcast(builder.fcmp_ordered(">", value, ir.Constant(value.type, None)), ir.IntType(64))


multiply_add = _lanewise(_wrap_intrinsic("fmuladd"))
absolute = _lanewise(_wrap_intrinsic("fabs"))
round_lanes = _lanewise(_wrap_intrinsic("rint"))
maximum = _lanewise(_maximum)
reduce_sum = _lanewise(_reduce(ir.IRBuilder.fadd), lambda vector: vector.dtype)
reduce_max = _lanewise(_reduce(_maximum), lambda vector: vector.dtype)
positive_mask = _lanewise(_positive_mask, lambda _: types.int64)  # a bit for each of 64 lanes
to_integers = _lanewise(
    lambda builder, value: _cast_vector(builder, "fptosi", value, ir.IntType(32)),
    lambda vector: Vector(types.int32, vector.lanes),
)
_as_floats = _lanewise(
    lambda builder, value: _cast_vector(builder, "bitcast", value, ir.FloatType()),
    lambda vector: Vector(types.float32, vector.lanes),
)


def _define_operator(symbol: Callable[..., Any], emit: Emit) -> None:
    operation = _lanewise(emit)

    @overload(symbol, jit_options={"forceinline": True})
    def implement(first, second):  # type: ignore[no-untyped-def]  # Numba compares the two signatures.
        return (lambda first, second: operation(first, second)) if isinstance(first, Vector) else None


# Arithmetic is for floats, and bit operations are for integers.
_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
_define_operator(operator.and_, ir.IRBuilder.and_)
_define_operator(operator.or_, ir.IRBuilder.or_)
_define_operator(operator.lshift, ir.IRBuilder.shl)

_LOG_2 = float(np.log(2))


@inline
def exp(vector: Typed) -> Typed:
    """For values up to 88: a power of two, times a Taylor series of the remainder."""
    vector = maximum(vector, -60.0)  # Lower values would produce subnormal numbers, which are slow.
    power = round_lanes(vector * (1 / _LOG_2))
    rest = multiply_add(power, -_LOG_2, vector)
    series = multiply_add(rest, 1 / 720, 1 / 120)
    for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = multiply_add(series, rest, coefficient)
    return series * _as_floats(to_integers(power + 127.0) << 23)
