"""CRC-32C inside a kernel, by the processor's own instruction.

With a library call for each batch, a run takes 4% longer on 16 KB batches and 8% on one-record batches.
"""

import platform
from typing import Any

import crc32c
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from logitd.compiled.jit import Array, at, inline

# Assembly rather than an LLVM intrinsic, which cannot be compiled for NUMBA_CPU_NAME=generic.
_X86 = {64: "crc32q $2, $0", 8: "crc32b ${2:b}, ${0:k}"}
_ARM = {
    64: ".arch_extension crc\ncrc32cx ${0:w}, ${1:w}, ${2:x}",
    8: ".arch_extension crc\ncrc32cb ${0:w}, ${1:w}, ${2:w}",
}
_INSTRUCTIONS = _ARM if platform.machine().lower() in ("arm64", "aarch64") else _X86
binding.initialize_native_asmparser()

_ONES = 0xFFFFFFFF
_LANE = 192  # the instruction takes three cycles, so three lanes of this many bytes run side by side
# What a lane of zeros turns each byte of a running checksum into.
_ACROSS_LANE = np.array(
    [
        [crc32c.crc32c(bytes(_LANE), (byte << shift) ^ _ONES) ^ _ONES for byte in range(256)]
        for shift in (0, 8, 16, 24)
    ],
    np.uint32,
)


def _feeder(bits: int) -> Any:
    """`feed(crc, data, index)` takes the `bits` at `data[index]` into a running checksum."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        crc, data, index = arguments
        wide = ir.IntType(64)
        loaded = ir.IntType(bits)
        start = context.make_array(signature.args[1])(context, builder, data).data
        value = builder.load(builder.bitcast(builder.gep(start, [index]), loaded.as_pointer()), align=1)
        shape = ir.FunctionType(wide, [wide, wide])
        return builder.asm(shape, _INSTRUCTIONS[bits], "=r,0,r", [crc, builder.zext(value, wide)], False)

    return intrinsic(lambda _, crc, data, index: (types.int64(types.int64, data, types.int64), generate))


_feed_word = _feeder(64)
_feed_byte = _feeder(8)


@inline
def _across_lane(crc: int) -> int:
    moved = 0
    for byte in range(4):
        moved ^= _ACROSS_LANE[byte, at((crc >> 8 * byte) & 255)]
    return moved


@inline
def checksum(data: Array, start: int, end: int) -> int:
    crc = _ONES
    while start + 3 * _LANE <= end:
        second = third = 0
        for index in range(start, start + _LANE, 8):
            crc = _feed_word(crc, data, index)
            second = _feed_word(second, data, index + _LANE)
            third = _feed_word(third, data, index + 2 * _LANE)
        crc = _across_lane(_across_lane(crc) ^ second) ^ third
        start += 3 * _LANE
    while start + 8 <= end:
        crc = _feed_word(crc, data, start)
        start += 8
    for index in range(start, end):
        crc = _feed_byte(crc, data, index)
    return crc ^ _ONES
