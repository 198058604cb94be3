"""Counting bits in kernels, with the processor's own instructions. This imports Numba.

A place counts elements from the start of an array. It needs no alignment, and is not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from cbir._util.lanes import call_llvm, intrinsic, pointer_to

_INT, _WORD = ir.IntType(32), ir.IntType(64)


@intrinsic
def lowest_one(_: Any, word: Any) -> Any:
    """The number of the lowest bit that is set."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), build


@intrinsic
def word_at(_: Any, buffer: Any, place: Any) -> Any:
    """Eight bytes as a uint64."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(pointer_to(context, builder, signature, arguments, _WORD), align=1)

    return types.uint64(buffer, types.intp), build


@intrinsic
def prefetch(_: Any, buffer: Any, place: Any) -> Any:
    """Ask for a place that will soon be read. It may lie outside the array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = pointer_to(context, builder, signature, arguments, ir.IntType(8))
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT(0), _INT(3), _INT(1))

    return types.void(buffer, types.intp), build


@intrinsic
def nearer_of_eight(_: Any, buffer: Any, place: Any, low: Any, high: Any, limit: Any) -> Any:
    """A bit for each of eight 128-bit codes: is it less than `limit` bits from `low, high`?"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def lanes(vector: Any, numbers: Any) -> Any:
            chosen = ir.Constant(ir.VectorType(_INT, len(numbers)), list(numbers))
            return builder.shuffle_vector(vector, vector, chosen)

        scalars = ir.VectorType(_WORD, 4)(None)
        for lane, value in enumerate(arguments[2:]):
            scalars = builder.insert_element(scalars, value, _INT(lane))
        words = ir.VectorType(_WORD, 16)
        codes = builder.load(pointer_to(context, builder, signature, arguments, words), align=1)
        differing = builder.xor(codes, lanes(scalars, [0, 1] * 8))
        counts = call_llvm(builder, "llvm.ctpop.v16i64", words, differing)
        distances = builder.add(lanes(counts, range(0, 16, 2)), lanes(counts, range(1, 16, 2)))
        nearer = builder.icmp_signed("<", distances, lanes(scalars, [2] * 8))
        return builder.zext(builder.bitcast(nearer, ir.IntType(8)), _WORD)

    return types.int64(buffer, types.intp, types.uint64, types.uint64, types.int64), build
