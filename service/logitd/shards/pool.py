"""The shards' processes. Ray places them, carries their messages, and restarts them."""

import logging
import os
import secrets
import signal
import socket
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.metadata import version
from threading import Event
from typing import Any, Self

from logitd.checkpoint.contents import Ledger
from logitd.compiled.arrays import State
from logitd.faults import Refusal, Stopped
from logitd.settings.kafka import host_and_port
from logitd.settings.model import Settings
from logitd.shards.division import MakeSource
from logitd.shards.model_copy import Update
from logitd.shards.rounds import Order
from logitd.shards.shard import Report, Shard

log = logging.getLogger(__name__)
# A shard claims next to no CPU, so that it finds a place even after a node is lost. Nodes with none get no shard.
_CLAIM = 0.01
_LOCAL_STORE_BYTES = 2**30
_TICK, _WARN_AFTER = 0.2, 60.0  # seconds
_OTHER_VERSION = "a shard cannot start; install this version of logitd on every Ray node"


class ShardLost(Exception):
    """A shard's process, or its node, has died."""


class ShardPool(ExitStack):
    """Enter it on the main thread, since a local Ray lives only as long as the thread that started it."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._shards: list[Any] = []

    def __enter__(self) -> Self:
        address = self._settings.ray_address
        if address not in (None, "auto"):
            _check_reachable(address or "")
        if not address:
            # Without a token, any user of this machine could run code through the local Ray.
            os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
        self._ray = ray = quiet_ray(is_on_loopback=not address or address.startswith(("127.", "localhost:")))
        local = {} if address else self._local_options()
        stop_handler = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(address or "local", log_to_driver=False, logging_level=logging.ERROR, **local)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            self.close()
            raise Refusal(
                f"Ray cannot be {'joined' if address else 'started'}: {' '.join(str(error).split())}"
            ) from None
        signal.signal(signal.SIGTERM, stop_handler)  # Ray's own would exit with no checkpoint
        self.callback(ray.shutdown)
        return self

    def start(self, settings: Settings, shares: list[MakeSource], ledger: Ledger, stop: Event) -> None:
        """Have a shard read each share, from the ledger's position on."""
        kind = self._ray.remote(Shard).options(num_cpus=_CLAIM, max_restarts=-1, scheduling_strategy="SPREAD")
        self._shards = self._shards or [kind.remote() for _ in shares]
        machines, versions = zip(
            *self._results([shard.prepare.remote() for shard in self._shards], stop), strict=True
        )
        if set(versions) != {version("logitd")}:
            raise Refusal(_OTHER_VERSION)
        sharers = Counter(machines)
        places = zip(self._shards, shares, machines, strict=True)
        calls = [
            shard.start.remote(settings, share, ledger, sharers[machine]) for shard, share, machine in places
        ]
        for refusal in filter(None, self._results(calls, stop)):
            raise refusal

    def do_round(self, orders: list[Order], model: State | Update | None, stop: Event) -> list[Report]:
        shared = model and self._ray.put(model)  # so that it goes to each node once
        calls = [
            shard.do_round.remote(order, shared) for shard, order in zip(self._shards, orders, strict=True)
        ]
        reports: list[Report] = self._results(calls, stop)
        if None in reports:
            raise ShardLost("A shard was restarted")
        return reports

    def _results(self, calls: Sequence[Any], stop: Event) -> list[Any]:
        ray, waited = self._ray, 0.0
        while ray.wait(calls, num_returns=len(calls), timeout=_TICK)[1]:
            if stop.is_set():
                raise Stopped
            if (waited := waited + _TICK) > _WARN_AFTER:
                waited = 0.0
                log.warning(
                    "A shard has not answered for a minute: it may be compiling, or Ray has no node for it"
                )
        errors = ray.exceptions
        try:
            return list(ray.get(calls))
        except (errors.ActorUnavailableError, errors.ObjectLostError, errors.OutOfMemoryError):
            stop.wait(_TICK)
            raise ShardLost("A shard was lost") from None
        except errors.ActorDiedError as error:
            if error.actor_init_failed or "ImportError" in str(error) or "ModuleNotFoundError" in str(error):
                raise Refusal(_OTHER_VERSION) from None
            raise ShardLost("A shard was lost") from None

    def _local_options(self) -> dict[str, Any]:
        folder = self.enter_context(tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True))
        return {
            "num_cpus": 1,  # Ray would keep an idle process for each
            "include_dashboard": False,
            "object_store_memory": _LOCAL_STORE_BYTES,
            "_temp_dir": folder,
        }


def quiet_ray(is_on_loopback: bool) -> Any:
    """Ray, set to report no usage, and to ask nothing of any address beyond its own nodes."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if is_on_loopback:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # despite its name, this binds all to loopback
    try:
        import ray
        from ray._private.node import Node
    except ImportError:
        raise Refusal('--shards needs an extra: pip install ".[ray]"') from None
    # Even with no dashboard and no reports, this process would ask the metadata addresses which cloud it is in.
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    # Its warnings would go to standard output, which is for the summary alone.
    ray._private.worker.print_to_stdstream = lambda data, *_, **__: log.warning(
        "Ray: %s", " ".join(data["lines"])
    )
    return ray


def _check_reachable(address: str) -> None:
    """Ray itself would try for minutes."""
    try:
        socket.create_connection(host_and_port(address), timeout=10).close()
    except OSError as error:
        raise Refusal(f"--ray-address {address} cannot be reached: {error.strerror or error}") from None
