"""From a run of messages to a batch of examples, and the outcome of each message."""

from collections.abc import Callable, Iterator
from copy import copy as shallow_copy
from typing import Any, Self

import numpy as np

from logitd import limits
from logitd.compiled.arrays import Boxed, boxed, make_read_only
from logitd.compiled.jit import Array, Record, at, inline, kernel, pinned
from logitd.compiled.primitives import LINE, copy_bytes, prefetch, rarely
from logitd.decode.crosses import add_crosses
from logitd.decode.examples import (
    FULL_ENTRIES,
    FULL_EXAMPLES,
    FULL_TEXT,
    MADE_TEXT,
    Decoded,
    Examples,
    name_length,
)
from logitd.decode.fields import init_tree
from logitd.decode.json_scan import scan_json
from logitd.decode.patterns import Name, Patterns, compile_patterns, names_in
from logitd.decode.prefetching import prefetch_fields
from logitd.decode.table_scan import MEMO, scan_row
from logitd.decode.tree import TOP, Tree, new_tree
from logitd.decode.vw_scan import scan_libsvm, scan_vw
from logitd.messages import Messages, run_of, syntax_of
from logitd.outcomes import Outcome
from logitd.settings.fields import FieldSettings
from logitd.settings.model import ModelSettings


class Decoder:
    """For one thread at a time. Without `labelled`, labels, weights and --where play no part.

    With `join_on`, a message needs an id in that field instead of a label.
    """

    def __init__(
        self,
        settings: FieldSettings,
        textbook: bool = False,
        labelled: bool = True,
        join_on: str | None = None,
    ) -> None:
        self._patterns = compile_patterns(settings, not textbook, labelled, join_on)
        self._names = names_in(settings)
        self._tree = new_tree()
        self._twins: list[Decoder] = []

    @classmethod
    def for_predicting(cls, settings: ModelSettings) -> Self:
        """One that reads features as a model with these settings has learned them."""
        return cls(settings, settings.textbook, labelled=False)

    def twin(self) -> "Decoder":
        """One for another thread. What it sees counts for this one too."""
        twin = shallow_copy(self)
        twin._tree, twin._twins = new_tree(), []
        self._twins.append(twin)
        return twin

    @property
    def matched(self) -> Array:
        """For each field that the settings name, whether a message has had it. Others may add to it."""
        return self._patterns.matched

    def unmatched_names(self) -> list[Name]:
        """The fields that the settings name, and that no message so far has had."""
        return [self._names[number] for number in np.flatnonzero(~self._patterns.matched[:-1])]

    def field_paths(self) -> list[str]:
        """The paths of the fields that were met lately, and their names as features."""
        return list(dict.fromkeys(path for each in (self, *self._twins) for path in each._own_paths()))

    def _own_paths(self) -> Iterator[str]:
        tree = self._tree
        fields = tree["fields"][TOP + 1 : tree["size"]][["path_start", "name_start", "path_stop"]].tolist()
        text = tree["paths"][: tree["paths_stop"]].tobytes()
        spans = ((start, stop) for *starts, stop in fields for start in starts)
        return (text[start:stop].decode(errors="replace") for start, stop in spans)

    def initial_outcomes(self, messages: Messages) -> Array:
        """An Outcome for each message, with the source's own rejections in place. `decode` decides the rest."""
        outcomes = np.zeros(len(messages.starts), np.uint8)
        for index, name in messages.refused.items():
            outcomes[index] = Outcome[name.upper()]
        return outcomes

    def decode(self, messages: Messages, outcomes: Array, first: int, out: Examples) -> int:
        """Fill `out` anew from message `first` on, up to the last that `outcomes` has. Returns where it stopped."""
        out.tree = self._tree = new_tree() if self._tree["is_full"] else self._tree
        data: Any
        if messages.table is None:
            decode = _KERNELS[messages.syntax]
            data = messages.data.view()
            make_read_only(data)  # one type of array, so that one compiled kernel serves all sources
        else:
            decode = _decode_table
            data = (messages.table, np.zeros(len(messages.table.nodes), MEMO))
        starts, ends = (
            np.ascontiguousarray(messages.starts, np.int64),
            np.ascontiguousarray(messages.ends, np.int64),
        )
        run = (data, starts, ends, outcomes)
        return decode(boxed(out.decoded), boxed(out.tree), self._patterns, run, first)

    def warm_up(self, format: str | None) -> None:
        """Compile or load the scanner now."""
        nothing = np.zeros(0, np.int64)
        messages = run_of(np.zeros(0, np.uint8), nothing, nothing, nothing, syntax=syntax_of(format))
        self.decode(messages, self.initial_outcomes(messages), 0, Examples())


