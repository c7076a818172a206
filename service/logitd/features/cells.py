"""The ways in which a field's value is cut into cells, for grids, times and the crosses that are found."""

from enum import IntEnum

import numpy as np

from logitd.compiled.jit import Array, inline
from logitd.compiled.primitives import float_of
from logitd.decode.times import DAY, HOUR
from logitd.features.scaling import buckets

FARTHEST = 2.0**53  # cells; all that lie further from zero are one
EARLIEST, LATEST = 6e8, 4.2e9  # Unix times in 1989 and 2103
TIME_LEVELS = (0, 3, 6, 9)  # seconds, milliseconds, microseconds and nanoseconds
_THURSDAY = 3  # the weekday of 1 January 1970
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PER_SECOND = 10.0 ** np.arange(10)


class Cut(IntEnum):
    """Each comes with a whole number, its level. Checkpoints hold these numbers."""

    CATEGORY = 0  # a cell for each category
    STEP = 1  # cells of width 2**level
    OCTAVE = 2  # from each power of two to the next
    HOUR = 3  # this and the next two are of a Unix time that counts 10**level to a second, in UTC
    WEEKDAY = 4
    DATE = 5


@inline
def in_steps(value: float, level: int) -> float:
    """The value in units of 2**level."""
    return max(-FARTHEST, min(value * float_of((1023 - level) << 52), FARTHEST))


@inline
def cell_of(cut: int, level: int, value: float) -> int:
    """The cell of a number."""
    if cut == Cut.STEP:
        return int(np.floor(in_steps(value, level)))
    if cut == Cut.OCTAVE:
        return buckets(value)[0]
    seconds = int(np.floor(in_steps(value / _PER_SECOND[level], 0)))
    if cut == Cut.HOUR:
        return seconds // HOUR % 24
    return (seconds // DAY + _THURSDAY) % 7 if cut == Cut.WEEKDAY else seconds // DAY


def time_units(values: Array) -> Array:
    """For each value and each of TIME_LEVELS, whether it could be a Unix time in that unit."""
    seconds = values[:, None] / _PER_SECOND[list(TIME_LEVELS)]
    return np.asarray((seconds > EARLIEST) & (seconds < LATEST))


def start_of(cut: int, level: int, cell: int) -> float:
    """A value that lies in the cell: the lowest, or for an octave the nearest to zero."""
    if cut == Cut.STEP:
        return float(cell * 2.0**level)
    if cut == Cut.OCTAVE:
        return float(np.copysign(2.0 ** (abs(cell) - 1023), cell)) if cell else 0.0
    seconds = {Cut.HOUR: HOUR * cell, Cut.WEEKDAY: DAY * (cell - _THURSDAY + 7), Cut.DATE: DAY * cell}
    return float(seconds[Cut(cut)] * 10**level)


def describe(cut: int, level: int, cell: int) -> str:
    """Such as `32..48`, `08:00..09:00`, `Monday` or `2027-01-04`."""
    start = start_of(cut, level, cell)
    if cut == Cut.STEP:
        return f"{start:.12g}..{start_of(cut, level, cell + 1):.12g}"
    if cut == Cut.OCTAVE:
        return f"{start:.6g}..{2 * start:.6g}" if cell else "0"
    if cut == Cut.HOUR:
        return f"{cell:02d}:00..{cell + 1:02d}:00"
    if cut == Cut.WEEKDAY:
        return _WEEKDAYS[cell]
    return str(np.datetime64(cell, "D"))
