"""From a run of messages to a batch of examples, and the verdict on each message."""

from collections.abc import Callable

import numpy as np

from logitd import limits
from logitd.compiled.arrays import Boxed, boxed
from logitd.compiled.jit import Array, Record, at, inline, kernel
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
from logitd.decode.fields import plant_tree
from logitd.decode.foresight import foresee_fields
from logitd.decode.json_scan import scan_json
from logitd.decode.patterns import Patterns, compile_patterns
from logitd.decode.tree import Tree, new_tree
from logitd.decode.vw_scan import scan_libsvm, scan_vw
from logitd.outcomes import Outcome
from logitd.settings.fields import FieldSettings
from logitd.sources.protocol import Cursor, Messages, Syntax


class Decoder:
    """For one thread at a time. Without `labelled`, labels, weights and --where play no part."""

    def __init__(self, settings: FieldSettings, textbook: bool = False, labelled: bool = True) -> None:
        self._patterns = compile_patterns(settings, whole_categories=not textbook, labelled=labelled)
        self._tree = new_tree()

    def verdicts(self, messages: Messages) -> Array:
        """An Outcome for each message, as far as the source has settled it. `decode` settles the rest."""
        outcomes = np.zeros(len(messages.starts), np.uint8)
        for index, name in messages.refused.items():
            outcomes[index] = Outcome[name.upper()]
        return outcomes

    def decode(self, messages: Messages, outcomes: Array, first: int, out: Examples) -> int:
        """Fill `out` anew from message `first` on, and return the index of the first that did not fit."""
        data = messages.data.view()
        data.flags.writeable = False  # one type of array, so that one compiled kernel serves all sources
        out.tree = self._tree = new_tree() if self._tree["is_full"] else self._tree
        run = (data, messages.starts, messages.ends, outcomes)
        return _KERNELS[messages.syntax](boxed(out.decoded), boxed(out.tree), self._patterns, run, first)

    def warm_up(self, format: str | None) -> None:
        """Compile or load the scanner now."""
        nothing = np.zeros(0, np.int64)
        syntax: Syntax = "vw" if format == "vw" else "libsvm" if format == "libsvm" else "json"
        messages = Messages("", np.zeros(0, np.uint8), nothing, nothing, nothing, Cursor(0), syntax)
        self.decode(messages, self.verdicts(messages), 0, Examples())


Run = tuple[Array, Array, Array, Array]


@kernel
def _decode_json(out: Boxed, tree: Boxed, patterns: Patterns, run: Run, first: int) -> int:
    return _decode_as_json(out[0], tree[0], patterns, run, first)


@kernel
def _decode_vw(out: Boxed, tree: Boxed, patterns: Patterns, run: Run, first: int) -> int:
    return _decode_as_vw(out[0], tree[0], patterns, run, first)


@kernel
def _decode_libsvm(out: Boxed, tree: Boxed, patterns: Patterns, run: Run, first: int) -> int:
    return _decode_as_libsvm(out[0], tree[0], patterns, run, first)


def _decoding_with(scan: Callable[[Decoded, Tree, Patterns, int, int], int]) -> Callable[..., int]:
    """The loop around a scanner. numba cannot cache such a closure, so each has a kernel of its own above."""

    @inline
    def decode(out: Decoded, tree: Tree, patterns: Patterns, run: Run, index: int) -> int:
        data, starts, ends, outcomes = run
        tally = out.tally
        tally.examples = tally.numbers = tally.categories = tally.text = 0
        tally.partners = 1
        if tree.size == 0:
            plant_tree(tree, patterns)
        while index < len(starts) and not (_is_full(tally) or tree.is_full):
            length = ends[at(index)] - starts[at(index)]
            outcome = outcomes[at(index)] or _judge_length(length)
            if outcome == Outcome.EXAMPLE:
                start = _begin(out, data, starts[at(index)], length)
                foresee_fields(out, tree, start, start + length)
                fault = scan(out, tree, patterns, start, start + length)
                outcome = fault or _judge(out, tree, patterns, start)
                _end(out, outcome == Outcome.EXAMPLE)
            outcomes[at(index)] = outcome
            index += 1
        return index

    return decode


