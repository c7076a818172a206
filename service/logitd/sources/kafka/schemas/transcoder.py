"""Writing a run of Avro or Protobuf messages as JSON, by a plan."""

from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from logitd import limits
from logitd.compiled.arrays import Boxed, boxed, reserved_record
from logitd.compiled.jit import Array, Record, at, inline, kernel
from logitd.compiled.primitives import copy_bytes, rarely
from logitd.compiled.text import NULL, copy_number, spelled, write_byte, write_word
from logitd.outcomes import Outcome
from logitd.sources.kafka.schemas import avro_scan, protobuf_scan
from logitd.sources.kafka.schemas.plain_values import (
    note_part,
    read_value,
    write_compound,
    write_key,
    write_value,
)
from logitd.sources.kafka.schemas.plan import NO_NODE, Kind, Plan
from logitd.sources.kafka.schemas.work import FLOAT_BYTES, FULL_TEXT, MOST_LEVELS, WORK, Level, Work
from logitd.threads import Splitter, helpers

_COMMA, _COLON, _OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = b",:[]{}"


class Texts(NamedTuple):
    """Message i is `data[bounds[i]:bounds[i + 1]]`, which is empty if it has a fault."""

    data: Array
    bounds: Array
    faults: Array  # an Outcome for each


class Transcoder:
    """One thread at a time calls it, and the helper threads share its work."""

    def __init__(self, format: str) -> None:
        self._transcode = _transcode_avro if format == "avro" else _transcode_protobuf
        self._splitter = Splitter()
        self._idle_works: SimpleQueue[Work] = SimpleQueue()
        for _ in range(helpers()):
            self._idle_works.put(reserved_record(WORK))

    def texts(self, plan: Plan, data: Array, starts: Array, ends: Array, roots: Array) -> Texts:
        """As many of the first messages as make a few megabytes. One whose root is NO_NODE is left empty."""

        def transcode(stretch: slice) -> tuple[Texts, int]:
            work = self._idle_works.get()
            texts = self._texts(work, plan, data, starts[stretch], ends[stretch], roots[stretch])
            self._idle_works.put(work)
            return texts, len(texts.faults)

        return _joined(self._splitter.first_results(transcode, len(starts)))

    def _texts(self, work: Work, plan: Plan, data: Array, starts: Array, ends: Array, roots: Array) -> Texts:
        bounds = np.zeros(len(starts) + 1, np.int64)
        faults = np.zeros(len(starts), np.uint8)
        count = self._transcode(
            boxed(work), plan.nodes, plan.keys, (data, starts, ends, roots), bounds, faults
        )
        bounds = bounds[: count + 1]
        floats = work["floats"][: work["float_count"]]
        values, is_single = floats["value"], floats["is_single"]
        doubles, singles = spelled(values[~is_single]), spelled(values[is_single].astype(np.float32))
        text = np.empty(work["written"] + len(doubles) + len(singles), np.uint8)
        _fill_in_floats(work["text"], floats, doubles, singles, bounds, text)
        return Texts(text[: bounds[-1]], bounds, faults[:count])


def _joined(parts: list[Texts]) -> Texts:
    if len(parts) == 1:
        return parts[0]
    lengths = np.concatenate([[0], *(np.diff(part.bounds) for part in parts)])
    data, _, faults = zip(*parts, strict=True)
    return Texts(np.concatenate(data), lengths.cumsum(), np.concatenate(faults))


@kernel
def _fill_in_floats(
    draft: Array, floats: Array, doubles: Array, singles: Array, bounds: Array, text: Array
) -> None:
    """Copy the draft to `text` with the digits of its floats, and move the bounds along."""
    taken = written = noted = next_double = next_single = 0
    for index in range(len(bounds)):
        while noted < len(floats) and floats[at(noted)].place < bounds[at(index)]:
            place = floats[at(noted)].place
            copy_bytes(text, written, draft, taken, place - taken)
            written += place - taken
            taken = place + 1
            if floats[at(noted)].is_single:
                written, next_single = copy_number(text, written, singles, next_single)
            else:
                written, next_double = copy_number(text, written, doubles, next_double)
            noted += 1
        copy_bytes(text, written, draft, taken, bounds[at(index)] - taken)
        written += bounds[at(index)] - taken
        taken = bounds[at(index)]
        bounds[at(index)] = written


Run = tuple[Array, Array, Array, Array]  # the bytes, and each message's start, end and root


@kernel
def _transcode_avro(work: Boxed, nodes: Array, keys: Array, run: Run, bounds: Array, faults: Array) -> int:
    return _transcode_as_avro(work[0], nodes, keys, run, bounds, faults)


