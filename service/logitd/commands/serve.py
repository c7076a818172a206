"""`logitd serve`."""

import logging
import time

from logitd import process
from logitd.commands.working import unless_stopped
from logitd.faults import Refusal
from logitd.observe.server import HttpServer
from logitd.settings.model import Settings
from logitd.use.chosen import store_at
from logitd.use.http.access import CLOSED, Access
from logitd.use.origins import Folder, Remote
from logitd.use.replica import Replica

log = logging.getLogger(__name__)
POLL_SECONDS = 0.5


def main(settings: Settings, files: list[str]) -> int:
    access = Access(settings)
    if access.is_closed:
        raise Refusal(CLOSED)
    replica = Replica(_origin(settings).fetch, access, settings.negative_rate)
    with HttpServer(settings.host, settings.port, replica.routes()) as server:
        log.info("Predictions are at %s/predict", server.url)
        while not process.stop.is_set():
            if not (replica.predictor and settings.model.isdecimal()):  # a numbered checkpoint never changes
                unless_stopped(replica.refresh)
            time.sleep(POLL_SECONDS)
    return 0


def _origin(settings: Settings) -> Folder | Remote:
    """--follow wins, since a state folder may be set for all commands at once."""
    if settings.follow:
        return Remote(settings.follow, settings.token, settings.model)
    if settings.state_dir is None:
        raise Refusal("--state-dir or --follow is needed: a worker's folder, or its address")
    return Folder(store_at(settings.state_dir), settings.model)
