"""What `run`, `train` and `demo` share: a worker with its folder, its port and its report."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import ExitStack

from logitd import process
from logitd.checkpoint.store import Store
from logitd.commands.report import print_summary, progress
from logitd.settings.model import Settings
from logitd.sources.protocol import Messages, Source
from logitd.worker import Worker

log = logging.getLogger(__name__)
GRACE_SECONDS = 2.5  # for loading to end, once a stop is asked for


def work(
    settings: Settings, source: Source, as_json: bool, finite: bool, again: Iterable[Messages] | None = None
) -> int:
    """A finite job opens a port only if one is named, and exits at a halt rather than wait for a person."""
    store = Store(settings.state_dir) if settings.state_dir else None
    worker = Worker(settings, source, store, process.stop)
    serves = not finite or "port" in settings.model_fields_set
    with ExitStack() as stack:
        if store:
            stack.enter_context(store.lock())
        stack.callback(source.close)
        warm_up = _serve(worker, stack) if serves else None
        if not unless_stopped(lambda: _load(worker, warm_up)):
            log.info("Stopped before learning began")
            return 0
        with progress(worker) as on_turn:
            checkpoint = worker.run(on_turn, again)
        if worker.activity.halt_reason and not finite:
            worker.idle()
        print_summary(checkpoint.header.summary, as_json)
    return 1 if worker.activity.halt_reason and finite else 0


def _serve(worker: Worker, stack: ExitStack) -> Callable[[], None]:
    """Open the port. What is returned gets predictions ready."""
    from logitd.observe.routes import routes
    from logitd.observe.server import HttpServer
    from logitd.use.http.access import CLOSED
    from logitd.use.live import Live

    settings, live = worker.settings, Live(worker)
    served = [*live.routes(), *routes(worker.snapshot, lambda: worker.history.save())]
    server = stack.enter_context(HttpServer(settings.host, settings.port, served))
    log.info("Watch it learn at %s/", server.url)
    if live.access.is_closed:
        log.info("On this port, %s", CLOSED)
    return live.warm_up


def _load(worker: Worker, warm_up: Callable[[], None] | None) -> None:
    if warm_up:  # ready means ready: no first message or prediction waits for the compiler
        worker.decoder.warm_up(worker.settings.format)
        warm_up()
    worker.load()


def unless_stopped(job: Callable[[], None]) -> bool:
    """Compiling cannot be interrupted, so it runs on a thread that a stop can leave behind."""
    done: Future[None] = Future()

    def attempt() -> None:
        try:
            job()
            done.set_result(None)
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=attempt, name="load", daemon=True).start()
    deadline = time.monotonic() + GRACE_SECONDS
    while not wait([done], timeout=0.1).done:
        if not process.stop.is_set():
            deadline = time.monotonic() + GRACE_SECONDS
        elif time.monotonic() > deadline:
            return False
    done.result()
    return True