_decode_as_json, _decode_as_vw, _decode_as_libsvm = map(_decoding_with, (scan_json, scan_vw, scan_libsvm))
_KERNELS = {"json": _decode_json, "vw": _decode_vw, "libsvm": _decode_libsvm}


@inline
def _is_full(tally: Record) -> bool:
    entries = max(tally.numbers, tally.categories, tally.partners)
    return bool(tally.examples == FULL_EXAMPLES or entries > FULL_ENTRIES or tally.text > FULL_TEXT)


@inline
def _judge_length(length: int) -> int:
    if length > limits.MESSAGE_BYTES:
        return Outcome.TOO_LARGE.value
    return Outcome.EXAMPLE.value if length else Outcome.SKIPPED.value


@inline
def _begin(out: Decoded, data: Array, start: int, length: int) -> int:
    """The message is read from a copy, which can be changed in place and which ends in a zero."""
    tally = out.tally
    copy: int = tally.text
    copy_bytes(out.text, copy, data, start, length)
    out.text[at(copy + length)] = 0
    # So that the next copy need not wait for memory.
    for ahead in range(length, min(2 * length, length + 1024), LINE):
        prefetch(data, start + ahead)
        prefetch(out.text, copy + ahead)
    tally.text = copy + length + 1
    tally.text_limit = tally.text + MADE_TEXT
    tally.number_limit = tally.numbers + limits.FEATURES + 1
    tally.category_limit = tally.categories + limits.FEATURES + 1
    tally.label, tally.weight, tally.plain_weight, tally.conditions_met = 0.0, 1.0, 1.0, 0
    tally.label_fault, tally.feature_fault = Outcome.MISSING_LABEL.value, Outcome.EXAMPLE.value
    return copy


@inline
def _judge(out: Decoded, tree: Tree, patterns: Patterns, start: int) -> int:
    """The verdict on the well-formed message that starts here in the text."""
    tally = out.tally
    if patterns.labelled:
        unlabelled = patterns.skip_unlabelled and tally.label_fault == Outcome.MISSING_LABEL
        if unlabelled or tally.conditions_met != patterns.all_conditions:
            return Outcome.SKIPPED.value
        if tally.label_fault:
            return int(tally.label_fault)
        if not 0 <= tally.weight <= limits.IMPORTANCE:
            return Outcome.BAD_WEIGHT.value
        if tally.weight == 0:
            return Outcome.SKIPPED.value
    if patterns.crosses and not (tally.feature_fault or _has_too_many(tally)):
        add_crosses(out, tree, patterns.crosses)
    if _has_too_many(tally) or _names_overflow(out, tree, start):
        return Outcome.TOO_MANY_FEATURES.value
    return int(tally.feature_fault)


@inline
def _has_too_many(tally: Record) -> bool:
    return bool(tally.numbers >= tally.number_limit or tally.categories >= tally.category_limit)


@inline
def _names_overflow(out: Decoded, tree: Tree, start: int) -> bool:
    """One long key over many words would spell far more than the message holds."""
    tally, head, total = out.tally, out.heads[at(out.tally.examples)], 0
    entries = tally.numbers - head.numbers_stop + tally.categories - head.categories_stop
    if rarely(entries * 4 * (tally.text - start) > limits.NAME_BYTES):  # or no name can be long enough
        for index in range(head.numbers_stop, tally.numbers):
            total += name_length(out, tree, out.numbers.names[at(index)])
        for index in range(head.categories_stop, tally.categories):
            total += name_length(out, tree, out.categories.names[at(index)])
    return total > limits.NAME_BYTES


@inline
def _end(out: Decoded, keep: bool) -> None:
    tally = out.tally
    if keep:
        tally.examples += 1
        head = out.heads[at(tally.examples)]
        head.label, head.weight = tally.label, tally.weight
        head.numbers_stop, head.categories_stop = tally.numbers, tally.categories
    else:
        head = out.heads[at(tally.examples)]
        tally.numbers, tally.categories = head.numbers_stop, head.categories_stop
