"""POST /predict. It speaks ASGI directly, since a request object would cost as much as the prediction."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import cast, get_args
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from logitd import limits
from logitd.faults import Busy, Refusal
from logitd.http.access import Access, Declined
from logitd.http.answers import Answer, Served, answer
from logitd.http.server import HAS_ARRIVED
from logitd.messages import Syntax
from logitd.observe.snapshot import Requests

READ_SECONDS = 10
QUICK_BYTES = 2**18  # a body this small takes less time than handing it to another thread is worth
HELD_BYTES = 8 * limits.MESSAGE_BYTES  # of all the larger bodies together
_SWITCH = {"": True, "true": True, "1": True, "false": False, "0": False}


class Predict:
    """`current` gives what to answer by, or raises a Refusal that says why there is none."""

    def __init__(self, access: Access, current: Callable[[], Served]) -> None:
        self.requests = Requests()
        self._access = access
        self._current = current
        self._executor = ThreadPoolExecutor(1, "predict")
        self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await self._answer(scope, receive)
        except Declined as declined:
            self.requests.by_status[declined.status] += 1
            await declined.response()(scope, receive, send)
        except ClientDisconnect:
            pass
        else:
            self.requests.by_status[200] += 1
            headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": body})

    async def _answer(self, scope: Scope, receive: Receive) -> bytes:
        headers = dict(scope["headers"])
        self._access.check(headers)
        syntax, explain = _options(scope["query_string"])
        _check_size(int(headers.get(b"content-length", 0)))
        held: list[int] = []
        try:
            # A timer would add to every small request, whose body mostly comes with its headers.
            body = await (self._read if HAS_ARRIVED in scope else self._read_in_time)(receive, held)
            found = await self._score(body, syntax, explain)
        finally:
            self._held -= sum(held)
        self.requests.predictions += found.predictions
        self.requests.with_unknown_fields += found.with_unknown_fields
        return found.body

    async def _score(self, body: bytes, syntax: Syntax, explain: bool) -> Answer:
        """On this thread, unless it may take long, need compiling, or have to wait for learning."""
        job = (self._served(), body, syntax, explain)
        if len(body) <= QUICK_BYTES and syntax == "json" and not explain:
            with suppress(Busy):
                return answer(*job, may_wait=False)
        return await asyncio.wrap_future(self._executor.submit(answer, *job))

    async def _read_in_time(self, receive: Receive, held: list[int]) -> bytes:
        try:
            async with asyncio.timeout(READ_SECONDS):
                return await self._read(receive, held)
        except TimeoutError:
            raise Declined(408, "too_slow", f"the body did not arrive within {READ_SECONDS} s") from None

    async def _read(self, receive: Receive, held: list[int]) -> bytes:
        """What counts against the room for large bodies is noted in `held`."""
        chunks = []
        size = 0
        more = True
        while more:
            event = await receive()
            if event["type"] == "http.disconnect":
                raise ClientDisconnect
            chunk = event["body"]
            more = event["more_body"]
            chunks.append(chunk)
            size += len(chunk)
            if size > QUICK_BYTES:
                _check_size(size)
                self._hold(len(chunk), held)
        return b"".join(chunks)

    def _hold(self, size: int, held: list[int]) -> None:
        if self._held + size > HELD_BYTES:
            raise Declined(503, "busy", "too many large requests are under way")
        self._held += size
        held.append(size)

    def _served(self) -> Served:
        try:
            return self._current()
        except Refusal as cause:
            raise Declined(503, "no_model", str(cause)) from None


def _check_size(size: int) -> None:
    if size > limits.MESSAGE_BYTES:
        raise Declined(413, "too_large", f"the body is above the limit of {limits.MESSAGE_BYTES >> 20} MiB")


@lru_cache(16)
def _options(query: bytes) -> tuple[Syntax, bool]:
    given = dict(parse_qsl(query.decode("latin-1").lower(), keep_blank_values=True))
    syntax = given.pop("format", "json")
    explain = given.pop("explain", "false")
    if given or syntax not in get_args(Syntax) or explain not in _SWITCH:
        raise Declined(400, "bad_query", "the query may hold explain=true|false and format=json|vw|libsvm")
    return cast(Syntax, syntax), _SWITCH[explain]
