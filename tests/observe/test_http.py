import http.client
import json
import socket
import threading
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest
from starlette.routing import Route

from logitd.evaluate.label_rate import Shift
from logitd.faults import Refusal
from logitd.http.access import Access
from logitd.http.answers import Served
from logitd.http.model_routes import predict_routes
from logitd.http.monitoring import worker_routes
from logitd.http.predict import Predict
from logitd.http.server import HttpServer
from logitd.observe.snapshot import Activity, Snapshot
from logitd.run.worker import Worker
from logitd.settings.model import Settings
from logitd.sources.demo import DemoSource
from tests.observe.snapshots import BUSY, NEWBORN, recently, scores, serving, snapshot
from tests.support.programs import eventually


def get(url):
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


@pytest.mark.parametrize(
    ("shown", "health", "readiness", "status"),
    [
        (Snapshot(Activity("kafka", 0.0), None), 200, 503, "Loading"),
        (Snapshot(BUSY, NEWBORN), 200, 200, "first example"),
        (snapshot(), 200, 200, "below that of always predicting"),
        (snapshot({"ready": False}), 200, 503, "Waiting for the source"),
        (snapshot({"recent": recently(bad_label=900, example=100)}), 200, 200, "most as bad_label"),
        (snapshot({"ready": False, "halt_reason": "gap", "halt_advice": "do this"}), 200, 200, "do this"),
        (
            snapshot({"rejected": {"bad_label": 9000}, "recent": recently(example=900)}),
            200,
            200,
            "below that of",
        ),
        (snapshot({"checkpoint_error": "No space left on device"}), 200, 200, "Checkpoints fail"),
        (snapshot(frozen=scores(bias=3)), 200, 200, "above that of always predicting"),
        (snapshot(label_shift=Shift(-1, 0.2, 0.01)), 200, 200, "collapsed from 20.000%"),
        (snapshot({"stuck": True}), 503, 200, "Stuck"),
    ],
)
def test_each_state_has_its_probes_and_status_line(shown, health, readiness, status):
    with serving(lambda: shown) as server:
        assert get(server.url + "/healthz")[0] == health
        assert get(server.url + "/readyz")[0] == readiness
        assert "logitd_examples_total" in get(server.url + "/metrics")[1]
        assert status in json.loads(get(server.url + "/page/data.json")[1])["status"]


def test_a_taken_port_is_refused_by_name():
    with serving(snapshot) as server, pytest.raises(Refusal, match=r"in use.*--port"):
        HttpServer("127.0.0.1", urlsplit(server.url).port, [])


def test_a_snapshot_that_waits_holds_up_neither_other_requests_nor_the_stop():
    entered, release = threading.Event(), threading.Event()

    def blocked():
        entered.set()
        release.wait()
        return snapshot()

    with serving(blocked) as server:
        waiting = http.client.HTTPConnection(urlsplit(server.url).netloc)
        waiting.request("GET", "/metrics")
        assert entered.wait(30)
        assert get(server.url + "/")[0] == 200
    release.set()
    assert waiting.getresponse().status == 200
    waiting.close()


def test_a_prediction_that_waits_for_learning_holds_up_no_probe():
    worker = Worker(Settings(), DemoSource(Settings(examples=100, rate=0)), None, threading.Event())
    worker.load()
    worker.run(lambda: None, None)
    served = Served.by(worker.settings, worker.held_model)
    predict = Predict(Access(worker.settings), lambda: served)
    routes = [*predict_routes(predict), *worker_routes(worker, predict.requests)]
    with HttpServer("127.0.0.1", 0, routes) as server:
        waiting = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60)
        with worker._lock:
            waiting.request("POST", "/predict", b'{"country": "de"}')
            assert [get(server.url + path)[0] for path in ("/healthz", "/readyz") * 3] == [200] * 6
        assert waiting.getresponse().status == 200
        waiting.close()


@pytest.mark.parametrize("used", [False, True])
def test_the_port_is_given_back(used):
    with HttpServer("127.0.0.1", 0, [Route("/other", print)]) as server:
        assert not used or get(server.url)[0] == 404

    def closed():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", urlsplit(server.url).port))

    assert eventually(closed)
