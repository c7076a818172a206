"""The routes that show a worker. Starlette runs plain functions on threads, where they may wait."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from logitd.observe.snapshot import Snapshot
from logitd.observe.view import view

_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'",
    "X-Content-Type-Options": "nosniff",
}


def routes(snapshot: Callable[[], Snapshot], history: Callable[[], dict[str, Any]]) -> list[Route]:
    def metrics(_: Request) -> Response:
        from logitd.observe.metrics import CONTENT_TYPE, exposition  # kept out of start-up

        return Response(exposition(snapshot()), media_type=CONTENT_TYPE)

    def healthz(_: Request) -> Response:
        return PlainTextResponse("stuck\n", 503) if snapshot().activity.stuck else PlainTextResponse("ok\n")

    def readyz(_: Request) -> Response:
        activity = snapshot().activity
        ready = activity.ready or activity.halt_reason  # a halted worker must stay in reach
        return PlainTextResponse("ready\n") if ready else PlainTextResponse("not ready\n", 503)

    def page_data(_: Request) -> Response:
        return JSONResponse(view(snapshot(), history()), headers=_HEADERS)

    return [
        Route("/metrics", metrics),
        Route("/healthz", healthz),
        Route("/readyz", readyz),
        Route("/page/data.json", page_data),
        _file("/", _PAGE / "index.html"),
        *(_file(f"/page/{path.name}", path) for path in _PAGE.iterdir() if path.suffix in _TYPES),
    ]


def _file(address: str, path: Path) -> Route:
    return Route(address, lambda _: FileResponse(path, headers=_HEADERS, media_type=_TYPES[path.suffix]))
