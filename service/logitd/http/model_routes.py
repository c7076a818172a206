"""The routes that give out predictions and the model. One access rule guards them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from starlette.requests import Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Route

from logitd.checkpoint.models import candidate, last_undoubted
from logitd.checkpoint.series import Checkpoints
from logitd.faults import Refusal, Unavailable
from logitd.http.access import Access, Declined
from logitd.http.predict import Predict
from logitd.settings.use import MODEL_NAME

NUMBER_HEADER = "Logitd-Checkpoint"
WHICH_HEADER = "Logitd-Model"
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
    name = request.query_params.get("checkpoint", "latest")
    seconds = request.query_params.get("undoubted", "")
    if not (re.fullmatch(MODEL_NAME, name) and re.fullmatch("[0-9]{0,18}", seconds)):
        raise Declined(
            400, "bad_query", "checkpoint takes latest, a tag or a number, and undoubted takes seconds"
        )
    try:
        stored, which = (
            (last_undoubted(checkpoints, int(seconds)), "latest") if seconds else candidate(checkpoints, name)
        )
        headers = {
            "ETag": f'"{stored.name}-{stored.size}-{which}"',
            NUMBER_HEADER: str(stored.number),
            WHICH_HEADER: which,
        }
        if request.headers.get("if-none-match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        file = checkpoints.store.open(stored.name)
    except (Refusal, FileNotFoundError):
        missing = "no checkpoint yet" if name == "latest" else f"no checkpoint {name}"
        raise Declined(404, "no_model", f"this worker has {missing}") from None
    except Unavailable:
        raise Declined(503, "no_model", "this worker cannot reach its checkpoints") from None
    headers |= {"Content-Length": str(stored.size), "Cache-Control": "no-store"}
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/octet-stream")


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK):
            yield chunk
