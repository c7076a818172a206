"""SIMD for kernels: eight floats as one value, and eight records of floats as one record.

Code that was written for one record then works on eight at once, in the widest registers that the machine has.
The compiler does not vectorise the update by itself, and without this a run takes up to a fifth longer.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv.castgraph import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from logitd.compiled.primitives import address_of, primitive, repeated

LANES = 8
_DOUBLE = ir.DoubleType()
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_DOUBLE, LANES)
_GROUP = 4  # fields that one instruction moves


class _Lanes(types.Type):
    """The numba type of a vector of eight floats."""

    def can_convert_from(self, _: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None


class _Block(types.Record):
    """The fields of a record, each in lanes."""

    def __init__(self, record: Any) -> None:
        self._record = record
        fields: Any = [
            (name, {"type": _LANES, "offset": LANES * record.offset(name)}) for name in record.fields
        ]
        super().__init__(fields, LANES * record.size, aligned=False)

    @property
    def dtype(self) -> Any:
        return self._record.dtype


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
register_model(_Block)(models.RecordModel)


def _broadcast(context: Any, builder: Any, kind: Any, _: Any, value: Any) -> Any:
    return repeated(builder, context.cast(builder, value, kind, types.float64), LANES)


def _define(function: Any, emit: Callable[..., Any], count: int = 2) -> None:
    def signature(first: Any, second: Any = None) -> Any:
        return _LANES(*[_LANES] * count) if _LANES in (first, second) else None

    type_callable(function)(lambda _: signature)
    lower_builtin(function, *[_Lanes] * count)(lambda _, builder, __, values: emit(builder, *values))


def _sqrt(builder: Any, value: Any) -> Any:
    shape = ir.FunctionType(_VECTOR, [_VECTOR])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, shape, f"llvm.sqrt.v{LANES}f64"), [value]
    )


lower_cast(types.Number, _Lanes)(_broadcast)
_define(operator.add, ir.IRBuilder.fadd)
_define(operator.iadd, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.neg, ir.IRBuilder.fneg, 1)
_define(math.sqrt, _sqrt, 1)
_define(min, lambda builder, one, other: builder.select(builder.fcmp_ordered("<", other, one), other, one))
_define(max, lambda builder, one, other: builder.select(builder.fcmp_ordered(">", other, one), other, one))


def _shuffle(builder: Any, one: Any, other: Any, places: Any) -> Any:
    places = list(places)
    return builder.shuffle_vector(one, other, ir.VectorType(_INT, len(places))(places))


def _floats(builder: Any, address: Any, first: int, count: int) -> Any:
    start = builder.gep(builder.bitcast(address, _DOUBLE.as_pointer()), [_INT(first)])
    return builder.bitcast(start, ir.VectorType(_DOUBLE, count).as_pointer())


@primitive
def lanes_at(_: Any, values: Any, index: Any) -> Any:
    """Load the eight floats from `values[index]` on."""

    def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
        address = address_of(context, builder, values, given[0], given[1], LANES)
        return builder.load(_floats(builder, address, 0, LANES), align=8)

    return _LANES(values, types.int64), emit


@primitive
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, in an order that is the same on every machine."""

    def emit(_: Any, builder: Any, __: Any, given: Any) -> Any:
        (sums,) = given
        while half := sums.type.count // 2:
            sums = builder.fadd(*(_shuffle(builder, sums, sums, range(at, at + half)) for at in (0, half)))
        return builder.extract_element(sums, _INT(0))

    return types.float64(_LANES), emit


