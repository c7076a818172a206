"""A real Ray cluster of two nodes on loopback, by Ray's own tool for that, in a process of its own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

PROJECT = Path(__file__).parents[2]
HEALTH_CHECK = {"initial_delay_ms": 0, "period_ms": 1000, "failure_threshold": 2}  # finds a dead node sooner


def processes(*criteria):
    return list(map(int, subprocess.run(["pgrep", *map(str, criteria)], capture_output=True).stdout.split()))


def kill(numbers):
    for number in numbers:
        with contextlib.suppress(ProcessLookupError):
            os.kill(number, signal.SIGKILL)


class Node(NamedTuple):
    raylet: int  # the id of the process that starts all its others

    def shards(self):
        return processes("--parent", self.raylet, "--full", "ray::Shard")

    def kill(self):
        kill([self.raylet, *processes("--parent", self.raylet)])


@contextlib.contextmanager
def two_nodes():
    """The head's address, the head, and the other node."""
    with (
        tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN="made-up", RAY_TMPDIR=folder),
        subprocess.Popen(
            [sys.executable, "-m", "tests.support.ray_nodes"],
            cwd=PROJECT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        ) as cluster,
    ):
        try:
            address, *raylets = json.loads(cluster.stdout.readline())
            yield address, *map(Node, raylets)
        finally:
            kill(processes("--session", cluster.pid))


def serve():
    from logitd.shards.pool import quiet_ray

    quiet_ray(is_on_loopback=True)
    from ray.cluster_utils import Cluster

    each = {"num_cpus": 1, "object_store_memory": 2**28, "include_dashboard": False}
    health = {f"health_check_{name}": value for name, value in HEALTH_CHECK.items()}
    cluster = Cluster(initialize_head=True, head_node_args=each | {"_system_config": health})
    nodes = [cluster.head_node, cluster.add_node(**each)]
    print(
        json.dumps([cluster.address, *(node.all_processes["raylet"][0].process.pid for node in nodes)]),
        flush=True,
    )
    sys.stdin.read()


if __name__ == "__main__":
    serve()
