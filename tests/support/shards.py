"""Shards in the test's own process, for the tests of rounds and merging that Ray plays no part in."""

import pickle
from contextlib import ExitStack

from logitd.shards.shard import Shard


def carried(value):
    return pickle.loads(pickle.dumps(value))


class LocalPool(ExitStack):
    """`on_round` is shown each round's shards, the model that they were sent, and their reports."""

    on_round = staticmethod(lambda shards, model, reports: None)

    def __init__(self, settings):
        super().__init__()
        self.shards = []
        self.callback(lambda: [shard._reader.close() for shard in self.shards])

    def start(self, settings, shares, ledger, stop):
        self.shards = self.shards or [Shard() for _ in shares]
        for shard, share in zip(self.shards, shares, strict=True):
            assert shard.start(settings, carried(share), carried(ledger), 1) is None

    def do_round(self, orders, model, stop):
        reports = [
            carried(shard.do_round(order, carried(model)))
            for shard, order in zip(self.shards, orders, strict=True)
        ]
        self.on_round(self.shards, model, reports)
        return reports