@primitive
def block_at(_: Any, scratch: Any, index: Any) -> Any:
    """View the memory of eight records, from `scratch[index]` on, as one block."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        address = address_of(context, builder, scratch, given[0], given[1], LANES)
        return builder.bitcast(address, context.get_value_type(signature.return_type))

    return _Block(scratch.dtype)(scratch, types.int64), emit


def _fields(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    """The address of the named field in each of the eight records that are listed."""
    records_kind, name, numbers_kind, *_ = signature.args
    records, _, numbers, index, *_ = given
    first = address_of(context, builder, numbers_kind, numbers, index, LANES)
    listed = builder.bitcast(first, context.get_value_type(numbers_kind.dtype).as_pointer())
    offset = _INT(records_kind.dtype.offset(name.literal_value) // 8)
    for lane in range(LANES):
        place = builder.zext(builder.load(builder.gep(listed, [_INT(lane)])), index.type)
        record = address_of(context, builder, records_kind, records, place, 1)
        yield builder.gep(builder.bitcast(record, _DOUBLE.as_pointer()), [offset])


@primitive
def lanes_from(_: Any, records: Any, field: Any, numbers: Any, index: Any) -> Any:
    """Load one field of the eight records that `numbers` lists from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        lanes = _VECTOR(None)
        for lane, address in enumerate(_fields(context, builder, signature, given)):
            lanes = builder.insert_element(lanes, builder.load(address), _INT(lane))
        return lanes

    return _LANES(records, field, numbers, types.int64), emit


@primitive
def add_each(_: Any, records: Any, field: Any, numbers: Any, index: Any, lanes: Any) -> Any:
    """Add each lane to that field of its record, in order. A record may be listed more than once."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        for lane, address in enumerate(_fields(context, builder, signature, given)):
            builder.store(
                builder.fadd(builder.load(address), builder.extract_element(given[4], _INT(lane))), address
            )

    return types.void(records, field, numbers, types.int64, _LANES), emit


def _groups(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    """For each group of fields: where it lies in the eight records, and where its fields lie in the block."""
    _, records_kind, numbers_kind, _ = signature.args
    block, records, numbers, index = given
    first = address_of(context, builder, numbers_kind, numbers, index, LANES)
    listed = builder.bitcast(first, _INT.as_pointer())
    places = [builder.zext(builder.load(builder.gep(listed, [_INT(n)])), index.type) for n in range(LANES)]
    addresses = [address_of(context, builder, records_kind, records, place, 1) for place in places]
    fields = len(records_kind.dtype.fields)
    size = min(_GROUP, fields)
    for start in (min(start, fields - size) for start in range(0, fields, size)):  # the last two may overlap
        in_block = [_floats(builder, block, LANES * field, LANES) for field in range(start, start + size)]
        yield [_floats(builder, address, start, size) for address in addresses], in_block


def _transposed(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transpose the 4×4 square in the low halves of four vectors, and the one in their high halves."""
    first, second, third, fourth = (vectors * 2)[:_GROUP]
    pairs = [
        (_shuffle(builder, first, second, places), _shuffle(builder, third, fourth, places))
        for places in ((0, 8, 2, 10, 4, 12, 6, 14), (1, 9, 3, 11, 5, 13, 7, 15))
    ]
    return [
        _shuffle(builder, one, other, places)
        for places in ((0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15))
        for one, other in pairs
    ]


@primitive
def gather(_: Any, block: Any, records: Any, numbers: Any, index: Any) -> Any:
    """Fill the block from the eight records that `numbers`, of 32 bits, lists from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        for in_records, in_block in _groups(context, builder, signature, given):
            parts = [builder.load(part, align=8) for part in in_records]
            size = len(in_block)
            places = [half + min(place, size - 1) for half in (0, size) for place in range(_GROUP)]
            paired = [_shuffle(builder, parts[lane], parts[lane + _GROUP], places) for lane in range(_GROUP)]
            for lanes, field in zip(_transposed(builder, paired), in_block, strict=False):
                builder.store(lanes, field, align=8)

    return types.void(block, records, numbers, types.int64), emit


@primitive
def scatter(_: Any, block: Any, records: Any, numbers: Any, index: Any) -> Any:
    """Write the block back: the reverse of `gather`. A record that is listed twice gets its first lane."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        for in_records, in_block in _groups(context, builder, signature, given):
            paired = _transposed(builder, [builder.load(field, align=8) for field in in_block])
            for lane in reversed(range(LANES)):
                pair = paired[lane % _GROUP]
                start = lane // _GROUP * _GROUP
                part = _shuffle(builder, pair, pair, range(start, start + len(in_block)))
                builder.store(part, in_records[lane], align=8)

    return types.void(block, records, numbers, types.int64), emit
