"""Sixteen int32 values in vector registers, as a Numba type.

Only `multiply_add` depends on the instruction set. LLVM maps the rest to whatever the CPU has.
"""

from collections.abc import Callable
from typing import Any

import numba.extending
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 16
_INT16, _INT32 = ir.IntType(16), ir.IntType(32)
_VECTOR = ir.VectorType(_INT32, LANES)
_PAIRS = ir.VectorType(_INT16, 2 * LANES)
_BYTES = ir.VectorType(ir.IntType(8), 2 * LANES)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


lanes = LanesType()


def _pick(builder: Any, first: Any, second: Any, positions: Any) -> Any:
    positions = list(positions)
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(positions))(positions))


def _spread(builder: Any, value: Any, vector_type: Any) -> Any:
    vector = builder.insert_element(vector_type(None), value, _INT32(0))
    return _pick(builder, vector, vector, [0] * vector_type.count)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, what: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), what.as_pointer())


def _read(context: Any, builder: Any, *where: Any) -> Any:
    return builder.load(_address(context, builder, *where), align=1)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    function_type = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


def _pair_products(context: Any, builder: Any, left: Any, right: Any) -> Any:
    """left[2i] * right[2i] + left[2i+1] * right[2i+1] for 32 int16 values."""
    # An instruction that the target lacks aborts the process, so ask Numba what it compiles for.
    features = context.codegen().magic_tuple()[2].split(",")
    if "+avx512bw" in features:
        return _call(builder, "llvm.x86.avx512.pmaddw.d.512", _VECTOR, left, right)
    if "+avx2" in features:
        low, high = (
            _call(
                builder,
                "llvm.x86.avx2.pmadd.wd",
                ir.VectorType(_INT32, LANES // 2),
                *(_pick(builder, side, side, half) for side in (left, right)),
            )
            for half in (range(LANES), range(LANES, 2 * LANES))
        )
        return _pick(builder, low, high, range(LANES))
    wide = ir.VectorType(_INT32, 2 * LANES)
    products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    even, odd = (_pick(builder, products, products, range(i, 2 * LANES, 2)) for i in (0, 1))
    return builder.add(even, odd)


Typed = tuple[Any, Callable[..., Any]]
# Callers leave out the first argument and get a value, which a type checker cannot know.
intrinsic: Callable[[Callable[..., Typed]], Any] = numba.extending.intrinsic


@intrinsic
def zeros(typing: Any) -> Typed:
    return lanes(), lambda *_: _VECTOR(None)


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Typed:
    """The 16 values from `offset` on, in a contiguous int32 array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _read(context, builder, array, args[0], args[1], _VECTOR)

    return lanes(array, types.intp), generate


@intrinsic
def broadcast(typing: Any, array: Any, offset: Any) -> Typed:
    """The value at `offset` of a contiguous int32 array, in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = _read(context, builder, array, args[0], args[1], _INT32)
        return _spread(builder, value, _VECTOR)

    return lanes(array, types.intp), generate


@intrinsic
def multiply_add(typing: Any, total: Any, left: Any, right: Any) -> Typed:
    """Read each lane as two int16 values, and add the two products to that lane of `total`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = (builder.bitcast(side, _PAIRS) for side in args[1:])
        total = builder.add(args[0], _pair_products(context, builder, *pairs))
        # Without a fence LLVM regroups the sums of an unrolled loop, and runs out of registers.
        floats = builder.bitcast(total, ir.VectorType(ir.FloatType(), LANES))
        fenced = _call(builder, f"llvm.arithmetic.fence.v{LANES}f32", floats.type, floats)
        return builder.bitcast(fenced, _VECTOR)

    return lanes(lanes, lanes, lanes), generate


@intrinsic
def subtract(typing: Any, left: Any, right: Any) -> Typed:
    return lanes(lanes, lanes), lambda context, builder, signature, args: builder.sub(*args)


@intrinsic
def bitwise_or(typing: Any, left: Any, right: Any) -> Typed:
    """Bitwise or: negative in the lanes where either side is."""
    return lanes(lanes, lanes), lambda context, builder, signature, args: builder.or_(*args)


@intrinsic
def sign_mask(typing: Any, values: Any) -> Typed:
    """A number whose bit i says whether lane i is negative."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed("<", args[0], _VECTOR(None)), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(lanes), generate


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Typed:
    """The position of the lowest bit that is set. There must be one."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@intrinsic
def add_up(typing: Any, values: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.add.v{LANES}i32", _INT32, args[0])

    return types.int32(lanes), generate


@intrinsic
def byte_differences(typing: Any, a: Any, i: Any, b: Any, j: Any, skip: Any) -> Typed:
    """a[i + n] - b[j + n] as 32 int16 values, of which the first `skip` are zero instead."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = builder.zext(_read(context, builder, a, args[0], args[1], _BYTES), _PAIRS)
        right = builder.zext(_read(context, builder, b, args[2], args[3], _BYTES), _PAIRS)
        skips = _spread(builder, args[4], _PAIRS)
        wanted = builder.icmp_signed(">=", _PAIRS(list(range(2 * LANES))), skips)
        differences = builder.select(wanted, builder.sub(left, right), _PAIRS(None))
        return builder.bitcast(differences, _VECTOR)

    return lanes(a, types.intp, b, types.intp, types.int16), generate


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Typed:
    """Start fetching the cache line at `offset` of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], ir.IntType(8))
        read, second_level, data = _INT32(0), _INT32(2), _INT32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, second_level, data)

    return types.void(array, types.intp), generate
