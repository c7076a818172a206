"""Finding out whether files are sorted by their label, or by a field that the label depends on.

Learned in that order, they would give a model of their last part. Files in time order are meant to do just that.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from threading import Event

import numpy as np

from logitd.check.entries import decode_sample
from logitd.check.profile import FieldProfile
from logitd.check.sample import MessageSample, SampleSize
from logitd.compiled.jit import Array
from logitd.messages import Syntax, run_of_texts
from logitd.settings.model import Settings
from logitd.sources.files.folders import with_values
from logitd.sources.files.formats import FileReader

SIZE = SampleSize(messages=4096, bytes=8 * 2**20, features=1_000_000)
FEWEST = 20  # examples, to tell an order from chance
CONSTANT_FOR = 1_000_000  # messages, after which a field that has had one value is taken to have no other
PARTS = 10  # of the files, whose label rates are compared
SIGNIFICANT_Z = 4.0
_TIME_WORDS = {"date", "time", "datetime", "timestamp", "ts", "dt", "t", "at"}
_TIME_WORDS |= {"year", "month", "week", "day", "hour", "period", "step", "epoch"}


def sorted_by(settings: Settings, paths: list[str], stop: Event) -> str | None:
    """The field that the files are sorted by, if that would harm the model. Most are cleared by their start."""
    everything = settings.model_copy(update={"fields": (), "ignore_fields": ()})
    found = None
    for count, sample in _growing_samples([FileReader(settings, path) for path in paths], stop):
        profile = FieldProfile(decode_sample(sample, everything))
        labels = profile.decoded.labels
        if len(labels) < FEWEST:
            continue
        columns = _in_order(profile, len(paths))
        varying = [field for field, values in columns.items() if (values != values[0]).any()]
        if any(_is_time(profile, field) for field in varying):
            return None
        suspects = [profile.name(field) for field in varying if not _counts_rows(columns[field])]
        suspects = [settings.label_field] * _is_grouped(labels, 2 * len(paths) - 2) + suspects
        found = suspects[0] if suspects and _rate_varies(labels) else None
        more_may_show = len(paths) > 1 or len(varying) < len(columns)
        if not (suspects or (more_may_show and count < CONSTANT_FOR)):
            return None
    return found


def _growing_samples(readers: list[FileReader], stop: Event) -> Iterator[tuple[int, MessageSample]]:
    """Evenly spaced messages of ever longer beginnings, with how many messages each beginning has."""
    texts: list[bytes] = []
    count, stride, next_look = 0, 1, SIZE.messages // 4
    alike = (reader for reader in readers if reader.syntax == readers[0].syntax)
    for values, run in ((reader.folder_values, run) for reader in alike for run in reader.runs(stop)):
        rows = slice(-count % stride, None, stride)
        chosen = replace(run, starts=run.starts[rows], ends=run.ends[rows], offsets=run.offsets[rows])
        texts += with_values(chosen, values).texts() if len(chosen.starts) else []
        count += len(run.starts)
        while len(texts) > SIZE.messages or (len(texts) > 2 * FEWEST and sum(map(len, texts)) > SIZE.bytes):
            texts = texts[::2]
            stride *= 2
        if count >= next_look:
            next_look = 4 * count
            yield count, _as_sample(texts, readers[0].syntax)
    yield count, _as_sample(texts, readers[0].syntax)


def _as_sample(texts: list[bytes], syntax: Syntax) -> MessageSample:
    sample = MessageSample(SIZE._replace(features=2**62))
    sample.partition_of(run_of_texts([], syntax)).texts = texts
    return sample


def _in_order(profile: FieldProfile, files: int) -> dict[int, Array]:
    """The values of each field that most examples have, and that is in order within each file."""
    common = np.flatnonzero(2 * profile.present > len(profile.decoded.labels)).tolist()
    found = {}
    for field in common:
        numbers, tokens = profile.values(field)
        if not np.isnan(numbers).any() and _is_monotone(numbers, files - 1):
            found[field] = numbers
        elif 4 * len(np.unique(tokens)) <= len(tokens) and _is_grouped(tokens, files - 1):
            found[field] = tokens
        elif np.isnan(numbers).all() and profile.is_time(field):
            texts = np.array(profile.categories(field, len(tokens)))
            if _is_monotone(np.unique(texts, return_inverse=True)[1], files - 1):
                found[field] = tokens
    return found


def _is_monotone(numbers: Array, breaks: int) -> bool:
    steps = np.diff(numbers)
    rises, falls = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
    return min(rises, falls) <= min(breaks, max(rises, falls) // 10)


def _is_grouped(values: Array, breaks: int) -> bool:
    """Whether equal values stand together."""
    changes = np.count_nonzero(values[1:] != values[:-1])
    return bool(changes < len(np.unique(values)) + min(breaks, len(values) // 200))


def _is_time(profile: FieldProfile, field: int) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", profile.name(field))
    return profile.is_time(field) or any(word.lower() in _TIME_WORDS for word in words)


def _counts_rows(values: Array) -> bool:
    """Whether it rises in equal steps, as a row's number does."""
    steps = np.diff(values.astype(float))
    return bool(np.mean(np.isclose(steps, np.median(steps))) > 0.9 and np.median(steps))


def _rate_varies(labels: Array) -> bool:
    """Whether the share of positives differs along the files by more than chance would make it."""
    rate = labels.mean()
    parts = np.array_split(labels, PARTS)
    squares = sum(len(part) * (part.mean() - rate) ** 2 for part in parts)
    freedom = PARTS - 1
    return bool(
        squares > rate * (1 - rate) * min(freedom + SIGNIFICANT_Z * np.sqrt(2 * freedom), len(labels) / 2)
    )
