"""Passing over the messages that --skip names, and those that were dealt with before a flood was put back."""

import logging
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np

from logitd.checkpoint.contents import Ledger
from logitd.messages import Messages, Partition, Position
from logitd.settings.state import STRETCH
from logitd.settings.times import time_range_in
from logitd.sources.protocol import Item
from logitd.sources.skips import with_skips, without_times

log = logging.getLogger(__name__)


class Skipper:
    """It runs on the reading thread, with its own copy of what it needs of the ledger.

    A range of offsets belongs to the topic or the file's content that it was first given for.
    """

    def __init__(self, stretches: tuple[str, ...], ledger: Ledger, kind: str) -> None:
        self.scopes = dict(ledger.skip_scopes)
        self._stretches = stretches
        self._retries = deepcopy(ledger.retries.get(kind, {}))
        self._position = deepcopy(ledger.positions.get(kind, Position()))
        self._unused = {
            each for each in stretches if each not in self.scopes and not each.startswith("labels/")
        }
        self._ruled_out: set[str] = set()

    def applied(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if isinstance(item, Position):
                if item.is_elsewhere(self._position):
                    self._retries.clear()
                self._position = deepcopy(item)
                yield item
            elif isinstance(item, Messages):
                if self._position.identity:  # a topic may never end
                    self._name_unused(self._is_out_of_reach)
                yield self.left_of(item)
            else:
                yield item
        self._name_unused(lambda _: True)

    def left_of(self, messages: Messages) -> Messages:
        """With all emptied that are to be passed over."""
        return self._without_read(self.skipping(messages))

    def findings(self) -> tuple[dict[str, str], set[str]]:
        """What each range belongs to, and the ranges that have skipped nothing yet."""
        return self.scopes, self._unused.copy()

    def take_findings(self, scopes: dict[str, str], unused: set[str]) -> None:
        """Those of a shard's skipper."""
        self.scopes = self.scopes | scopes
        self._unused &= unused

    def skipping(self, messages: Messages) -> Messages:
        """With --skip applied."""
        for stretch in self._stretches:
            times = time_range_in(stretch)
            skipped = (
                without_times(messages, *times) if times else with_skips((stretch,), messages, self._applies)
            )
            if stretch in self._unused and (skipped.ends != messages.ends).any():
                self._unused.remove(stretch)
            messages = skipped
        return messages

    def _applies(self, stretch: str, partition: Partition) -> bool:
        identity = self._position.identity
        # The name of a file's partition begins with a hash of its first message.
        scope = identity.get("topic_id") or identity.get("topic") or partition.name.partition("-")[0]
        if stretch not in self.scopes:
            self.scopes = self.scopes | {stretch: scope}  # a new dict, since the learning thread reads it
        if self.scopes[stretch] != scope and stretch not in self._ruled_out:
            self._ruled_out.add(stretch)
            log.warning("--skip %s was given for another topic or file, so it skips nothing here", stretch)
        return self.scopes[stretch] == scope

    def _is_out_of_reach(self, stretch: str) -> bool:
        if time_range_in(stretch):
            return False
        match = STRETCH.fullmatch(stretch)
        cursor = match and self._position.cursors.get(match[1])
        return not (match and cursor and cursor.offset <= int(match[3]))

    def _name_unused(self, is_lost: Callable[[str], bool]) -> None:
        for stretch in sorted(filter(is_lost, self._unused)):
            self._unused.remove(stretch)
            log.warning("--skip %s matches no message that is still to be read", stretch)

    def _without_read(self, messages: Messages) -> Messages:
        if not self._retries:
            return messages
        done = np.zeros(len(messages.offsets), bool)
        for owner, partition in enumerate(messages.partitions):
            if retry := self._retries.get(partition.name):
                (rows,) = ((messages.owners == owner) & (messages.offsets < retry.until)).nonzero()
                done[rows] = ~np.isin(messages.offsets[rows], retry.offsets)
        return replace(messages.skipping(done), read_before=done) if done.any() else messages
