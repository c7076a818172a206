"""A read-only copy of a model that keeps itself up to date."""

import logging
import time
from collections.abc import Callable, Iterator

from prometheus_client import PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from logitd.decode.examples import Examples
from logitd.faults import Refusal
from logitd.observe.metrics import CONTENT_TYPE
from logitd.use.chosen import Chosen
from logitd.use.http.access import Access
from logitd.use.http.answers import warm_up
from logitd.use.http.predict import Predict
from logitd.use.http.routes import predict_routes
from logitd.use.predictor import Predictor

log = logging.getLogger(__name__)


class Replica(Collector):
    """A request keeps the predictor that it began with, so a swap disturbs none."""

    def __init__(self, fetch: Callable[[], Chosen | None], access: Access, negative_rate: float) -> None:
        self.predictor: Predictor | None = None
        self._fetch, self._negative_rate = fetch, negative_rate
        self._predict = Predict(access, self._current)
        self._trouble: str | None = None
        self._loaded_at, self._failures = 0.0, 0

    def refresh(self) -> None:
        """Take up a new model if there is one. Until a sound one comes, the old one goes on serving."""
        try:
            if chosen := self._fetch():
                self._adopt(chosen.usable())
        except Refusal as refusal:
            self._failures += 1
            if str(refusal) != self._trouble:
                log.warning(
                    "%s: %s", "Keeping this model" if self.predictor else "Waiting for a model", refusal
                )
            self._trouble = str(refusal)

    def routes(self) -> list[Route]:
        def readyz(_: Request) -> Response:
            return PlainTextResponse("ready\n") if self.predictor else PlainTextResponse("not ready\n", 503)

        return [
            *predict_routes(self._predict),
            Route("/healthz", lambda _: PlainTextResponse("ok\n")),
            Route("/readyz", readyz),
            Route("/metrics", lambda _: Response(generate_latest(self), media_type=CONTENT_TYPE)),
        ]

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("logitd_replica_requests", "Answers to /predict.", labels=["status"])
        for status, count in dict(self._predict.requests).items():
            requests.add_metric([str(status)], count)
        yield requests
        yield CounterMetricFamily("logitd_replica_predictions", "Examples scored.", self._predict.predictions)
        yield CounterMetricFamily("logitd_replica_failures", "Failed looks for a new model.", self._failures)
        if predictor := self.predictor:
            identity = predictor.holder.identity()
            yield GaugeMetricFamily(
                "logitd_replica_checkpoint", "Its model's number.", identity["checkpoint"]
            )
            yield GaugeMetricFamily("logitd_replica_examples", "What that had learned.", identity["examples"])
            age = time.monotonic() - self._loaded_at
            yield GaugeMetricFamily("logitd_replica_model_age_seconds", "Since it was taken up.", age)
        yield from PROCESS_COLLECTOR.collect()

    def _adopt(self, chosen: Chosen) -> None:
        predictor = Predictor(chosen, self._negative_rate)
        warm_up(predictor)
        predictor.score(Examples())
        self._loaded_at, self._trouble, self.predictor = time.monotonic(), None, predictor
        identity = chosen.identity()
        log.info("Serving checkpoint %d, of %s examples", identity["checkpoint"], f"{identity['examples']:,}")

    def _current(self) -> Predictor:
        if self.predictor is None:
            raise Refusal(f"there is no model yet: {self._trouble or 'it is being loaded'}")
        return self.predictor
