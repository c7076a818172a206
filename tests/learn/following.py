"""A Trainer and the plain reference, side by side on the same rows."""

import json
from itertools import pairwise

import numpy as np
import pytest

from logitd.learn.trainer import Trainer
from logitd.settings.model import ModelSettings
from tests.decode.reading import Reader
from tests.learn.reference import Reference


class Pair:
    def __init__(self, **settings):
        self.trainer, self.plain = Trainer(ModelSettings(**settings), {}), Reference(**settings)
        self._reader, self._keys = Reader(textbook=settings.get("textbook", False)), []

    def follow(self, rows, labels, weights=None, step=1):
        """They must report the same logit for each example, and serve the same weights after every `step`."""
        weights = np.ones(len(rows)) if weights is None else weights
        messages = zip(rows, labels, weights.tolist(), strict=True)
        texts = [json.dumps({"features": x, "label": y, "weight": w}).encode() for x, y, w in messages]
        for batch in self._reader.batches(texts):
            first = 0
            while first < batch.examples.size:
                first += self._compare(batch.examples, first, min(first + step, batch.examples.size))

    def _compare(self, examples, first, stop):
        table = self.trainer.table
        self._start_new_terms(table.layout.terms)
        steps = self.trainer.learn(examples, first, min(stop, first + table.review_at - table.examples))
        reported = [self.plain.learn(*row) for row in self._rows(len(steps))]
        assert steps["logit"] == pytest.approx(reported, rel=1e-7, abs=1e-9), table.examples
        served = self.plain.weights()[: table.width]
        assert self.trainer.parameters().weights == pytest.approx(served, rel=1e-6, abs=1e-9), table.examples
        if table.examples == table.review_at:
            self.trainer.review(np.full(len(table.layout.terms), np.nan))
        return len(steps)

    def _start_new_terms(self, terms):
        for number, (key, sides) in enumerate(terms[["key", "sides"]].tolist()):
            if self._keys[number : number + 1] != [key]:
                for member in self.plain.members:
                    member.start_term(number, sides > 1)
        self._keys = terms["key"].tolist()

    def _rows(self, count):
        rows = self.trainer.rows
        for (*_, start), (label, weight, stop) in pairwise(rows["heads"][: count + 1].tolist()):
            entries = np.append(start, start + np.flatnonzero(rows["columns"][start:stop]))  # less padding
            yield rows["columns"][entries], rows["values"][entries], rows["groups"][entries], label, weight
