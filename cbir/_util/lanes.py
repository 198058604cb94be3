"""Vectors of 512 bits for kernels, which LLVM maps to whatever the processor has.

Numba vectorises a loop by itself, but around one of only a hundred steps its checks and
remainders take longer than the work. A vector holds 32 int16, or 16 int32 or float32. Operators,
`min` and `max` work lane by lane, and a plain number on their right stands in every lane. Places
count elements from the start of a C-ordered array, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_jitable, register_model

from cbir._util.kernels import OPTIONS

#: Numba's own annotation keeps the typing context among the arguments, which callers leave out.
intrinsic: Callable[[Any], Any] = extending.intrinsic
#: Marks a function that kernels may call.
kernel_part: Callable[[Any], Any] = register_jitable(**OPTIONS)

LANES = 32
FLOAT_LANES = 16
_INDEX = ir.IntType(32)


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 512 // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


def _vector(dtype: Any, count: int) -> Any:
    element = ir.FloatType() if dtype == types.float32 else ir.IntType(dtype.bitwidth)
    return ir.VectorType(element, count)


register_model(_Lanes)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _vector(kind.dtype, kind.count))
)
_shorts, _integers, _floats = map(_Lanes, (types.int16, types.int32, types.float32))
_LOADED = {
    types.uint8: _shorts,
    types.int16: _shorts,
    types.int32: _integers,
    types.float32: _floats,
}


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call of one of LLVM's own functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def broadcast(builder: Any, value: Any, count: int) -> Any:
    """Emit a vector with one value in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, count)(None))


def pointer_to(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    """Emit a pointer to a value of this kind, for a call that starts with an array and a place."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), kind.as_pointer())


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    """To so many elements at an array's place, and their type."""
    stored = _vector(signature.args[0].dtype, count)
    return pointer_to(context, builder, signature, arguments, stored), stored


@intrinsic
def load(_: Any, array: Any, place: Any) -> Any:
    """From int16, int32 or float32; or from uint8, as int16."""
    lanes = _LOADED[array.dtype]

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, stored = _pointer(context, builder, signature, arguments, lanes.count)
        values, wanted = builder.load(pointer, align=1), context.get_value_type(lanes)
        return values if stored == wanted else builder.zext(values, wanted)

    return (lanes(array, types.intp), build) if array.layout == "C" else None


@intrinsic
def store(_: Any, array: Any, place: Any, values: Any) -> Any:
    """Integers are cut to the array's width."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, stored = _pointer(context, builder, signature, arguments, values.count)
        given = arguments[2]
        builder.store(given if stored == given.type else builder.trunc(given, stored), pointer, 1)

    return (types.void(array, types.intp, values), build) if array.layout == "C" else None


@intrinsic
def repeat(_: Any, value: Any) -> Any:
    """One number in every lane, as int16 or as float32."""
    lanes = _floats if isinstance(value, types.Float) else _shorts
    return lanes(lanes.dtype), lambda _, b, __, given: broadcast(b, given[0], lanes.count)


def _reduction(name: str, lanes: _Lanes, *start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = context.get_value_type(lanes.dtype)
        return call_llvm(builder, f"llvm.vector.reduce.{name}", result, *start, *arguments)

    return lanes.dtype(lanes), build


@intrinsic
def lowest(_: Any, values: Any) -> Any:
    """The least lane of int16. None may be negative."""
    return _reduction("umin.v32i16", _shorts)


@intrinsic
def highest(_: Any, values: Any) -> Any:
    """The greatest lane of float32."""
    return _reduction("fmax.v16f32", _floats)


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes of float32."""
    return _reduction("fadd.v16f32", _floats, ir.FloatType()(0))


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if a < b else otherwise`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(_is_less(builder, *arguments[:2]), *arguments[2:])

    return then(a, a, then, then), build


@intrinsic
def rounded(_: Any, values: Any) -> Any:
    """The nearest int32 to each float32."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = call_llvm(builder, "llvm.rint.v16f32", arguments[0].type, *arguments)
        return builder.fptosi(whole, context.get_value_type(_integers))

    return _integers(_floats), build


@intrinsic
def as_floats(_: Any, values: Any) -> Any:
    """The value of each int32."""
    kind = _vector(types.float32, FLOAT_LANES)
    return _floats(_integers), lambda _, builder, __, given: builder.sitofp(*given, kind)


@intrinsic
def from_bits(_: Any, values: Any) -> Any:
    """The float32 that has the bits of each int32."""
    kind = _vector(types.float32, FLOAT_LANES)
    return _floats(_integers), lambda _, builder, __, given: builder.bitcast(*given, kind)


@intrinsic
def butterfly(_: Any, values: Any) -> Any:
    """The Walsh-Hadamard transform of 16 float32, which lengthens them four times."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mixed, places = arguments[0], range(FLOAT_LANES)
        for distance in (1, 2, 4, 8):
            signs = mixed.type([-1.0 if place & distance else 1.0 for place in places])
            mixed = builder.fadd(builder.fmul(mixed, signs), _swap(builder, mixed, distance))
        return mixed

    return _floats(_floats), build


@intrinsic
def swapped(_: Any, values: Any, distance: Any) -> Any:
    """Each of 16 lanes changes places with the one at a literal distance: 1, 2, 4 or 8."""
    if not isinstance(distance, types.IntegerLiteral):
        return None
    return values(values, distance), lambda _, b, __, given: _swap(
        b, given[0], distance.literal_value
    )


def _swap(builder: Any, values: Any, distance: int) -> Any:
    partners = ir.VectorType(_INDEX, FLOAT_LANES)([lane ^ distance for lane in range(FLOAT_LANES)])
    return builder.shuffle_vector(values, values, partners)


def _is_less(builder: Any, a: Any, b: Any) -> Any:
    is_whole = isinstance(a.type.element, ir.IntType)
    return (builder.icmp_signed if is_whole else builder.fcmp_ordered)("<", a, b)


def _lane_by_lane(on_integers: Any, on_floats: Any) -> Callable[[Any, Any], Any]:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, both: Any) -> Any:
            other = both[1] if b == a else broadcast(builder, both[1], a.count)
            return (on_floats if a == _floats else on_integers)(builder, both[0], other)

        return a(a, a if b == a else a.dtype), build

    def compiled(a: Any, b: Any) -> Any:
        return apply(a, b)

    def select(a: Any, b: Any) -> Any:
        fits = isinstance(a, _Lanes) and (b == a or isinstance(b, types.Number))
        return compiled if fits else None

    return select


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_is_less(builder, a, b), a, b)


def _greatest(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_is_less(builder, b, a), a, b)


_OPERATIONS: dict[Any, Any] = {
    operator.add: (ir.IRBuilder.add, ir.IRBuilder.fadd),
    operator.sub: (ir.IRBuilder.sub, ir.IRBuilder.fsub),
    operator.mul: (ir.IRBuilder.mul, ir.IRBuilder.fmul),
    operator.lshift: (ir.IRBuilder.shl, None),
    operator.rshift: (ir.IRBuilder.ashr, None),
    operator.and_: (ir.IRBuilder.and_, None),
    operator.or_: (ir.IRBuilder.or_, None),
    min: (_least, _least),
    max: (_greatest, _greatest),
}
for _operation, _emitters in _OPERATIONS.items():
    overload(_operation)(_lane_by_lane(*_emitters))


def whole_lanes(count: int) -> int:
    """The least multiple of `LANES` that holds so many."""
    return -(-count // LANES) * LANES
