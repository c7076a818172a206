"""River behind FastAPI, with no validation and no access log: FILE --port PORT."""

import sys
from pathlib import Path

import orjson
import uvicorn
from fastapi import FastAPI, Request, Response

from benchmarks.speed.programs.river_model import RiverModel

app, model = FastAPI(), RiverModel()


@app.post("/predict")
async def predict(request: Request) -> Response:
    body = orjson.loads(await request.body())
    examples = body if isinstance(body, list) else [body]
    answers = [{"probability": model.predict(example["features"])} for example in examples]
    return Response(orjson.dumps(answers if examples is body else answers[0]), media_type="application/json")


@app.get("/readyz")
async def ready() -> Response:
    return Response()


if __name__ == "__main__":
    for example in map(orjson.loads, Path(sys.argv[1]).read_bytes().splitlines()):
        model.learn(example["features"], example["label"])
    uvicorn.run(app, port=int(sys.argv[3]), access_log=False)
