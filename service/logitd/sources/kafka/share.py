"""Reading just some of a topic's partitions."""

from typing import NamedTuple


class Assigned(NamedTuple):
    """What a consumer group has given a scorer. They are read as they come, and what is gone is given up."""

    partitions: frozenset[int] = frozenset()

    def holds(self, partition: int) -> bool:
        return partition in self.partitions


class EveryNth(NamedTuple):
    """A shard's, which include partitions that are added later."""

    first: int
    step: int

    def holds(self, partition: int) -> bool:
        return partition % self.step == self.first


Share = Assigned | EveryNth
WHOLE = EveryNth(0, 1)
