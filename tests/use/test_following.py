import http.server
import io
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import SecretStr

from logitd.checkpoint import format
from logitd.checkpoint.follow import StoreFollower
from logitd.checkpoint.series import checkpoints_at
from logitd.faults import Refusal
from logitd.http.follow import WorkerFollower
from tests.support.cli import Service, logitd, summary
from tests.support.programs import eventually
from tests.use.models import as_lines, ask, examples, post, ready

TOKEN = {"Authorization": "Bearer sesame"}


def feed(worker, messages):
    worker.process.stdin.write(as_lines(messages).encode())
    worker.process.stdin.flush()


def test_a_replica_waits_for_a_model_and_swaps_without_dropping_a_request(state, queries, expected, tmp_path):
    first, second = (state / stored.name for stored in checkpoints_at(state).stored())
    with Service("serve", "--state-dir", tmp_path) as replica, ThreadPoolExecutor(3) as pool:
        replica.wait_for_log("Waiting for a model")
        status, answer = post(replica, {})
        assert (status, "holds no checkpoint" in answer["error"]) == (503, True)
        assert (replica.get("/healthz")[0], replica.get("/readyz")[0]) == (200, 503)
        os.link(first, tmp_path / first.name)
        before = post(ready(replica), queries[0])

        def until_swapped():
            answers = []
            eventually(
                lambda: answers.extend(post(replica, queries[0]) for _ in range(50)) or answers[-1] != before
            )
            return answers

        clients = [pool.submit(until_swapped) for _ in range(3)]
        os.link(second, tmp_path / second.name)
        answers = [answer for client in clients for answer in client.result()]
        after = (
            200,
            {"probability": expected[0], "model": {"which": "latest", "checkpoint": 2, "examples": 4000}},
        )
        assert before[1]["model"]["checkpoint"] == 1
        assert all(answer in (before, after) for answer in answers)

        (tmp_path / second.name.replace("000002", "000003")).write_bytes(b"torn")
        replica.wait_for_log("is damaged")
        assert post(replica, queries[0]) == after
        replica.stop()


def test_a_checkpoint_that_could_not_be_read_is_tried_again(state, tmp_path, monkeypatch):
    monkeypatch.setattr("logitd.checkpoint.follow.FIRST_PAUSE", 0.0)
    folder = shutil.copytree(state, tmp_path / "state")
    newest = folder / checkpoints_at(folder).stored()[-1].name
    sound = newest.read_bytes()
    newest.write_bytes(bytes(len(sound)))
    follower = StoreFollower(checkpoints_at(folder), "latest")
    assert (follower.fetch().model.identity.checkpoint, follower.fetch()) == (1, None)
    newest.write_bytes(sound)
    assert (follower.fetch().model.identity.checkpoint, follower.fetch()) == (2, None)


def test_a_worker_predicts_as_it_learns_and_a_replica_follows_it(state, queries, tmp_path):
    flags = ("--token", "sesame", "--negative-rate", 0.5)
    learning = ("train", "-", "--state-dir", tmp_path, "--checkpoint-interval", 0.1, "--json")
    with (
        Service(*learning, *flags, stdin=subprocess.PIPE) as worker,
        Service("serve", "--follow", worker.url, *flags) as replica,
    ):
        status, answer = post(ready(worker), {}, headers=TOKEN)
        assert (status, answer["error"]) == (503, "the model has learned nothing yet")
        for count, seed, total in [(1000, 1, 1000), (3000, 2, 4000)]:
            feed(worker, examples(count, seed))
            for _ in range(20):
                post(worker, [*queries, {"age": 31, "new": 1}], "?explain", TOKEN)
            eventually(lambda total=total: replica.metric("logitd_replica_examples") == total)
            live, copy = (post(service, queries, "?explain", TOKEN)[1] for service in (worker, replica))
            assert live[0]["model"] == {"which": "latest", "checkpoint": None, "examples": total}
            assert [one | {"model": 0} for one in live] == [one | {"model": 0} for one in copy]

        assert post(worker, {})[0] == post(replica, {})[0] == worker.get("/model")[0] == 401
        assert ask(worker, "GET", "/model?checkpoint=999", headers=TOKEN)[0] == 404
        assert WorkerFollower(worker.url, SecretStr("sesame"), "best").fetch().model.identity.which == "best"
        with pytest.raises(Refusal, match="set LOGITD_TOKEN"):
            WorkerFollower(worker.url, None, "latest").fetch()

        assert (
            worker.stop(exits=143)["fingerprint"] == summary("inspect", "--state-dir", state)["fingerprint"]
        )
        replica.wait_for_log("Keeping this model")
        assert post(replica, queries[0], headers=TOKEN)[0] == 200
        assert "sesame" not in worker.log + replica.log


def test_a_loopback_worker_gives_its_model_to_no_other_site(state, tmp_path):
    folder = shutil.copytree(state, tmp_path / "state")
    with Service("train", "-", "--state-dir", folder, stdin=subprocess.PIPE) as worker:
        status, body = ask(ready(worker), "GET", "/model?checkpoint=1")
        assert (status, format.read(io.BytesIO(body)).header.summary["examples"]) == (200, 1000)
        for headers in ({"Host": "rebound.example"}, {"Origin": "https://other.example"}):
            assert ask(worker, "GET", "/model", headers=headers)[0] == 403
            assert post(worker, {}, "?explain", headers)[0] == 403
        remote = WorkerFollower(worker.url, None, "latest")
        assert remote.fetch().model.identity.checkpoint == 2
        assert remote.fetch() is None


def test_a_replica_does_not_start_unguarded_beyond_loopback(state):
    result = logitd("serve", "--state-dir", state, "--host", "0.0.0.0")
    assert (result.returncode, "--allow-anonymous" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (302, {"Location": "/elsewhere"}, "a redirect is not followed"),
        (200, {}, "is it a logitd worker"),
        (200, {"Logitd-Checkpoint": "1"}, "is damaged"),
        (200, {"Logitd-Checkpoint": "1", "Content-Length": "99"}, "broke off"),
    ],
)
def test_only_a_sound_checkpoint_from_the_given_address_is_taken(status, headers, cause):
    asked = []

    class Impostor(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"no checkpoint")

    with http.server.HTTPServer(("127.0.0.1", 0), Impostor) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            with pytest.raises(Refusal, match=cause):
                WorkerFollower(
                    f"http://127.0.0.1:{server.server_port}", SecretStr("sesame"), "latest"
                ).fetch()
        finally:
            server.shutdown()
    assert asked == ["/model"]