@kernel
def _transcode_protobuf(
    work: Boxed, nodes: Array, keys: Array, run: Run, bounds: Array, faults: Array
) -> int:
    return _transcode_as_protobuf(work[0], nodes, keys, run, bounds, faults)


def _transcoding_with(
    enter: Callable[[Work, Array, Array, Record, Level], None],
    next_child: Callable[[Work, Array, Array, Record, Level], int],
) -> Callable[..., int]:
    """The walk around a format's scanner. numba cannot cache such a closure, so each has a kernel of its own."""

    @inline
    def walk(work: Work, nodes: Array, keys: Array, data: Array, number: int) -> None:
        """Write one message, depth first. Each value gets a comma, which the end of its parent takes back."""
        longest = _length(work) + limits.MESSAGE_BYTES
        depth = 0
        while True:
            if number == NO_NODE:
                depth -= 1
                _close(work, data, nodes[at(work.levels[at(depth)].node)].kind, work.levels[at(depth)])
            elif nodes[at(number)].kind < Kind.TIMESTAMP:
                _take_plain(work, nodes, keys, data, nodes[at(number)])
            elif rarely(depth == MOST_LEVELS):
                work.fault = Outcome.TOO_DEEP.value
            else:
                _open(work, keys, nodes, number, work.levels[at(depth)])
                enter(work, nodes, data, nodes[at(number)], work.levels[at(depth)])
                depth += 1
            if rarely(work.position > work.end):
                work.fault = Outcome.MALFORMED.value
            elif rarely(_length(work) > longest):
                work.fault = Outcome.TOO_LARGE.value
            if work.fault or depth == 0:
                return
            level = work.levels[at(depth - 1)]
            number = next_child(work, nodes, data, nodes[at(level.node)], level)

    @inline
    def transcode(work: Work, nodes: Array, keys: Array, run: Run, bounds: Array, faults: Array) -> int:
        data, starts, ends, roots = run
        work.written = work.float_count = index = 0
        while index < len(starts) and _length(work) < FULL_TEXT:
            float_count = work.float_count
            if ends[index] - starts[index] > limits.MESSAGE_BYTES:
                faults[index] = Outcome.TOO_LARGE.value
            elif roots[index] != NO_NODE:
                _begin(work, starts[index], ends[index])
                walk(work, nodes, keys, data, roots[index])
                faults[index] = work.fault or Outcome.MALFORMED.value * (work.position < work.end)
                work.written -= 1  # the last comma
            if faults[index]:
                work.written, work.float_count = bounds[index], float_count
            index += 1
            bounds[index] = work.written
        return index

    return transcode


@inline
def _begin(work: Work, start: int, end: int) -> None:
    work.position, work.end = start, end
    work.fault = Outcome.EXAMPLE.value
    protobuf_scan.begin(work)


@inline
def _length(work: Work) -> int:
    return int(work.written + FLOAT_BYTES * work.float_count)


@inline
def _take_plain(work: Work, nodes: Array, keys: Array, data: Array, node: Record) -> None:
    read_value(work, data, node)
    if rarely(node.kind >= Kind.MAIN_PART):
        note_part(work, node)
    else:
        write_key(work, keys, node)
        write_value(work, nodes, keys, data, node)
        work.written = write_byte(work.text, work.written, _COLON if node.is_map_key else _COMMA)


@inline
def _open(work: Work, keys: Array, nodes: Array, number: int, level: Level) -> None:
    node = nodes[at(number)]
    write_key(work, keys, node)
    if node.kind >= Kind.LIST:
        work.written = write_byte(
            work.text, work.written, _OPEN_LIST if node.kind == Kind.LIST else _OPEN_OBJECT
        )
    elif node.kind <= Kind.SCALED_DECIMAL:
        work.main_part.bits = work.main_part.start = work.main_part.stop = work.second_part = 0
    level.node = number
    level.text_start = work.written


@inline
def _close(work: Work, data: Array, kind: int, level: Level) -> None:
    has_children = work.written > level.text_start
    work.written -= has_children
    if kind >= Kind.LIST:
        work.written = write_byte(
            work.text, work.written, _CLOSE_LIST if kind == Kind.LIST else _CLOSE_OBJECT
        )
    elif kind <= Kind.SCALED_DECIMAL:
        write_compound(work, data, kind)
    elif not has_children:
        work.written = write_word(work.text, work.written, NULL)
    work.written = write_byte(work.text, work.written, _COMMA)


_transcode_as_avro = _transcoding_with(avro_scan.enter, avro_scan.next_child)
_transcode_as_protobuf = _transcoding_with(protobuf_scan.enter, protobuf_scan.next_child)