Run = tuple[Any, Array, Array, Array]  # the bytes or the table, and each message's start, end and outcome


@pinned
@kernel
def _decode_json(out: Boxed, tree: Boxed, patterns: Patterns, run: Run, first: int) -> int:
    return _decode_as_json(out[0], tree[0], patterns, run, first)


@kernel
def _decode_vw(out: Boxed, tree: Boxed, patterns: Patterns, run: Run, first: int) -> int:
    return _decode_as_vw(out[0], tree[0], patterns, run, first)


@kernel
def _decode_libsvm(out: Boxed, tree: Boxed, patterns: Patterns, run: Run, first: int) -> int:
    return _decode_as_libsvm(out[0], tree[0], patterns, run, first)


@kernel
def _decode_table(out: Boxed, tree: Boxed, patterns: Patterns, run: Run, first: int) -> int:
    return _decode_as_table(out[0], tree[0], patterns, run, first)


# Reads the message between a start and an end of the data, and gives its fault. It is told where the next starts.
Read = Callable[[Decoded, Tree, Patterns, Any, int, int, int], int]


def _decoding_with(read: Read) -> Callable[..., int]:
    """The loop around a scanner. numba cannot cache such a closure, so each has a kernel of its own above."""

    @inline
    def decode(out: Decoded, tree: Tree, patterns: Patterns, run: Run, index: int) -> int:
        data, starts, ends, outcomes = run
        counts = out.counts
        counts.examples = counts.numbers = counts.categories = counts.text = 0
        counts.partners = 1
        if tree.size == 0:
            init_tree(tree, patterns)
        while index < len(outcomes) and not (_is_full(counts) or tree.is_full):
            outcome = outcomes[at(index)] or _outcome_of_length(ends[at(index)] - starts[at(index)])
            if outcome == Outcome.EXAMPLE:
                text_start = counts.text
                _begin(out)
                following = starts[at(min(index + 1, len(starts) - 1))]
                fault = read(out, tree, patterns, data, starts[at(index)], ends[at(index)], following)
                outcome = fault or _outcome_of_message(out, tree, patterns, text_start)
                _end(out, outcome == Outcome.EXAMPLE)
            outcomes[at(index)] = outcome
            index += 1
        return index

    return decode


def _reading_text(scan: Callable[[Decoded, Tree, Patterns, int, int], int]) -> Read:
    """A message is scanned in a copy, which can be changed in place and which ends in a zero."""

    @inline
    def read(
        out: Decoded, tree: Tree, patterns: Patterns, data: Array, start: int, end: int, following: int
    ) -> int:
        copy = out.counts.text
        length = end - start
        copy_bytes(out.text, copy, data, start, length)
        out.text[at(copy + length)] = 0
        out.counts.text += length + 1
        out.counts.text_limit += length + 1
        # So that the next copy need not wait for memory.
        for ahead in range(0, min(length, 1024), LINE):
            prefetch(data, following + ahead)
            prefetch(out.text, copy + length + ahead)
        prefetch_fields(out, tree, copy, copy + length)
        return scan(out, tree, patterns, copy, copy + length)

    return read


@inline
def _read_row(out: Decoded, tree: Tree, patterns: Patterns, data: Any, row: int, _: int, __: int) -> int:
    return scan_row(out, tree, patterns, data[0], data[1], row)


