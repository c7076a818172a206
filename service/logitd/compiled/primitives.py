"""Machine operations that numba lacks. All are portable LLVM, and honour NUMBA_BOUNDSCHECK."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LINE = 64  # bytes that the cache fetches together
BLOCK = 16  # bytes that `bytes_between` looks at
WIDE_BLOCK = 32  # bytes that `common_prefix` looks at

_BYTE, _INT, _WORD, _WIDE = (ir.IntType(bits) for bits in (8, 32, 64, 128))
_TWO_WORDS = types.UniTuple(types.uint64, 2)


def primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a numba intrinsic: a function from argument types to a signature and a code emitter."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(definition))


def address_of(context: Any, builder: Any, kind: Any, array: Any, index: Any, size: Any = None) -> Any:
    """Emit a byte pointer to `array[index]`. With bounds checks on, `size` elements must fit there."""
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck and size is not None:
        size = _WORD(size) if isinstance(size, int) else size
        for edge in (index, builder.add(index, size)):
            cgutils.do_boundscheck(context, builder, edge, builder.add(view.nitems, _WORD(1)))
    return builder.bitcast(builder.gep(view.data, [index]), _BYTE.as_pointer())


def _load(context: Any, builder: Any, kind: Any, array: Any, index: Any, size: int) -> Any:
    address = address_of(context, builder, kind, array, index, size)
    return builder.load(builder.bitcast(address, ir.VectorType(_BYTE, size).as_pointer()), align=1)


def repeated(builder: Any, value: Any, count: int) -> Any:
    """Emit a vector of `count` copies of a value."""
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


def _mask(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), _WORD)


@primitive
def load_word(_: Any, data: Any, index: Any) -> Any:
    """Eight bytes as one little-endian integer."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(_load(context, builder, data, values[0], values[1], 8), _WORD)

    return types.uint64(data, types.int64), emit


@primitive
def bytes_between(_: Any, data: Any, index: Any, low: Any, high: Any) -> Any:
    """A bit for each byte of a block, set where it lies in low..high. The range may wrap past 255."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        block = _load(context, builder, data, values[0], values[1], BLOCK)
        least, most = (repeated(builder, builder.trunc(value, _BYTE), BLOCK) for value in values[2:])
        return _mask(
            builder, builder.icmp_unsigned("<=", builder.sub(block, least), builder.sub(most, least))
        )

    return types.int64(data, types.int64, types.int64, types.int64), emit


@primitive
def common_prefix(_: Any, left: Any, left_index: Any, right: Any, right_index: Any) -> Any:
    """How many leading bytes two wide blocks share."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        one = _load(context, builder, left, values[0], values[1], WIDE_BLOCK)
        other = _load(context, builder, right, values[2], values[3], WIDE_BLOCK)
        differences = builder.not_(_mask(builder, builder.icmp_unsigned("==", one, other)))
        return builder.cttz(differences, cgutils.true_bit)

    return types.int64(left, types.int64, right, types.int64), emit


@primitive
def copy_bytes(_: Any, target: Any, target_index: Any, source: Any, source_index: Any, count: Any) -> Any:
    """`memmove` between byte arrays: the two ranges may overlap."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        to = address_of(context, builder, target, values[0], values[1], values[4])
        origin = address_of(context, builder, source, values[2], values[3], values[4])
        cgutils.raw_memmove(builder, to, origin, values[4], 1)

    return types.void(target, types.int64, source, types.int64, types.int64), emit


@primitive
def copy_short(_: Any, target: Any, target_index: Any, source: Any, source_index: Any, count: Any) -> Any:
    """Copy fewer bytes than a wide block, with zeros after them. As one write, it can be read back at once."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        block = _load(context, builder, source, values[2], values[3], WIDE_BLOCK)
        limit = repeated(builder, builder.trunc(values[4], _BYTE), WIDE_BLOCK)
        wanted = builder.icmp_unsigned("<", block.type(list(range(WIDE_BLOCK))), limit)
        to = address_of(context, builder, target, values[0], values[1], WIDE_BLOCK)
        builder.store(
            builder.select(wanted, block, block.type(None)), builder.bitcast(to, block.type.as_pointer()), 1
        )

    return types.void(target, types.int64, source, types.int64, types.int64), emit


@primitive
def copy_record(_: Any, target: Any, target_index: Any, source: Any, source_index: Any) -> Any:
    """`target[i] = source[j]` in a few wide moves, where numba would go field by field."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        to = address_of(context, builder, target, values[0], values[1], 1)
        origin = address_of(context, builder, source, values[2], values[3], 1)
        cgutils.raw_memcpy(builder, to, origin, _WORD(target.dtype.size), 1)

    return types.void(target, types.int64, source, types.int64), emit


@primitive
def rarely(_: Any, condition: Any) -> Any:
    """The condition, with a hint that it is unlikely, which keeps what it guards out of a hot loop's registers."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        truth = context.is_true(builder, condition, values[0])
        shape = ir.FunctionType(truth.type, [truth.type, truth.type])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, shape, "llvm.expect.i1"), [truth, truth.type(0)]
        )

    return types.boolean(condition), emit


@primitive
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start bringing an element into the cache. Any index is harmless."""
    size = getattr(array.dtype, "size", 1)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = address_of(context, builder, array, values[0], values[1])
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for byte in (*range(0, size, LINE), size - 1) if LINE % size else (0,):
            builder.call(hint, [builder.gep(address, [_INT(byte)]), _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.int64), emit


@primitive
def trailing_zeros(_: Any, word: Any) -> Any:
    return types.int64(word), lambda _, builder, __, values: builder.cttz(values[0], cgutils.false_bit)


@primitive
def leading_zeros(_: Any, word: Any) -> Any:
    return types.int64(word), lambda _, builder, __, values: builder.ctlz(values[0], cgutils.false_bit)


@primitive
def wide_product(_: Any, left: Any, right: Any) -> Any:
    """The high and the low word of a product."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        product = builder.mul(*(builder.zext(value, _WIDE) for value in values))
        halves = [builder.trunc(half, _WORD) for half in (builder.lshr(product, _WIDE(64)), product)]
        return context.make_tuple(builder, _TWO_WORDS, halves)

    return _TWO_WORDS(types.uint64, types.uint64), emit


@primitive
def bits_of(_: Any, number: Any) -> Any:
    """A float's 64 bits, as an integer."""
    return types.int64(types.float64), lambda _, builder, __, values: builder.bitcast(values[0], _WORD)


@primitive
def float_of(_: Any, bits: Any) -> Any:
    """The float that has these 64 bits."""
    double = ir.DoubleType()
    return types.float64(types.int64), lambda _, builder, __, values: builder.bitcast(values[0], double)


@primitive
def strtod(_: Any, data: Any, index: Any) -> Any:
    """The C library's exact reading of the number that starts here."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = address_of(context, builder, data, values[0], values[1], 1)
        shape = ir.FunctionType(ir.DoubleType(), [address.type, address.type])
        function = cgutils.get_or_insert_function(builder.module, shape, "strtod")
        return builder.call(function, [address, address.type(None)])

    return types.float64(data, types.int64), emit
