"""From a run of messages to a batch of examples, and the verdict on each message."""

from collections.abc import Callable
from typing import Any

import numpy as np

from logitd import limits
from logitd.compiled.jit import Array, at, inline, kernel
from logitd.compiled.primitives import copy_bytes, prefetch
from logitd.decode import examples as sizes
from logitd.decode.crosses import add_crosses
from logitd.decode.examples import Examples, name_length, new_examples
from logitd.decode.fields import plant_tree
from logitd.decode.json_scan import scan_json
from logitd.decode.outcomes import Outcome
from logitd.decode.patterns import Patterns, compile_patterns
from logitd.decode.vw_scan import scan_libsvm, scan_vw
from logitd.settings.fields import FieldSettings
from logitd.sources.protocol import Cursor, Messages, Syntax


class Decoder:
    """Safe to share between threads. Without `labelled`, labels, weights and --where play no part."""

    def __init__(self, settings: FieldSettings, textbook: bool = False, labelled: bool = True) -> None:
        self._patterns = compile_patterns(settings, whole_categories=not textbook)
        self._labelled = labelled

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
        run = (data, messages.starts, messages.ends, outcomes)
        return _KERNELS[messages.syntax](out, self._patterns, self._labelled, run, first)

    def warm_up(self, format: str | None) -> None:
        """Compile or load the scanner now."""
        nothing = np.zeros(0, np.int64)
        syntax: Syntax = "vw" if format == "vw" else "libsvm" if format == "libsvm" else "json"
        messages = Messages("", np.zeros(0, np.uint8), nothing, nothing, nothing, Cursor(0), syntax)
        self.decode(messages, self.verdicts(messages), 0, new_examples())


Run = tuple[Array, Array, Array, Array]


@kernel
def _decode_json(out: Examples, patterns: Patterns, labelled: bool, run: Run, first: int) -> int:
    return _decode_as_json(out, patterns, labelled, run, first)


@kernel
def _decode_vw(out: Examples, patterns: Patterns, labelled: bool, run: Run, first: int) -> int:
    return _decode_as_vw(out, patterns, labelled, run, first)


@kernel
def _decode_libsvm(out: Examples, patterns: Patterns, labelled: bool, run: Run, first: int) -> int:
    return _decode_as_libsvm(out, patterns, labelled, run, first)


def _decoding_with(scan: Callable[[Examples, Patterns, int, int], int]) -> Callable[..., int]:
    """The loop around a scanner. numba cannot cache such a closure, so each has a kernel of its own above."""

    @inline
    def decode(out: Examples, patterns: Patterns, labelled: bool, run: Run, index: int) -> int:
        data, starts, ends, outcomes = run
        tally = out.tally[0]
        tally.examples = tally.numbers = tally.categories = tally.text = 0
        tally.partners = 1
        if tally.fields == 0 or _tree_is_full(tally):
            plant_tree(out, patterns)
        while index < len(starts) and not _is_full(tally):
            length = ends[at(index)] - starts[at(index)]
            outcome = outcomes[at(index)] or _judge_length(length)
            if outcome == Outcome.EXAMPLE:
                start = _begin(out, data, starts[at(index)], length)
                outcome = scan(out, patterns, start, start + length) or _judge(out, patterns, labelled, start)
                _end(out, outcome == Outcome.EXAMPLE)
            outcomes[at(index)] = outcome
            index += 1
        return index

    return decode


_decode_as_json, _decode_as_vw, _decode_as_libsvm = map(_decoding_with, (scan_json, scan_vw, scan_libsvm))
_KERNELS = {"json": _decode_json, "vw": _decode_vw, "libsvm": _decode_libsvm}


@inline
def _tree_is_full(tally: Any) -> bool:
    return bool(tally.fields > sizes.FULL_FIELDS or tally.paths > sizes.FULL_PATHS)


@inline
def _is_full(tally: Any) -> bool:
    entries = max(tally.numbers, tally.categories, tally.partners)
    full = (
        tally.examples == sizes.FULL_EXAMPLES or entries > sizes.FULL_ENTRIES or tally.text > sizes.FULL_TEXT
    )
    return bool(full or _tree_is_full(tally))


@inline
def _judge_length(length: int) -> int:
    if length > limits.MESSAGE_BYTES:
        return Outcome.TOO_LARGE.value
    return Outcome.EXAMPLE.value if length else Outcome.SKIPPED.value


@inline
def _begin(out: Examples, data: Array, start: int, length: int) -> int:
    """The message is read from a copy, which can be changed in place and which ends in a zero."""
    tally = out.tally[0]
    copy: int = tally.text
    copy_bytes(out.text, copy, data, start, length)
    out.text[at(copy + length)] = 0
    for ahead in range(length, min(2 * length, length + 1024), 64):  # the next copy need not wait for memory
        prefetch(data, start + ahead)
        prefetch(out.text, copy + ahead)
    tally.text = copy + length + 1
    tally.text_limit = tally.text + sizes.MADE_TEXT
    tally.number_limit = tally.numbers + limits.FEATURES + 1
    tally.category_limit = tally.categories + limits.FEATURES + 1
    tally.label, tally.weight, tally.plain_weight, tally.conditions_met = 0.0, 1.0, 1.0, 0
    tally.label_fault, tally.feature_fault = Outcome.MISSING_LABEL.value, Outcome.EXAMPLE.value
    return copy


@inline
def _judge(out: Examples, patterns: Patterns, labelled: bool, start: int) -> int:
    """The verdict on the well-formed message that starts here in the text."""
    tally = out.tally[0]
    if labelled:
        unlabelled = patterns.skip_unlabelled and tally.label_fault == Outcome.MISSING_LABEL
        if unlabelled or tally.conditions_met != patterns.all_conditions:
            return Outcome.SKIPPED.value
        if tally.label_fault:
            return int(tally.label_fault)
        if not 0 <= tally.weight <= limits.IMPORTANCE:
            return Outcome.BAD_WEIGHT.value
        if tally.weight == 0:
            return Outcome.SKIPPED.value
    if patterns.crosses and not tally.feature_fault:
        add_crosses(out, patterns)
    if tally.numbers == tally.number_limit or tally.categories == tally.category_limit:
        return Outcome.TOO_MANY_FEATURES.value
    return Outcome.TOO_MANY_FEATURES.value if _names_overflow(out, start) else int(tally.feature_fault)


@inline
def _names_overflow(out: Examples, start: int) -> bool:
    """One long key over many words would spell far more than the message holds."""
    tally, head = out.tally[0], out.heads[at(out.tally[0].examples)]
    entries = tally.numbers - head.numbers_stop + tally.categories - head.categories_stop
    if entries * 4 * (tally.text - start) <= limits.NAME_BYTES:  # no name is that long, so most need no sum
        return False
    total = 0
    for index in range(head.numbers_stop, tally.numbers):
        total += name_length(out, out.numbers[at(index)])
    for index in range(head.categories_stop, tally.categories):
        total += name_length(out, out.categories[at(index)])
    return total > limits.NAME_BYTES


@inline
def _end(out: Examples, keep: bool) -> None:
    tally = out.tally[0]
    if keep:
        for index in range(out.heads[at(tally.examples)].categories_stop, tally.categories):
            out.category_keys[at(index)] = out.categories[at(index)].key
        tally.examples += 1
        head = out.heads[at(tally.examples)]
        head.label, head.weight = tally.label, tally.weight
        head.numbers_stop, head.categories_stop = tally.numbers, tally.categories
    else:
        head = out.heads[at(tally.examples)]
        tally.numbers, tally.categories = head.numbers_stop, head.categories_stop
