"""Doing a little of all that `run`, `serve` and `score` do with JSON and the default optimizer, to compile it."""

import tempfile
from pathlib import Path

import numpy as np
from kafka.record.default_records import DefaultRecordBatchBuilder

from logitd.checkpoint.series import checkpoints_at
from logitd.decode.batches import batches
from logitd.decode.decoder import Decoder
from logitd.decode.examples import Examples
from logitd.http import answers
from logitd.messages import Cursor, Messages, Partition
from logitd.run.monitor import Monitor
from logitd.run.replica import Replica, follower_of
from logitd.run.training import Training, warm_up
from logitd.score.predictor import Predictor
from logitd.settings.model import Settings, checked
from logitd.sources.clicks import ClickLog
from logitd.sources.kafka.join.label_table import LabelTable
from logitd.sources.kafka.order import stamp
from logitd.sources.kafka.producer import BatchTerms
from logitd.sources.kafka.records.batches import scan
from logitd.sources.kafka.records.records import OWNER, Records
from logitd.sources.kafka.records.runs import runs

_EXAMPLES = 2000
_BATCH_BYTES = 2**20


def rehearse() -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = checked(Settings, {"state_dir": folder})
        messages = _as_if_fetched()
        _join(messages)
        checkpoints_at(Path(folder)).save(_learned(settings, messages).capture({})())
        replica = Replica(follower_of(settings), settings)
        replica.refresh()
        for scored in Predictor(replica.current, keep=("label",)).scored([messages]):
            scored.replies.batch(BatchTerms(-1, -1, -1, _BATCH_BYTES))


def _as_if_fetched() -> Messages:
    batch = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, _BATCH_BYTES)
    for offset, line in enumerate(ClickLog().lines(0, _EXAMPLES).splitlines()):
        batch.append(offset, None, None, line, [])
    data = np.frombuffer(batch.build(), np.uint8)
    records = stamp(next(runs(0, data, scan(data), 0, True)), Cursor(0), False).records
    records.columns[OWNER] = 0
    return Records(records.data, records.columns, (Partition(),)).messages()


def _join(messages: Messages) -> None:
    ids, times = messages.offsets.astype(np.uint64), messages.offsets
    labels = LabelTable(window=1000)
    labels.add(ids, times)
    labels.label_times(ids, times)


def _learned(settings: Settings, messages: Messages) -> Training:
    warm_up(settings)
    training = Training(settings)
    monitor = Monitor(settings, training)
    for batch in batches(Decoder(settings), messages, Examples):
        monitor.learn(batch, batch.examples.size)
    answers.warm_up(answers.Served.of(training.trainer.live_model()))
    return training
