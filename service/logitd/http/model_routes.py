"""The routes that give out predictions and the model. One access rule guards them."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Route

from logitd.checkpoint.models import candidate
from logitd.checkpoint.series import Checkpoints
from logitd.faults import Refusal
from logitd.http.access import Access, Declined
from logitd.http.predict import Predict

NUMBER_HEADER = "Logitd-Checkpoint"
_CHUNK = 2**20


def predict_routes(predict: Predict) -> list[Route]:
    """POST /predict, and its description."""
    description = Path(__file__).with_name("openapi.json")
    return [
        Route("/predict", predict, methods=["POST"]),
        Route("/openapi.json", lambda _: FileResponse(description)),
    ]


def model_route(access: Access, checkpoints: Checkpoints | None) -> Route:
    """GET /model, by which replicas follow a worker."""

    def download(request: Request) -> Response:
        try:
            access.check(dict(request.headers.raw))
            return _download(request, checkpoints)
        except Declined as declined:
            return declined.response()

    return Route("/model", download)


def _download(request: Request, checkpoints: Checkpoints | None) -> Response:
    if checkpoints is None:
        raise Declined(404, "no_model", "this worker keeps no checkpoints, since it has no --state-dir")
    which = request.query_params.get("checkpoint", "latest")
    if which != "latest" and not (which.isdecimal() and len(which) <= 18):
        raise Declined(400, "bad_query", "checkpoint takes latest or a number")
    try:
        stored = candidate(checkpoints, which)
        headers = {"ETag": f'"{stored.name}-{stored.size}"', NUMBER_HEADER: str(stored.number)}
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        file = checkpoints.store.open(stored.name)  # once open, it outlasts being thinned out
    except (Refusal, FileNotFoundError):
        missing = "no checkpoint yet" if which == "latest" else f"no checkpoint {which}"
        raise Declined(404, "no_model", f"this worker has {missing}") from None
    headers |= {"Content-Length": str(stored.size), "Cache-Control": "no-store"}
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/octet-stream")


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK):
            yield chunk
