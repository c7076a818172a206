"""`logitd serve`."""

import logging
import time

from logitd import process
from logitd.checkpoint.follow import StoreFollower
from logitd.checkpoint.series import checkpoints_at
from logitd.faults import Refusal
from logitd.http.access import CLOSED, Access
from logitd.http.follow import WorkerFollower
from logitd.http.model_routes import predict_routes
from logitd.http.monitoring import replica_routes
from logitd.http.predict import Predict
from logitd.http.server import HttpServer
from logitd.run.replica import Follower, Replica
from logitd.settings.model import Settings

log = logging.getLogger(__name__)


def main(settings: Settings, files: list[str]) -> int:
    access = Access(settings)
    if access.is_closed:
        raise Refusal(CLOSED)
    follower = _follower(settings)
    replica = Replica(follower, settings)
    predict = Predict(access, replica.current)
    routes = [*predict_routes(predict), *replica_routes(replica.snapshot, predict.requests)]
    with HttpServer(settings.host, settings.port, routes) as server:
        log.info("Predictions are at %s/predict", server.url)
        while not process.stop.is_set():
            if not (replica.loaded and settings.model.isdecimal()):  # a numbered checkpoint never changes
                process.unless_stopped(replica.refresh)
            time.sleep(follower.poll_seconds)
    return 0


def _follower(settings: Settings) -> Follower:
    """--follow wins, since a state folder may be set for all commands at once."""
    if settings.follow:
        return WorkerFollower(settings.follow, settings.token, settings.model)
    if settings.state_dir is None:
        raise Refusal("--state-dir or --follow is needed: a worker's folder, or its address")
    return StoreFollower(checkpoints_at(settings.state_dir), settings.model)
