"""Errors in settings, reworded for those who give them as keyword arguments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from logitd.faults import Refusal


def in_python_terms(text: str) -> str:
    """The text with flags spelled as keywords: --learning-rate becomes learning_rate."""
    return re.sub(r"--([a-z][\w-]*)", lambda flag: flag[1].replace("-", "_"), text)


@contextmanager
def as_value_error() -> Iterator[None]:
    """Turn a `Refusal` into the `ValueError` that a Python caller expects."""
    try:
        yield
    except Refusal as refusal:
        raise ValueError(in_python_terms(str(refusal))) from None
