"""--skip: passing over ranges of offsets, lines or times."""

import os
import shlex
from collections.abc import Callable, Mapping

import numpy as np

from logitd.messages import Messages, Partition
from logitd.settings.state import STRETCH


def with_skips(
    stretches: tuple[str, ...],
    messages: Messages,
    applies: Callable[[str, Partition], bool] = lambda *_: True,
) -> Messages:
    """With the messages that --skip names emptied, which makes them skipped. `applies` may rule out a partition."""
    for match in filter(None, map(STRETCH.fullmatch, stretches)):
        is_named = np.array(
            [_names(match[1], each) and applies(match[0], each) for each in messages.partitions]
        )
        if is_named.any():
            in_range = (int(match[2]) <= messages.offsets) & (messages.offsets <= int(match[3]))
            messages = messages.skipping(is_named[messages.owners] & in_range)
    return messages


def without_times(messages: Messages, start: float, end: float) -> Messages:
    """With the records emptied that are dated from `start` to before `end`. Files have no such dates."""
    if messages.stamps is None:
        return messages
    seconds = messages.stamps[0] / 1000
    return messages.skipping((start <= seconds) & (seconds < end))


def _names(written: str, partition: Partition) -> bool:
    """A file may be named by any path that leads to it."""
    return written == partition.name or os.path.abspath(written) == os.path.abspath(partition.origin)


def skip_flag(ranges: Mapping[str, tuple[int, int]]) -> str:
    """The flag to paste into a shell, given the first and the last offset to skip in each partition or file."""
    return "--skip " + shlex.quote(
        ",".join(f"{name}:{first}-{last}" for name, (first, last) in ranges.items())
    )
