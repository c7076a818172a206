"""An HTTP server beside the main job, on a thread of its own."""

import os
import socket
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from logitd.faults import Refusal

if TYPE_CHECKING:
    import uvicorn

HAS_ARRIVED = "logitd.has_arrived"  # a key of a request's scope, once all of its body is here
_SECONDS_TO_STOP = 0.8


class HttpServer:
    """The port is bound on creation, so clients queue while uvicorn loads in the background."""

    def __init__(self, host: str, port: int, routes: Sequence[Route]) -> None:
        self._listener = _listen(host, port)
        self._routes = routes
        self._server: uvicorn.Server | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._serve, name="http", daemon=True)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._listener.getsockname()[1]}"

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        if self._server:
            self._server.should_exit = True
        self._thread.join(_SECONDS_TO_STOP)

    def _serve(self) -> None:
        import uvicorn

        from logitd.http.connections import LimitedProtocol

        config = uvicorn.Config(
            _application(self._routes),  # bare, since each layer around it costs as much as a prediction
            http=LimitedProtocol,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
        )
        self._server = uvicorn.Server(config)
        with self._listener:
            if not self._stopping:
                self._server.run([self._listener])


def _application(routes: Sequence[Route]) -> ASGIApp:
    """No path has a parameter, so a look-up finds its route. The router is left with the paths that are wrong."""
    handlers: dict[str, ASGIApp] = {route.path: route.handle for route in routes}
    router = Router(routes)

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        await handlers.get(scope["path"], router)(scope, receive, send)

    return application


def _listen(host: str, port: int) -> socket.socket:
    try:
        both = host == "::" and socket.has_dualstack_ipv6()
        address = "0.0.0.0" if host == "::" and not both else host
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, port), family=family, backlog=1024, dualstack_ipv6=both)
    except (OSError, TypeError) as error:  # a TypeError is a host name that cannot be encoded
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number).lower() if number > 0 else "no such host"
        raise Refusal(f"cannot listen on {host}:{port} ({cause}); choose another --port or --host") from None
    # asyncio sets this only on sockets that it made; without it, replies on a kept connection wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
