"""SIMD for Numba: a type for sixteen int32 lanes in vector registers, and its operations.

Only `multiply_add` and `any_less` depend on the instruction set. LLVM maps the rest to whatever
the CPU has.
"""

import functools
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
_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Int32x16")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


vector = VectorType()


def _pick(builder: Any, first: Any, second: Any, positions: Any) -> Any:
    positions = list(positions)
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(positions))(positions))


def _spread(builder: Any, value: Any, vector_type: Any) -> Any:
    first = builder.insert_element(vector_type(None), value, _INT32(0))
    return _pick(builder, first, first, [0] * vector_type.count)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, what: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), what.as_pointer())


def _read(context: Any, builder: Any, *where: Any) -> Any:
    return builder.load(_address(context, builder, *where), align=1)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    function_type = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


def _has(context: Any, feature: str) -> bool:
    """An instruction that the target lacks aborts the process, so ask what Numba compiles for."""
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def _pair_products(context: Any, builder: Any, left: Any, right: Any) -> Any:
    """left[2i] * right[2i] + left[2i+1] * right[2i+1] for 32 int16 values."""
    if _has(context, "avx512bw"):
        return _call(builder, "llvm.x86.avx512.pmaddw.d.512", _VECTOR, left, right)
    if _has(context, "avx2"):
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
    return vector(), lambda *_: _VECTOR(None)


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Typed:
    """The 16 values from `offset` on, in a contiguous int32 array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _read(context, builder, array, args[0], args[1], _VECTOR)

    return vector(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, values: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], _VECTOR)
        builder.store(args[2], address, align=1)

    return types.void(array, types.intp, vector), generate


@intrinsic
def broadcast(typing: Any, value: Any) -> Typed:
    """The value in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(builder, args[0], _VECTOR)

    return vector(types.int32), generate


@intrinsic
def broadcast_eight(typing: Any, array: Any, offset: Any) -> Typed:
    """Eight vectors, each full of one of the int32 values from `offset` on."""
    result = types.UniTuple(vector, 8)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        offsets = [builder.add(args[1], args[1].type(n)) for n in range(8)]
        values = [_read(context, builder, array, args[0], at, _INT32) for at in offsets]
        return context.make_tuple(builder, result, [_spread(builder, v, _VECTOR) for v in values])

    return result(array, types.intp), generate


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

    return vector(vector, vector, vector), generate


@intrinsic
def less(typing: Any, left: Any, right: Any) -> Typed:
    """A mask, whose bit i says whether lane i of `left` is the smaller."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.icmp_signed("<", *args), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector, vector), generate


@intrinsic
def any_less(typing: Any, vectors: Any, limits: Any) -> Typed:
    """Whether a lane of any of the vectors is under that vector's limit, the same in all lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        masks, half = [], LANES // 2
        for values, limit in zip(*(cgutils.unpack_tuple(builder, a) for a in args), strict=True):
            if not _has(context, "avx512bw"):  # a vector is then two registers: test their minimum
                low, high = (_pick(builder, values, values, range(n, n + half)) for n in (0, half))
                values = _call(builder, f"llvm.smin.v{half}i32", low.type, low, high)
                limit = _pick(builder, limit, limit, range(half))
            masks.append(builder.icmp_signed("<", values, limit))
        mask = functools.reduce(builder.or_, masks)
        bits = builder.bitcast(mask, ir.IntType(mask.type.count))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(vectors, limits), generate


@intrinsic
def count_bits(typing: Any, bits: Any) -> Typed:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(*args)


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

    return types.int32(vector), generate


@intrinsic
def byte_differences(typing: Any, a: Any, i: Any, b: Any, j: Any, skip: Any) -> Typed:
    """|a[i + n] - b[j + n]| for 64 bytes, as int16: the even ones, and the odd ones.

    The first `skip` are zero instead.
    """
    result = types.UniTuple(vector, 2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = _read(context, builder, a, args[0], args[1], _BYTES)
        right = _read(context, builder, b, args[2], args[3], _BYTES)
        high, low = (
            _call(builder, f"llvm.{name}.v{_BYTES.count}i8", _BYTES, left, right)
            for name in ("umax", "umin")
        )
        positions = _BYTES(list(range(_BYTES.count)))
        wanted = builder.icmp_signed(">=", positions, _spread(builder, args[4], _BYTES))
        gaps = builder.bitcast(builder.select(wanted, builder.sub(high, low), _BYTES(None)), _PAIRS)
        even = builder.and_(gaps, _PAIRS([255] * _PAIRS.count))
        odd = builder.lshr(gaps, _PAIRS([8] * _PAIRS.count))
        return context.make_tuple(
            builder, result, [builder.bitcast(v, _VECTOR) for v in (even, odd)]
        )

    return result(a, types.intp, b, types.intp, types.int8), generate


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Typed:
    """Start fetching the cache line at `offset` of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], ir.IntType(8))
        read, second_level, data = _INT32(0), _INT32(2), _INT32(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, second_level, data)

    return types.void(array, types.intp), generate


@intrinsic
def add(typing: Any, left: Any, right: Any) -> Typed:
    return vector(vector, vector), lambda context, builder, signature, args: builder.add(*args)
