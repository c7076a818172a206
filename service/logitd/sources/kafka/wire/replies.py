"""Decoding a response with the code that kafka-python generates, from any thread.

The library's own way is not safe for two threads that get their first response of a kind together: it makes a
class for each version then, and alters the schema while it generates from it.
"""

import copy
import functools
import importlib
import types
from collections.abc import Callable
from typing import Any

from kafka.protocol.consumer import FetchResponse

_UUID_BYTES = 16


def decode(request: Any, reply: memoryview) -> Any:
    """The response to `request`, from the bytes after the correlation id."""
    kind = getattr(importlib.import_module(request.__module__), request.name.replace("Request", "Response"))
    if kind.flexible_version_q(request.API_VERSION):
        reply = reply[1:]  # the header's count of tagged fields, of which Kafka defines none
    return _decoder(kind, request.API_VERSION)(reply, 0)[0]


@functools.cache
def _decoder(kind: Any, version: int) -> Callable[[memoryview, int], tuple[Any, int]]:
    flexible = kind.flexible_version_q(version)
    generated = copy.copy(kind._struct).compiled_decode_from(version, flexible, flexible, kind)
    names = dict(generated.__globals__)
    if kind is FetchResponse:  # its records stay views, since copies would make a run about 5% longer
        names["bytes"] = lambda view: view if len(view) > _UUID_BYTES else bytes(view)
    return types.FunctionType(generated.__code__, names)
