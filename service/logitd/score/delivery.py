"""Writing predictions to the output topic."""

import numpy as np

from logitd.compiled.jit import Array
from logitd.sources.kafka.producer import TOO_LARGE, Producer
from logitd.sources.kafka.records.records import OWNER
from logitd.sources.kafka.replies import Replies


class Delivery:
    """One run's predictions on their way. Each goes to the partition with the number of its message's partition.

    If the output topic has fewer, the numbers wrap round. Either way, the predictions for one key stay in order.
    """

    def __init__(self, producer: Producer, replies: Replies) -> None:
        self.too_large: list[int] = []  # the messages whose predictions the topic will never take
        self._producer = producer
        self._replies = replies
        self._waiting: dict[int, Replies] | None = None

    def finish(self) -> None:
        """Return once all are acknowledged. After `Unavailable`, call it again."""
        if self._waiting is None:
            self._waiting = self._by_partition()
        while waiting := self._waiting:
            fills = {partition: replies.batch for partition, replies in waiting.items()}
            for partition, count in self._producer.write_each(dict(fills)):
                replies = waiting.pop(partition)
                if count == TOO_LARGE:
                    self.too_large.append(int(replies.indices[0]))
                    count = 1
                if count < len(replies.indices):
                    waiting[partition] = replies.part(slice(count, None))

    def _by_partition(self) -> dict[int, Replies]:
        asked = self._replies.asked
        numbers = (
            np.array([int(each.name) for each in asked.partitions], np.int64) % self._producer.partitions()
        )
        targets: Array = numbers[asked.columns[OWNER][self._replies.indices]]
        order = np.argsort(targets, kind="stable")
        partitions, firsts = np.unique(targets[order], return_index=True)
        parts = np.split(order, firsts)[1:]
        return {
            partition: self._replies.part(part)
            for partition, part in zip(partitions.tolist(), parts, strict=True)
        }
