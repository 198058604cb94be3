"""The inner loop of a matrix product, in the dot-product instructions of x86 processors.

LLVM does not find those by itself. Each instruction works on 32-bit words, of four bytes, two
int16 or one float32: it multiplies a word of the left matrix, repeated, by a vector of words of the
right one. So the right matrix is stored as words, each with consecutive rows of one column.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from cbir._util.lanes import broadcast, call_llvm, intrinsic
from cbir.features.networks.processor import RUN_WORDS, instructions

#: Five rows of four vectors fill the registers, and waste at most 2% on the networks' token counts.
TILE_ROWS = 5
TILE_COLUMNS = 64
_BYTE, _SHORT, _WORD, _PLACE = map(ir.IntType, (8, 16, 32, 64))
_FLOAT = ir.FloatType()


@intrinsic
def multiply_tile(
    _: Any, left: Any, at: Any, right: Any, start: Any, words: Any, sums: Any, to: Any
) -> Any:
    """Write five rows and 64 columns of a product over so many `words` to the float32 `sums`.

    All three are matrices, and `at`, `start` and `to` are the places of the tile's first element
    in them. The left one is int16 or float32, and the right one has words of the same.
    """
    return _signature(left, right, sums), lambda *given: _Tile(*given).multiply(TILE_COLUMNS)


@intrinsic
def multiply_half_tile(
    _: Any, left: Any, at: Any, right: Any, start: Any, words: Any, sums: Any, to: Any
) -> Any:
    """As `multiply_tile`, for 32 columns."""
    return _signature(left, right, sums), lambda *given: _Tile(*given).multiply(TILE_COLUMNS // 2)


@intrinsic
def multiply_bytes(
    _: Any, left: Any, at: Any, right: Any, start: Any, words: Any, sums: Any, to: Any, runs: Any
) -> Any:
    """As `multiply_tile`, for uint8 and words of int8. The other matrices are one tile wide.

    Without VNNI, each run of `RUN_WORDS` is added up in int16, which saves half the products. Its
    sums start from its row of `runs`, and must end within 16 bits. With VNNI `runs` is not read.
    """
    return _signature(left, right, sums, runs), lambda *given: _Tile(*given).multiply(TILE_COLUMNS)


def _signature(left: Any, right: Any, sums: Any, *more: Any) -> Any:
    return types.void(left, types.intp, right, types.intp, types.intp, sums, types.intp, *more)


class _Tile:
    """Emits the loop for one call."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        offered = instructions()
        assert offered
        self._lanes, self._has_vnni = offered
        self._builder, self._dtype = builder, signature.args[0].dtype
        self._word = _FLOAT if self._dtype == types.float32 else _WORD
        self._vector = ir.VectorType(self._word, self._lanes)
        self._shorts = ir.VectorType(_SHORT, 2 * self._lanes)
        given = [
            context.make_array(kind)(context, builder, value) if hasattr(kind, "ndim") else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        left, at, right, start, self._words, sums, to, *runs = given
        self._left = self._matrix(left, at, self._word)
        self._right = self._matrix(right, start, self._vector)
        self._sums = self._matrix(sums, to, ir.VectorType(_FLOAT, self._lanes))
        self._prefetch: Callable[[Any], None] = lambda word: None
        if runs:
            self._runs = self._matrix(runs[0], builder.udiv(start, _PLACE(RUN_WORDS)), self._shorts)
            self._prefetch = self._prefetcher(left, at)

    def multiply(self, columns: int) -> None:
        builder = self._builder
        # AVX-512 has 32 registers, and AVX2 has 16 of half the width.
        at_once = min(columns, TILE_COLUMNS if self._lanes == 16 else TILE_COLUMNS // 4)
        for first in range(0, columns, at_once):
            starts = range(first, first + at_once, self._lanes)
            cells = [(row, column) for row in range(TILE_ROWS) for column in starts]
            sums = {cell: cgutils.alloca_once_value(builder, self._vector(None)) for cell in cells}
            if self._dtype == types.uint8 and not self._has_vnni:
                self._add_runs(sums)
            else:
                with cgutils.for_range(builder, self._words) as word:
                    self._add_word(sums, word.index, self._add_dots)
            for (row, column), held in sums.items():
                value = builder.load(held)
                floats = builder.sitofp(value, ir.VectorType(_FLOAT, self._lanes))
                where = self._sums(_PLACE(row), _PLACE(column))
                builder.store(value if self._word == _FLOAT else floats, where, align=1)

    def _add_word(self, sums: dict[Any, Any], word: Any, add: Callable[..., Any]) -> None:
        builder = self._builder
        if (0, 0) in sums:
            self._prefetch(word)
        for (row, column), held in sums.items():  # LLVM merges the loads that repeat.
            left = builder.load(self._left(_PLACE(row), word), align=1)
            right = builder.load(self._right(word, _PLACE(column)), align=1)
            builder.store(
                add(builder.load(held), broadcast(builder, left, self._lanes), right), held
            )

    def _add_dots(self, sums: Any, left: Any, right: Any) -> Any:
        builder = self._builder
        if self._word == _FLOAT:
            return call_llvm(builder, f"llvm.fma.v{self._lanes}f32", sums.type, left, right, sums)
        if self._has_vnni:
            name = "vpdpbusd" if self._dtype == types.uint8 else "vpdpwssd"
            name = f"llvm.x86.avx512.{name}.{32 * self._lanes}"
            return call_llvm(builder, name, sums.type, sums, left, right)
        left, right = (builder.bitcast(words, self._shorts) for words in (left, right))
        name = "avx512.pmaddw.d.512" if self._lanes == 16 else "avx2.pmadd.wd"
        return builder.add(sums, call_llvm(builder, f"llvm.x86.{name}", sums.type, left, right))

    def _add_runs(self, sums: dict[Any, Any]) -> None:
        builder = self._builder
        with cgutils.for_range(builder, builder.udiv(self._words, _PLACE(RUN_WORDS))) as run:
            halves = {
                (row, column): cgutils.alloca_once_value(
                    builder, builder.load(self._runs(run.index, _PLACE(column)), align=1)
                )
                for row, column in sums
            }
            first = builder.mul(run.index, _PLACE(RUN_WORDS))
            for word in range(RUN_WORDS):
                self._add_word(halves, builder.add(first, _PLACE(word)), self._add_byte_pairs)
            ones = self._shorts([1] * self._shorts.count)
            for cell, held in sums.items():
                builder.store(
                    self._add_dots(builder.load(held), builder.load(halves[cell]), ones), held
                )

    def _add_byte_pairs(self, sums: Any, left: Any, right: Any) -> Any:
        builder, kind = self._builder, ir.VectorType(_BYTE, 4 * self._lanes)
        name = "avx512.pmaddubs.w.512" if self._lanes == 16 else "avx2.pmadd.ub.sw"
        as_bytes = (builder.bitcast(words, kind) for words in (left, right))
        sums = builder.add(sums, call_llvm(builder, f"llvm.x86.{name}", self._shorts, *as_bytes))
        # An empty statement, or LLVM reorders the additions and runs out of registers.
        return builder.asm(ir.FunctionType(sums.type, [sums.type]), "", "=v,0", [sums], False)

    def _matrix(self, array: Any, start: Any, element: Any) -> Callable[[Any, Any], Any]:
        """A function from a row and a column, counted in words from `start`, to a pointer."""
        builder = self._builder
        first = builder.bitcast(builder.gep(array.data, [start]), _BYTE.as_pointer())
        stride = builder.extract_value(array.strides, 0)
        if self._dtype == types.uint8 and element != _WORD:
            stride = _PLACE(4 * TILE_COLUMNS)  # A constant becomes part of the instructions.

        def pointer(row: Any, column: Any) -> Any:
            place = builder.add(builder.mul(row, stride), builder.mul(column, _PLACE(4)))
            return builder.bitcast(builder.gep(first, [place]), element.as_pointer())

        return pointer

    def _prefetcher(self, left: Any, at: Any) -> Callable[[Any], None]:
        """The next columns' weights are fetched evenly while these pass down the left matrix."""
        builder = self._builder
        rows = builder.extract_value(left.shape, 0)
        pace = builder.add(builder.udiv(_PLACE(4 * TILE_COLUMNS * TILE_ROWS), rows), _PLACE(1))
        done = builder.udiv(at, _PLACE(4 * TILE_ROWS))
        upcoming = builder.bitcast(self._right(self._words, _PLACE(0)), _BYTE.as_pointer())

        def prefetch(word: Any) -> None:
            line = builder.gep(upcoming, [builder.mul(builder.add(done, word), pace)])
            to_second_level = _WORD(0), _WORD(2), _WORD(1)
            call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, *to_second_level)

        return prefetch
