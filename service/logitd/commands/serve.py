"""`logitd serve`."""

import logging

from logitd.faults import Refusal
from logitd.http.access import CLOSED, Access
from logitd.http.model_routes import predict_routes
from logitd.http.monitoring import replica_routes
from logitd.http.predict import Predict
from logitd.http.server import HttpServer
from logitd.run.replica import Replica, follower_of
from logitd.settings.model import Settings

log = logging.getLogger(__name__)


def main(settings: Settings, files: list[str]) -> int:
    access = Access(settings)
    if access.is_closed:
        raise Refusal(CLOSED)
    replica = Replica(follower_of(settings), settings)
    predict = Predict(access, replica.current)
    routes = [*predict_routes(predict), *replica_routes(replica.snapshot, predict.requests)]
    with HttpServer(settings.host, settings.port, routes) as server:
        log.info("Predictions are at %s/predict", server.url)
        replica.keep_up()
    return 0
