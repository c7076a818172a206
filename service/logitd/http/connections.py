"""Keeping idle connections from using up the files that checkpoints and probes need."""

import resource
import time
from typing import Any, cast

from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from logitd.http.server import HAS_ARRIVED

_MOST = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0] % 2**63, 2**15) // 2


class LimitedProtocol(HttpToolsProtocol):
    """Past half the limit of open files, the connections that have been idle the longest are closed.

    uvicorn itself closes one only after it has answered a request on it.
    """

    used_at = 0.0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.used_at = time.monotonic()
        if len(self.connections) > _MOST:
            idle = [each for each in self.connections if isinstance(each, LimitedProtocol) and each.is_idle]
            for connection in sorted(idle, key=lambda each: each.used_at)[: _MOST // 8]:
                self.connections.discard(connection)
                connection.transport.abort()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        cast(Scope, self.scope)[HAS_ARRIVED] = True

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self.used_at = time.monotonic()

    @property
    def is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete
