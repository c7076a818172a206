"""Timing requests over one kept-alive connection."""

import json
import re
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from typing import Any

from benchmarks.speed import contenders as who
from benchmarks.speed.lab import Lab
from benchmarks.speed.shapes import CLICKS
from benchmarks.speed.timing import Contender, Failure, Timing
from tests.support.cli import command
from tests.support.programs import free_port

LEARNED = 10_000
PATIENCE_SECONDS = 120
PEERS = {"River behind FastAPI": "river_server", "limit: uvicorn doing nothing": "idle_server"}


class Server:
    """A process and a bare client of it: a library's client would cost more than the answers do."""

    def __init__(self, stack: ExitStack, words: list[str]) -> None:
        port, started = free_port(), time.perf_counter()
        quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = stack.enter_context(subprocess.Popen([*words, "--port", str(port)], **quiet))
        stack.callback(self.process.kill)
        while self.process.poll() is None and time.perf_counter() < started + PATIENCE_SECONDS:
            with suppress(OSError, Failure), ExitStack() as attempt:
                self._line = attempt.enter_context(socket.create_connection(("127.0.0.1", port)))
                self.ask("/readyz")
                self.seconds_to_ready = time.perf_counter() - started
                stack.enter_context(attempt.pop_all())
                return
            time.sleep(0.02)
        raise Failure(f"{' '.join(words)} never became ready")

    def ask(self, path: str, body: bytes = b"") -> bytes:
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        self._line.sendall(head.encode() + body)
        reply = b""
        while b"\r\n\r\n" not in reply:
            reply += self._more()
        headers, _, answer = reply.partition(b"\r\n\r\n")
        length = int(re.findall(rb"(?i)content-length: (\d+)", headers)[0])
        while len(answer) < length:
            answer += self._more()
        if not headers.startswith(b"HTTP/1.1 200"):
            raise Failure(f"{path} answered {reply[:300]!r}")
        return answer

    def metric(self, name: str) -> float:
        return float(re.findall(rf"(?m)^{name} (\S+)".encode(), self.ask("/metrics"))[0])

    def _more(self) -> bytes:
        if not (received := self._line.recv(2**16)):
            raise Failure("the server hung up")
        return received


def unlabelled(count: int) -> list[dict[str, Any]]:
    lines = CLICKS.text(LEARNED, LEARNED + count, "json").splitlines()
    return [{"features": json.loads(line)["features"]} for line in lines]


def contenders(lab: Lab, size: int, requests: int, _: ExitStack) -> tuple[Contender, ...]:
    """Each serves a model of the same examples, and is sent the same requests of `size` examples."""
    path, state = lab.file(lab.data(CLICKS, LEARNED), "json"), lab.fresh_state()
    who.learn("train", path, "--state-dir", state)
    examples = unlabelled(100 * size)
    groups = [examples[start : start + size] for start in range(0, len(examples), size)]
    bodies = [json.dumps(group if size > 1 else group[0]).encode() for group in groups]
    requests = max(20, int(requests * lab.scale))

    def contender(name: str, words: list[str]) -> Contender:
        def run() -> Timing:
            with ExitStack() as running:
                server = Server(running, words)
                for body in bodies[:10]:
                    server.ask("/predict", body)
                started = time.perf_counter()
                answers = [server.ask("/predict", bodies[number % len(bodies)]) for number in range(requests)]
                seconds = time.perf_counter() - started
            return Timing(b"".join(answers).count(b'"probability"'), seconds)

        return Contender(name, requests * size, run)

    ours = contender("logitd", command("serve", "--state-dir", state))
    return ours, *(contender(name, who.program_command(module, path)) for name, module in PEERS.items())
