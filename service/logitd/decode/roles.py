"""Taking a value by its field's role: as a feature, the label, the importance weight, or for --where."""

import math

from logitd.compiled.jit import at, inline, outline
from logitd.compiled.primitives import rarely
from logitd.decode.examples import Decoded
from logitd.decode.keys import NO_KEY, key_of
from logitd.decode.numbers import Numeral, fills, read_signed_number
from logitd.decode.patterns import Patterns, Use, matches
from logitd.decode.tree import Field
from logitd.decode.values import add_boolean, add_number, add_string, is_plain_decimal, spell
from logitd.outcomes import Outcome

UNREADABLE = -1.0  # as a weight: rejected like any negative one

# What a `features` key held: the counts of numbers and of categories at its end, and its fault.
Features = tuple[int, int, int]
NO_FEATURES_KEY = (-1, 0, 0)


@inline
def take_string(out: Decoded, patterns: Patterns, field: Field, start: int, stop: int, is_tag: bool) -> None:
    """Take the string at this span of the text, by its field's role."""
    if rarely(not field.ordinary and field.special and stop > start):
        take_special(out, patterns, field.role, field.conditions, start, stop, True)
    add_string(out, field, start, stop, is_tag)


@inline
def take_number(out: Decoded, patterns: Patterns, field: Field, number: Numeral) -> None:
    """Take a number that is not in quotes, by its field's role."""
    if rarely(not field.ordinary and field.special):
        take_special(out, patterns, field.role, field.conditions, number.start, number.stop, False)
    add_number(out, field, number)


@inline
def take_boolean(out: Decoded, patterns: Patterns, field: Field, start: int, stop: int, is_tag: bool) -> None:
    """Take true or false, not in quotes, by its field's role."""
    if field.special:
        take_special(out, patterns, field.role, field.conditions, start, stop, False)
    if field.learned:
        add_boolean(out, field, start, stop, is_tag)


@outline
def take_special(
    out: Decoded, patterns: Patterns, role: int, conditions: int, start: int, stop: int, quoted: bool
) -> None:
    """Take a non-empty scalar as a label, id, weight or --where value. Equal numbers match however spelled."""
    counts = out.counts
    number = read_signed_number(out.text, start, counts.text)
    is_number = number.start == start and is_plain_decimal(number, stop) if quoted else fills(number, stop)
    is_number &= math.isfinite(number.value)
    if conditions:
        _test_conditions(out, patterns, conditions, start, stop)
    if is_number and not (number.is_plain_integer and number.start == start):
        start, stop, _ = spell(out, number.start)
        _test_conditions(out, patterns, conditions, start, stop)
    if role == Use.LABEL and patterns.joined:
        out.message.id = key_of(NO_KEY, out.text, start, stop)
        out.message.label_fault = Outcome.EXAMPLE.value
    elif role == Use.LABEL:
        _take_label(out, patterns, start, stop)
    else:
        take_weight(out, role, number.value if is_number else UNREADABLE)


@inline
def take_weight(out: Decoded, role: int, weight: float) -> None:
    """Set the importance weight, if the role is a weight's. One that was unreadable stays so."""
    message = out.message
    if role == Use.WEIGHT and message.weight >= 0:
        message.weight = weight
    elif role == Use.PLAIN_WEIGHT and message.plain_weight >= 0:
        message.plain_weight = weight


@inline
def reject_container(out: Decoded, role: int) -> None:
    """Mark the label or weight as bad, if an object or a list stands in its place."""
    if role == Use.LABEL:
        out.message.label_fault = Outcome.BAD_LABEL.value
    take_weight(out, role, UNREADABLE)


@inline
def begin_features(out: Decoded, is_null: bool) -> Features:
    """At a `features` key, forget the features read so far: the fields beside it are not features."""
    head = out.heads[at(out.counts.examples)]
    out.counts.numbers, out.counts.categories = head.numbers_stop, head.categories_stop
    out.message.feature_fault = Outcome.EXAMPLE.value
    fault = Outcome.EXAMPLE.value if is_null else Outcome.BAD_FEATURES.value  # unless a container ends it
    return head.numbers_stop, head.categories_stop, fault


@inline
def end_features(out: Decoded) -> Features:
    """What to keep of the message, taken at the end of the object or list that `features` holds."""
    return out.counts.numbers, out.counts.categories, out.message.feature_fault


@inline
def keep_features(out: Decoded, kept: Features) -> None:
    """At the end of a message: if it had a `features` key, forget the fields after that too."""
    if kept[0] >= 0:
        out.counts.numbers, out.counts.categories, out.message.feature_fault = kept
        out.message.weight *= out.message.plain_weight  # the settings leave one of the two at 1


@inline
def _test_conditions(out: Decoded, patterns: Patterns, conditions: int, start: int, stop: int) -> None:
    for index in range(len(patterns.of_values)):
        wanted = patterns.of_values[at(index)]
        if wanted.bit & conditions and matches(patterns.text, wanted, out.text, start, stop):
            out.message.conditions_met |= wanted.bit


@inline
def _take_label(out: Decoded, patterns: Patterns, start: int, stop: int) -> None:
    for index in range(len(patterns.of_labels)):
        word = patterns.of_labels[at(index)]
        if matches(patterns.text, word, out.text, start, stop):
            label = 1.0 if word.use == Use.POSITIVE else 0.0
            if out.message.label_fault == Outcome.MISSING_LABEL:
                out.message.label = label
                out.message.label_fault = Outcome.EXAMPLE.value
            if label == out.message.label:  # two labels that differ are as bad as an unreadable one
                return
            break
    out.message.label_fault = Outcome.BAD_LABEL.value
