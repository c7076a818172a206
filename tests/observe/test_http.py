import http.client
import json
import socket
import threading
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import pytest
from starlette.routing import Route

from logitd.faults import Refusal
from logitd.http.monitoring import worker_routes
from logitd.http.server import HttpServer
from logitd.observe.history import History
from logitd.observe.snapshot import Activity, Snapshot
from tests.observe.snapshots import BUSY, NEWBORN, snapshot
from tests.support.programs import eventually


def serving(shown):
    return HttpServer("127.0.0.1", 0, worker_routes(lambda: shown, History().save))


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
        (snapshot({"rejected": {"malformed": 1, "bad_label": 900}}), 200, 200, "most as bad_label"),
        (snapshot({"ready": False, "halt_reason": "gap", "halt_advice": "do this"}), 200, 200, "do this"),
        (snapshot({"stuck": True}), 503, 200, "Stuck"),
    ],
)
def test_each_state_has_its_probes_and_status_line(shown, health, readiness, status):
    with serving(shown) as server:
        assert get(server.url + "/healthz")[0] == health
        assert get(server.url + "/readyz")[0] == readiness
        assert "logitd_examples_total" in get(server.url + "/metrics")[1]
        assert status in json.loads(get(server.url + "/page/data.json")[1])["status"]


def test_a_taken_port_is_refused_by_name():
    with serving(snapshot()) as server, pytest.raises(Refusal, match=r"in use.*--port"):
        HttpServer("127.0.0.1", urlsplit(server.url).port, [])


def test_a_snapshot_that_waits_holds_up_neither_other_requests_nor_the_stop():
    entered, release = threading.Event(), threading.Event()

    def blocked():
        entered.set()
        release.wait()
        return snapshot()

    with HttpServer("127.0.0.1", 0, worker_routes(blocked, History().save)) as server:
        waiting = http.client.HTTPConnection(urlsplit(server.url).netloc)
        waiting.request("GET", "/metrics")
        assert entered.wait(30)
        assert get(server.url + "/")[0] == 200
    release.set()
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
