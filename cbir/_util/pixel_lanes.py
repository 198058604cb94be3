"""What kernels for pictures need beyond `lanes`: roots, masks, pairs, and small matrix products."""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import overload

from cbir._util import lanes
from cbir._util.kernels import processor_features
from cbir._util.lanes import FLOAT_LANES, call_llvm, intrinsic, kernel_part, load, repeat, store

#: `multiply` works on so many rows at once. Their sums fit in the registers of AVX2 too.
ROWS = 6
#: AVX-512's registers hold the sums of two vectors in each row.
_HAS_WIDE_REGISTERS = "avx512f" in processor_features()


@intrinsic
def element(_: Any, array: Any, place: Any) -> Any:
    """`array.flat[place]`, without Numba's care for negative indices."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.load(builder.gep(data, [arguments[1]]))

    return (array.dtype(array, types.intp), build) if array.layout == "C" else None


@intrinsic
def load_pairs(_: Any, array: Any, place: Any) -> Any:
    """The even and the odd ones of 32 int32 or float32."""
    half = lanes._LOADED[array.dtype]

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, _ = lanes._pointer(context, builder, signature, arguments, 2 * FLOAT_LANES)
        both, numbers = builder.load(pointer, align=1), ir.VectorType(ir.IntType(32), FLOAT_LANES)
        chosen = (numbers(list(range(first, 2 * FLOAT_LANES, 2))) for first in (0, 1))
        return cgutils.pack_array(builder, [builder.shuffle_vector(both, both, c) for c in chosen])

    return (types.UniTuple(half, 2)(array, types.intp), build) if array.layout == "C" else None


@intrinsic
def root(_: Any, values: Any) -> Any:
    """The square root of each float32."""
    return values(values), lambda _, b, __, v: call_llvm(b, "llvm.sqrt.v16f32", v[0].type, *v)


@intrinsic
def floored(_: Any, values: Any) -> Any:
    """Each float32, rounded down."""
    return values(values), lambda _, b, __, v: call_llvm(b, "llvm.floor.v16f32", v[0].type, *v)


@intrinsic
def less_bits(_: Any, a: Any, b: Any) -> Any:
    """A bit for each lane, from the lowest: whether `a < b`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(lanes._is_less(builder, *arguments), ir.IntType(a.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), build


overload(operator.truediv)(lanes._lane_by_lane(None, ir.IRBuilder.fdiv))


@kernel_part
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """`out[:] = a @ b` in float32. `out` has whole `ROWS`, and whole vectors in each.

    Only the shapes of `b` and `out` count, so `a` may be an earlier product that is read anew.
    """
    inner, columns = b.shape
    paired = columns // (2 * FLOAT_LANES) * 2 * FLOAT_LANES if _HAS_WIDE_REGISTERS else 0
    for column in range(0, paired, 2 * FLOAT_LANES):
        for row in range(0, len(out), ROWS):
            s0 = s1 = s2 = s3 = s4 = s5 = t0 = t1 = t2 = t3 = t4 = t5 = repeat(np.float32(0))
            for k in range(inner):
                at, place = row * inner + k, k * columns + column
                left, right = load(b, place), load(b, place + FLOAT_LANES)
                a0, a1, a2 = element(a, at), element(a, at + inner), element(a, at + 2 * inner)
                s0, s1, s2 = s0 + left * a0, s1 + left * a1, s2 + left * a2
                t0, t1, t2 = t0 + right * a0, t1 + right * a1, t2 + right * a2
                at += 3 * inner
                a0, a1, a2 = element(a, at), element(a, at + inner), element(a, at + 2 * inner)
                s3, s4, s5 = s3 + left * a0, s4 + left * a1, s5 + left * a2
                t3, t4, t5 = t3 + right * a0, t4 + right * a1, t5 + right * a2
            _store_rows(out, row * columns + column, columns, (s0, s1, s2, s3, s4, s5))
            _store_rows(out, row * columns + column + 16, columns, (t0, t1, t2, t3, t4, t5))
    for column in range(paired, columns, FLOAT_LANES):
        for row in range(0, len(out), ROWS):
            s0 = s1 = s2 = s3 = s4 = s5 = repeat(np.float32(0))
            for k in range(inner):
                values, at = load(b, k * columns + column), row * inner + k
                s0 = s0 + values * element(a, at)
                s1 = s1 + values * element(a, at + inner)
                s2 = s2 + values * element(a, at + 2 * inner)
                s3 = s3 + values * element(a, at + 3 * inner)
                s4 = s4 + values * element(a, at + 4 * inner)
                s5 = s5 + values * element(a, at + 5 * inner)
            _store_rows(out, row * columns + column, columns, (s0, s1, s2, s3, s4, s5))


@kernel_part
def _store_rows(out: np.ndarray, at: int, stride: int, rows: tuple[Any, ...]) -> None:
    for row in range(ROWS):
        store(out, at + row * stride, rows[row])
