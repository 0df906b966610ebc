"""SIMD for Numba: a type for sixteen int32 lanes in vector registers, and its operations.

Only the products, `sum_gaps` and `any_less` depend on the instruction set. LLVM maps the rest to
whatever the CPU has.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numba.extending
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, register_model

LANES = 16
BYTES_PER_VECTOR = 4 * LANES
_INT16, _INT32 = ir.IntType(16), ir.IntType(32)
_VECTOR = ir.VectorType(_INT32, LANES)
_LONGS = ir.VectorType(ir.IntType(64), LANES // 2)
_PAIRS = ir.VectorType(_INT16, 2 * LANES)
_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)


def aligned_empty(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An array that starts on a line of the cache, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + BYTES_PER_VECTOR, np.uint8)
    start = -room.ctypes.data % BYTES_PER_VECTOR
    return room[start : start + size].view(dtype).reshape(shape)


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


def multiplies_bytes() -> bool:
    """Whether `multiply_add_bytes` is one instruction here, and so worth using."""
    return any(_has(cpu_target.target_context, name) for name in ("avx512vnni", "avxvnni"))


def _call_on_halves(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """For an instruction of 256 bits. `result` is the type of a whole vector."""

    def half(vector: Any, which: int) -> Any:
        count = vector.type.count // 2
        return _pick(builder, vector, vector, range(which * count, (which + 1) * count))

    half_result = ir.VectorType(result.element, result.count // 2)
    low, high = (_call(builder, name, half_result, *(half(a, n) for a in args)) for n in (0, 1))
    return _pick(builder, low, high, range(result.count))


def _pair_products(context: Any, builder: Any, left: Any, right: Any) -> Any:
    """left[2i] * right[2i] + left[2i+1] * right[2i+1] for 32 int16 values."""
    if _has(context, "avx512bw"):
        return _call(builder, "llvm.x86.avx512.pmaddw.d.512", _VECTOR, left, right)
    if _has(context, "avx2"):
        return _call_on_halves(builder, "llvm.x86.avx2.pmadd.wd", _VECTOR, left, right)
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
    """The 64 bytes from `offset` on, in a contiguous array."""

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
    """Eight vectors, each full of one of the int32 or int64 values from `offset` on."""
    result, lanes = types.UniTuple(vector, 8), _VECTOR if array.dtype.bitwidth == 32 else _LONGS

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        offsets = [builder.add(args[1], args[1].type(n)) for n in range(8)]
        values = [_read(context, builder, array, args[0], at, lanes.element) for at in offsets]
        spread = [builder.bitcast(_spread(builder, value, lanes), _VECTOR) for value in values]
        return context.make_tuple(builder, result, spread)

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
def multiply_add_bytes(typing: Any, total: Any, unsigned: Any, signed: Any) -> Typed:
    """Read each lane as four bytes, and add the four products to that lane of `total`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if _has(context, "avx512vnni"):
            return _call(builder, "llvm.x86.avx512.vpdpbusd.512", _VECTOR, *args)
        if _has(context, "avxvnni"):
            return _call_on_halves(builder, "llvm.x86.avx512.vpdpbusd.256", _VECTOR, *args)
        left, right = (builder.bitcast(side, _PAIRS) for side in args[1:])
        eight = _PAIRS([8] * _PAIRS.count)
        total = args[0]
        for a, b in ((left, right), (builder.shl(left, eight), builder.shl(right, eight))):
            high_bytes = builder.lshr(a, eight), builder.ashr(b, eight)
            total = builder.add(total, _pair_products(context, builder, *high_bytes))
        return total

    return vector(vector, vector, vector), generate


@intrinsic
def shift_left(typing: Any, values: Any, bits: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.shl(args[0], _spread(builder, args[1], _VECTOR))

    return vector(vector, types.int32), generate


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


def _across_lanes(operation: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.{operation}.v{LANES}i32", _INT32, *args)

    return intrinsic(lambda typing, values: (types.int32(vector), generate))


def _lane_by_lane(operation: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.{operation}.v{LANES}i32", _VECTOR, *args)

    return intrinsic(lambda typing, left, right: (vector(vector, vector), generate))


add_up, lowest, highest = map(_across_lanes, ("add", "smin", "smax"))
minimum, maximum = map(_lane_by_lane, ("smin", "smax"))


def _gaps(builder: Any, *sides: Any) -> Any:
    as_bytes = [builder.bitcast(side, _BYTES) for side in sides]
    high, low = (
        _call(builder, f"llvm.{name}.v{_BYTES.count}i8", _BYTES, *as_bytes)
        for name in ("umax", "umin")
    )
    return builder.sub(high, low)


def _split_evenly(builder: Any, values: Any, wider: Any) -> tuple[Any, Any]:
    """The low and the high half of each element, when `values` is read as the type `wider`."""
    values, bits = builder.bitcast(values, wider), wider.element.width // 2
    low = builder.and_(values, wider([(1 << bits) - 1] * wider.count))
    return low, builder.lshr(values, wider([bits] * wider.count))


@intrinsic
def byte_gaps(typing: Any, left: Any, right: Any) -> Typed:
    """|left - right| for 64 bytes, as int16: the even ones, and the odd ones."""
    result = types.UniTuple(vector, 2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = _split_evenly(builder, _gaps(builder, *args), _PAIRS)
        return context.make_tuple(builder, result, [builder.bitcast(v, _VECTOR) for v in halves])

    return result(vector, vector), generate


@intrinsic
def sum_gaps(typing: Any, left: Any, right: Any) -> Typed:
    """The sum of |left - right| over each eight bytes, in the even lanes. The odd ones are 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sides = [builder.bitcast(side, _BYTES) for side in args]
        if _has(context, "avx512bw"):
            sums = _call(builder, "llvm.x86.avx512.psad.bw.512", _LONGS, *sides)
        elif _has(context, "avx2"):
            sums = _call_on_halves(builder, "llvm.x86.avx2.psad.bw", _LONGS, *sides)
        else:
            sums = _gaps(builder, *args)
            for wider in (_PAIRS, _VECTOR, _LONGS):
                sums = builder.add(*_split_evenly(builder, sums, wider))
        return builder.bitcast(sums, _VECTOR)

    return vector(vector, vector), generate


@intrinsic
def join_bytes(typing: Any, first: Any, rest: Any, count: Any) -> Typed:
    """The first `count` bytes of one vector, and the others of another."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        positions = _BYTES(list(range(_BYTES.count)))
        is_first = builder.icmp_signed("<", positions, _spread(builder, args[2], _BYTES))
        sides = (builder.bitcast(side, _BYTES) for side in args[:2])
        return builder.bitcast(builder.select(is_first, *sides), _VECTOR)

    return vector(vector, vector, types.int8), generate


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


@intrinsic
def multiply(typing: Any, left: Any, right: Any) -> Typed:
    return vector(vector, vector), lambda context, builder, signature, args: builder.mul(*args)
