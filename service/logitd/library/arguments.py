"""Settings, given as keyword arguments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from logitd.faults import Refusal


def in_python_terms(text: str) -> str:
    """--learning-rate is learning_rate here."""
    return re.sub(r"--([a-z][\w-]*)", lambda flag: flag[1].replace("-", "_"), text)


@contextmanager
def as_value_error() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise ValueError(in_python_terms(str(refusal))) from None
