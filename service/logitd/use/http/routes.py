"""The routes that a worker and a replica share, and the worker's model download."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Route

from logitd.checkpoint.store import Store
from logitd.faults import Refusal
from logitd.use.chosen import candidate
from logitd.use.http.access import Access, Declined
from logitd.use.http.predict import Predict

NUMBER_HEADER = "Logitd-Checkpoint"
_CHUNK = 2**20


def predict_routes(predict: Predict) -> list[Route]:
    description = Path(__file__).with_name("openapi.json")
    return [
        Route("/predict", predict, methods=["POST"]),
        Route("/openapi.json", lambda _: FileResponse(description)),
    ]


def model_route(access: Access, store: Store | None) -> Route:
    def download(request: Request) -> Response:
        try:
            access.check(dict(request.headers.raw))
            return _download(request, store)
        except Declined as declined:
            return declined.response()

    return Route("/model", download)


def _download(request: Request, store: Store | None) -> Response:
    if store is None:
        raise Declined(404, "no_model", "this worker keeps no checkpoints, since it has no --state-dir")
    which = request.query_params.get("checkpoint", "latest")
    if which != "latest" and not (which.isdecimal() and len(which) <= 18):
        raise Declined(400, "bad_query", "checkpoint takes latest or a number")
    try:
        stored = candidate(store, which)
        headers = {"ETag": f'"{stored.path.stem}-{stored.size}"', NUMBER_HEADER: str(stored.number)}
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        file = stored.path.open("rb")  # once open, it outlasts being thinned out
    except (Refusal, FileNotFoundError):
        missing = "no checkpoint yet" if which == "latest" else f"no checkpoint {which}"
        raise Declined(404, "no_model", f"this worker has {missing}") from None
    headers |= {"Content-Length": str(os.fstat(file.fileno()).st_size), "Cache-Control": "no-store"}
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/octet-stream")


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK):
            yield chunk