_decode_as_json = _decoding_with(_reading_text(scan_json))
_decode_as_vw = _decoding_with(_reading_text(scan_vw))
_decode_as_libsvm = _decoding_with(_reading_text(scan_libsvm))
_decode_as_table = _decoding_with(_read_row)
_KERNELS = {"json": _decode_json, "vw": _decode_vw, "libsvm": _decode_libsvm}


@inline
def _is_full(counts: Record) -> bool:
    entries = max(counts.numbers, counts.categories, counts.partners)
    return bool(counts.examples == FULL_EXAMPLES or entries > FULL_ENTRIES or counts.text > FULL_TEXT)


@inline
def _outcome_of_length(length: int) -> int:
    if length > limits.MESSAGE_BYTES:
        return Outcome.TOO_LARGE.value
    return Outcome.EXAMPLE.value if length else Outcome.SKIPPED.value


@inline
def _begin(out: Decoded) -> None:
    counts = out.counts
    message = out.message
    counts.text_limit = counts.text + MADE_TEXT
    counts.number_limit = counts.numbers + limits.FEATURES + 1
    counts.category_limit = counts.categories + limits.FEATURES + 1
    message.label = 0.0
    message.weight = message.plain_weight = 1.0
    message.conditions_met = 0
    message.label_fault = Outcome.MISSING_LABEL.value
    message.feature_fault = Outcome.EXAMPLE.value


@inline
def _outcome_of_message(out: Decoded, tree: Tree, patterns: Patterns, start: int) -> int:
    """The outcome of the well-formed message that starts here in the text."""
    counts = out.counts
    if patterns.labelled:
        unlabelled = patterns.skip_unlabelled and out.message.label_fault == Outcome.MISSING_LABEL
        if unlabelled or out.message.conditions_met != patterns.all_conditions:
            return Outcome.SKIPPED.value
        if out.message.label_fault:
            return Outcome.MISSING_ID.value if patterns.joined else int(out.message.label_fault)
        if not 0 <= out.message.weight <= limits.IMPORTANCE:
            return Outcome.BAD_WEIGHT.value
        if out.message.weight == 0:
            return Outcome.SKIPPED.value
    if patterns.crosses and not (out.message.feature_fault or _has_too_many(counts)):
        add_crosses(out, tree, patterns.crosses)
    if _has_too_many(counts) or _names_overflow(out, tree, start):
        return Outcome.TOO_MANY_FEATURES.value
    return int(out.message.feature_fault)


@inline
def _has_too_many(counts: Record) -> bool:
    return bool(counts.numbers >= counts.number_limit or counts.categories >= counts.category_limit)


@inline
def _names_overflow(out: Decoded, tree: Tree, start: int) -> bool:
    """One long key over many words would spell far more than the message holds."""
    counts = out.counts
    head = out.heads[at(out.counts.examples)]
    total = 0
    entries = counts.numbers - head.numbers_stop + counts.categories - head.categories_stop
    longest_name = 2 * (tree.longest_path + counts.text - start + 2)  # crossed, and with its separators
    if rarely(entries * longest_name > limits.NAME_BYTES):
        for index in range(head.numbers_stop, counts.numbers):
            total += name_length(out, tree, out.numbers.names[at(index)])
        for index in range(head.categories_stop, counts.categories):
            total += name_length(out, tree, out.categories.names[at(index)])
    return total > limits.NAME_BYTES


@inline
def _end(out: Decoded, keep: bool) -> None:
    counts = out.counts
    if keep:
        out.ids[at(counts.examples)] = out.message.id
        counts.examples += 1
        head = out.heads[at(counts.examples)]
        head.label = out.message.label
        head.weight = out.message.weight
        head.numbers_stop, head.categories_stop = counts.numbers, counts.categories
    else:
        head = out.heads[at(counts.examples)]
        counts.numbers, counts.categories = head.numbers_stop, head.categories_stop
