"""Predicting from a model while it learns."""

from typing import Any

from starlette.routing import Route

from logitd.faults import Refusal
from logitd.learn.trainer import Trainer
from logitd.use.http.access import Access
from logitd.use.http.answers import warm_up
from logitd.use.http.predict import Predict
from logitd.use.http.routes import model_route, predict_routes
from logitd.use.predictor import Predictor
from logitd.worker import Worker


class Live:
    """A worker as the holder of a model."""

    model = None

    def __init__(self, worker: Worker) -> None:
        self._worker, self.settings, self.lock = worker, worker.settings, worker.lock
        self.access = Access(worker.settings)
        self._predictor = Predictor(self, worker.settings.negative_rate)

    @property
    def trainer(self) -> Trainer:
        return self._worker.trainer

    def identity(self) -> dict[str, Any]:
        return {"which": "latest", "checkpoint": None, "examples": self.trainer.examples}

    def routes(self) -> list[Route]:
        predict = Predict(self.access, self._current)
        return [*predict_routes(predict), model_route(self.access, self._worker.store)]

    def warm_up(self) -> None:
        if not self.access.is_closed:
            warm_up(self._predictor)

    def _current(self) -> Predictor:
        if not self._worker.loaded:
            raise Refusal("the model is still being loaded")
        if not self.trainer.examples:
            raise Refusal("the model has learned nothing yet")
        return self._predictor
