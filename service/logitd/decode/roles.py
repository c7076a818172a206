"""Values that are more than features: the label, the importance weight, and what --where looks at."""

import math

from logitd.compiled.jit import at, inline
from logitd.decode.examples import Decoded
from logitd.decode.numbers import fills, read_signed_number
from logitd.decode.patterns import Patterns, Use, matches
from logitd.decode.values import is_plain_decimal, spell
from logitd.outcomes import Outcome

UNREADABLE = -1.0  # as a weight: rejected like any negative one


@inline
def take_special(
    out: Decoded, patterns: Patterns, role: int, conditions: int, start: int, stop: int, quoted: bool
) -> None:
    """Take a scalar that is not empty. Numbers go by their plain spelling, so that equal ones match alike."""
    tally = out.tally
    number = read_signed_number(out.text, start, tally.text)
    is_number = number.start == start and is_plain_decimal(number, stop) if quoted else fills(number, stop)
    is_number &= math.isfinite(number.value)
    if conditions:
        _test_conditions(out, patterns, conditions, start, stop)
    if is_number and not (number.is_plain_integer and number.start == start):
        start, stop, _ = spell(out, number.start)
        _test_conditions(out, patterns, conditions, start, stop)
    if role == Use.LABEL:
        _take_label(out, patterns, start, stop)
    elif role == Use.WEIGHT:
        tally.weight = number.value if is_number and tally.weight >= 0 else UNREADABLE
    elif role == Use.PLAIN_WEIGHT:
        tally.plain_weight = number.value if is_number and tally.plain_weight >= 0 else UNREADABLE


@inline
def refuse_container(out: Decoded, role: int) -> None:
    """An object or a list stands where one value belongs."""
    tally = out.tally
    if role == Use.LABEL:
        tally.label_fault = Outcome.BAD_LABEL.value
    elif role == Use.WEIGHT:
        tally.weight = UNREADABLE
    elif role == Use.PLAIN_WEIGHT:
        tally.plain_weight = UNREADABLE


@inline
def _test_conditions(out: Decoded, patterns: Patterns, conditions: int, start: int, stop: int) -> None:
    for index in range(len(patterns.of_values)):
        wanted = patterns.of_values[at(index)]
        if wanted.bit & conditions and matches(patterns.text, wanted, out.text, start, stop):
            out.tally.conditions_met |= wanted.bit


@inline
def _take_label(out: Decoded, patterns: Patterns, start: int, stop: int) -> None:
    tally = out.tally
    for index in range(len(patterns.of_labels)):
        word = patterns.of_labels[at(index)]
        if matches(patterns.text, word, out.text, start, stop):
            label = 1.0 if word.use == Use.POSITIVE else 0.0
            if tally.label_fault == Outcome.MISSING_LABEL:
                tally.label, tally.label_fault = label, Outcome.EXAMPLE.value
            if label == tally.label:  # two labels that differ are as bad as an unreadable one
                return
            break
    tally.label_fault = Outcome.BAD_LABEL.value
