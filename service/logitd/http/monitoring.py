"""Metrics, probes and the live page. Starlette runs plain functions on threads, where they may wait."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from logitd.observe.history import History
from logitd.observe.snapshot import ReplicaSnapshot, Requests, Snapshot
from logitd.observe.view import view

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'",
    "X-Content-Type-Options": "nosniff",
}


class Watched(Protocol):
    """A worker. Only `snapshot` may wait."""

    history: History

    def snapshot(self) -> Snapshot: ...
    def is_stuck(self) -> bool: ...
    def is_loaded(self) -> bool: ...
    def is_ready(self) -> bool: ...


def worker_routes(worker: Watched, requests: Requests) -> list[Route]:
    """A worker's metrics, probes and live page."""

    def metrics(_: Request) -> Response:
        from logitd.observe.metrics import exposition  # kept out of start-up

        return Response(exposition(worker.snapshot(), requests), media_type=_METRICS_TYPE)

    async def healthz(_: Request) -> Response:
        return PlainTextResponse("stuck\n", 503) if worker.is_stuck() else PlainTextResponse("ok\n")

    def page_data(_: Request) -> Response:
        return JSONResponse(view(worker.snapshot(), worker.history.save()), headers=_HEADERS)

    return [
        Route("/metrics", metrics),
        Route("/healthz", healthz),
        Route("/readyz", lambda _: _readiness(worker.is_ready())),
        Route("/readyz/model", lambda _: _readiness(worker.is_loaded())),
        Route("/page/data.json", page_data),
        _file("/", _PAGE / "index.html"),
        *(_file(f"/page/{path.name}", path) for path in _PAGE.iterdir() if path.suffix in _TYPES),
    ]


def replica_routes(snapshot: Callable[[], ReplicaSnapshot], requests: Requests) -> list[Route]:
    """A replica's metrics and probes."""
    from logitd.observe.metrics import replica_exposition

    return [
        Route(
            "/metrics", lambda _: Response(replica_exposition(snapshot(), requests), media_type=_METRICS_TYPE)
        ),
        Route("/healthz", lambda _: PlainTextResponse("ok\n")),
        Route("/readyz", lambda _: _readiness(snapshot().is_ready)),
        Route("/readyz/model", lambda _: _readiness(snapshot().model is not None)),
    ]


def _readiness(ready: bool) -> Response:
    return PlainTextResponse("ready\n") if ready else PlainTextResponse("not ready\n", 503)


def _file(address: str, path: Path) -> Route:
    return Route(address, lambda _: FileResponse(path, headers=_HEADERS, media_type=_TYPES[path.suffix]))
