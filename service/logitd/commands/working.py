"""What `run`, `train` and `demo` share: a worker with its folder, its port and its report."""

import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from logitd import process
from logitd.checkpoint.series import checkpoints_at
from logitd.commands.report import print_summary, progress
from logitd.messages import Messages
from logitd.run.training import small_training
from logitd.run.worker import Worker
from logitd.settings.model import Settings
from logitd.sources.protocol import Source

log = logging.getLogger(__name__)


def work(
    settings: Settings,
    source: Source,
    as_json: bool,
    finite: bool,
    again: Iterable[Messages] | None = None,
    files: list[str] | None = None,
) -> int:
    """A finite job exits at a halt, rather than wait for a person.

    --shards applies to a topic, and to `files`.
    """
    checkpoints = checkpoints_at(settings.state_dir) if settings.state_dir else None
    with ExitStack() as stack:
        if checkpoints:
            stack.enter_context(checkpoints.store.lock())
        stack.callback(source.close)
        if settings.shards > 1 and (source.topic or files):
            from logitd.shards.driver import Driver
            from logitd.shards.pool import ShardPool

            pool = stack.enter_context(ShardPool(settings))
            worker: Worker = Driver(settings, source, checkpoints, process.stop, finite, pool, files or [])
        else:
            worker = Worker(settings, source, checkpoints, process.stop, finite)
        warm_up = _serve(worker, stack) if settings.opens_port(finite) else None
        if not process.unless_stopped(lambda: _load(worker, warm_up)):
            log.info("Stopped before learning began")
            return _interrupted() if finite else 0
        with progress(worker) as on_turn:
            checkpoint = worker.run(on_turn, again)
        if worker.activity.halt_reason and not finite:
            worker.idle()
        print_summary(checkpoint.header.summary, as_json)
    if finite and worker.activity.halt_reason:
        return 1
    return _interrupted() if finite and worker.is_interrupted else 0


def _interrupted() -> int:
    """The exit code that a shell gives for the signal, so that `train && export` goes no further."""
    log.error("Interrupted before the end of the input; the same command goes on from the last checkpoint")
    return 128 + process.stopped_by[0]


def _serve(worker: Worker, stack: ExitStack) -> Callable[[], None]:
    """Open the port. What is returned gets predictions ready."""
    from logitd.http.access import CLOSED, Access
    from logitd.http.answers import Served, warm_up
    from logitd.http.model_routes import model_route, predict_routes
    from logitd.http.monitoring import worker_routes
    from logitd.http.predict import Predict
    from logitd.http.server import HttpServer

    settings = worker.settings
    access = Access(settings)
    served = Served.by(settings, worker.held_model)

    def current() -> Served:
        worker.check_can_predict()
        return served

    predict = Predict(access, current)

    routes = [
        *predict_routes(predict),
        model_route(access, worker.checkpoints),
        *worker_routes(worker, predict.requests),
    ]
    server = stack.enter_context(HttpServer(settings.host, settings.port, routes))
    log.info("Watch it learn at %s/", server.url)
    if access.is_closed:
        log.info("On this port, %s", CLOSED)
        return lambda: None
    return lambda: warm_up(Served.of(small_training(settings).trainer.live_model()))


def _load(worker: Worker, warm_up: Callable[[], None] | None) -> None:
    if warm_up:  # ready means ready: no first message or prediction waits for the compiler
        worker.decoder.warm_up(worker.settings.format)
        warm_up()
    worker.load()
