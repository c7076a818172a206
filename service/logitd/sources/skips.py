"""--skip: passing over ranges of offsets or lines."""

import numpy as np

from logitd.messages import Messages
from logitd.settings.state import STRETCH


def with_skips(stretches: tuple[str, ...], messages: Messages) -> Messages:
    """With the messages that --skip names emptied, which makes them skipped."""
    for match in filter(None, map(STRETCH.fullmatch, stretches)):
        is_named = np.array([match[1] in (each.name, each.origin) for each in messages.partitions])
        if is_named.any():
            in_range = (int(match[2]) <= messages.offsets) & (messages.offsets <= int(match[3]))
            messages = messages.skipping(is_named[messages.owners] & in_range)
    return messages
