"""Watching each common field, period by period. A change counts once it has shown in two periods running."""

import logging
import math
import time

from logitd.checkpoint.contents import FieldPast
from logitd.decode.examples import Examples
from logitd.observe.snapshot import FieldReading
from logitd.watch.drift import Comparison, compare, warm_up, with_period
from logitd.watch.field_counts import Count, FieldCounts
from logitd.watch.naming import COMMON, is_group, label_of, names_in

log = logging.getLogger(__name__)
FIRST_PERIOD, LONGEST_PERIOD = 100, 12_800  # examples; between them, half of those so far
SAMPLED = 400  # examples of a period
MOST_FIELDS = 256
INSIDE_AFTER = 900  # examples, before which no nested field is named


class FieldWatch:
    """Compares examples with `pasts`, which it leaves as they are. It is not safe between threads."""

    def __init__(self, pasts: dict[str, FieldPast]) -> None:
        self._counts = FieldCounts()
        self._seen = 0
        self._stop = FIRST_PERIOD
        self._sample_period = 1.0
        self._last: dict[str, tuple[float, Comparison]] = {}
        self._changed: dict[str, str] = {}
        self.compare_with(pasts)
        warm_up()

    def compare_with(self, pasts: dict[str, FieldPast]) -> None:
        """A field that is new here is watched from the next period on."""
        self.pasts = pasts
        if not self._counts.examples:
            self._clear_counts()

    def take(self, examples: Examples, count: int) -> None:
        """Take in the first `count` examples."""
        first = 0
        while True:
            stop = min(count, first + self._stop - self._seen)
            self._counts.add(examples, first, stop, self._seen, self._sample_period)
            self._seen += stop - first
            if self._seen < self._stop:
                return
            self._end_period()
            first = stop

    def readings(self, effects: dict[str, float]) -> list[FieldReading]:
        """`effects` has each field's contribution."""
        return [
            FieldReading(
                label_of(name), presence, found.drift, _effect(name, effects), self._changed.get(name)
            )
            for name, (presence, found) in self._last.items()
        ]

    def _end_period(self) -> None:
        counts = dict(zip(self._rows, self._counts.counts(list(self._rows.values())), strict=True))
        former = self._last
        self._last = {
            name: (count.present / count.examples, compare(count, self.pasts[name]))
            for name, count in counts.items()
            if name in self.pasts
        }
        for name, (_, found) in self._last.items():
            is_repeated = name in former and bool(former[name][1].change) == bool(found.change)
            if is_repeated and found.change != self._changed.get(name):
                self._tell(name, found)
        self._renew_pasts(counts)
        self._changed = {name: change for name, change in self._changed.items() if name in self._last}
        self._clear_counts()
        length = min(max(SAMPLED, self._seen // 2), LONGEST_PERIOD)
        self._stop += length
        self._sample_period = length / SAMPLED

    def _clear_counts(self) -> None:
        self._rows = dict(zip(self.pasts, self._counts.clear(self.pasts), strict=True))

    def _tell(self, name: str, found: Comparison) -> None:
        if found.change:
            self._changed[name] = found.change
            text = f"The field {label_of(name)!r} {found.details}{self._context(found)}"
            log.warning("%s", text, extra={"finding": f"field_{found.change}"})
        else:
            del self._changed[name]
            log.info("The field %r is as usual again", label_of(name))

    def _context(self, found: Comparison) -> str:
        """The end of a warning."""
        return ". These requests differ from what the model learned"

    def _renew_pasts(self, watched: dict[str, Count]) -> None:
        """Requests teach nothing about what is usual."""


class LearningFieldWatch(FieldWatch):
    """Also keeps `pasts` up to date. A change stays out of them until it has lasted for `max_hold` seconds."""

    def __init__(self, pasts: dict[str, FieldPast], max_hold: float) -> None:
        super().__init__(pasts)
        self._max_hold = max_hold
        self._newcomers: list[list[str]] = []  # of the last two periods

    def _context(self, found: Comparison) -> str:
        new = [repr(label_of(name)) for names in self._newcomers for name in names]
        if not new or found.change != "dropped":
            return ""
        return f". It may have been renamed to {' or '.join(new[:3])}"

    def _renew_pasts(self, watched: dict[str, Count]) -> None:
        counts, pasts = self._counts, self.pasts
        is_mature = self._seen + max((past.examples for past in pasts.values()), default=0) > INSIDE_AFTER
        naming = names_in(counts, pasts, is_mature)
        for name in list(pasts):
            is_in_map = any(name != each and name.startswith(each) for each in naming.maps)
            if is_in_map or not self._renew(name, watched[name]):
                del pasts[name], self._last[name]
        new = [name for name in naming.rows if name not in pasts][: MOST_FIELDS - len(pasts)]
        self._newcomers = [*self._newcomers[-1:], new if pasts else []]
        for name, count in zip(new, counts.counts([naming.rows[name] for name in new]), strict=True):
            past = pasts[name] = with_period(None, count)
            self._last[name] = past.present / past.examples, Comparison(0.0)

    def _renew(self, name: str, count: Count) -> bool:
        """Returns whether the field is still common enough to watch."""
        past: FieldPast | None = self.pasts[name]
        if past and self._last[name][1].change:
            since = past.changed_since or time.time()
            if time.time() - since < self._max_hold or name not in self._changed:
                self.pasts[name] = past.model_copy(update={"changed_since": since})
                return True
            log.info("The change of the field %r has lasted, and is now taken as usual", label_of(name))
            del self._changed[name]
            past = None
        past = self.pasts[name] = with_period(past, count)
        return past.present > COMMON / 5 * past.examples


def _effect(name: str, effects: dict[str, float]) -> float | None:
    """That of a group is as if its fields were independent."""
    if not is_group(name):
        return effects.get(name)
    own = [effect for field, effect in effects.items() if field.startswith(name)]
    return math.hypot(*own) if own else None
