"""Two ways to run Apache Kafka's Java."""

import fcntl
import functools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.programs import missing

VERSION = "4.3.2"
ARTIFACTS = [
    ("org.apache.kafka", "kafka_2.13", VERSION),
    ("org.apache.kafka", "kafka-tools", VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", "2.25.5"),
]


@functools.cache
def runtime():
    if _docker_answers():
        return Container
    if shutil.which("java") and (Process.jars.is_dir() or shutil.which("mvn")):
        _fetch_jars(Process.jars)
        return Process
    return missing("Kafka needs Docker, or Java 17 and Maven: run .ci/install.d/kafka.sh")


class Process:
    host = "127.0.0.1"
    jars = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", f"kafka-{VERSION}", "libs")

    def __init__(self, script, folder, ports):
        self._process = subprocess.Popen(["sh", "-c", script], cwd=folder, stdin=subprocess.DEVNULL)

    def running(self):
        return self._process.poll() is None

    def pause(self):
        """The signal stops one thread at a time, while the others still answer: wait for the last."""
        self._process.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(self._process.pid, os.WUNTRACED)[1])

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def run(self, script):
        return subprocess.run(script, shell=True, check=True, capture_output=True, text=True).stdout


class Container:
    """On Linux it shares the host's network, which the nodes of a cluster need to find each other."""

    host = "127.0.0.1" if sys.platform == "linux" else "0.0.0.0"
    jars = "/opt/kafka/libs"

    def __init__(self, script, folder, ports):
        from testcontainers.core.container import DockerContainer

        network = {"network_mode": "host"} if sys.platform == "linux" else {}
        image = os.environ.get("KAFKA_IMAGE", f"apache/kafka:{VERSION}")
        self._container = DockerContainer(
            image, user=f"{os.getuid()}:{os.getgid()}", entrypoint="sh", **network
        )
        self._container.with_command(["-c", script]).with_volume_mapping(str(folder), str(folder), "rw")
        for port in [] if network else ports.values():
            self._container.with_bind_ports(port, ("127.0.0.1", port))
        self._inner = self._container.start().get_wrapped_container()

    def running(self):
        self._inner.reload()
        return self._inner.status != "exited"

    def pause(self):
        self._inner.pause()

    def resume(self):
        self._inner.unpause()

    def kill(self):
        self._container.stop(force=True)

    def run(self, script):
        status, (output, errors) = self._inner.exec_run(["sh", "-c", script], demux=True)
        assert status == 0, errors
        return (output or b"").decode()


def _docker_answers():
    try:
        import docker

        return docker.from_env(timeout=5).ping()
    except Exception:
        return False


def _fetch_jars(jars):
    jars.parent.mkdir(parents=True, exist_ok=True)
    with jars.with_name("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in several processes
        if not jars.is_dir():
            _download(jars)


def _download(jars):
    template = (
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
    )
    with tempfile.TemporaryDirectory(dir=jars.parent) as work:
        Path(work, "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>logitd</groupId><artifactId>kafka</artifactId>"
            f"<version>0</version><dependencies>{''.join(template.format(*each) for each in ARTIFACTS)}"
            "</dependencies></project>"
        )
        fetch = ["mvn", "--quiet", "--batch-mode", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        subprocess.run(fetch, cwd=work, check=True)
        Path(work, "jars").rename(jars)
