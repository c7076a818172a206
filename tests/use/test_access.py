import pytest

from logitd.http.access import Access, Declined
from logitd.settings.model import load

LOCAL, EVERYWHERE, ANYONE = {}, {"host": "0.0.0.0"}, {"host": "0.0.0.0", "allow_anonymous": True}
GUARDED = {"host": "0.0.0.0", "token": "sesame\n"}


@pytest.mark.parametrize(
    ("flags", "headers", "status"),
    [
        (LOCAL, {"host": "127.0.0.1:9464"}, 200),
        (LOCAL, {"host": "LOCALHOST"}, 200),
        ({"host": "::1"}, {"host": "[::1]:9464"}, 200),
        (LOCAL, {"host": "localhost:9464", "origin": "http://localhost:9464"}, 200),
        (LOCAL, {"host": "localhost:9464", "origin": "http://localhost:3000"}, 403),
        (LOCAL, {"host": "localhost:9464", "origin": "null"}, 403),
        (LOCAL, {"host": "rebound.example:9464"}, 403),
        (LOCAL, {"host": "127.0.0.1.example"}, 403),
        (LOCAL, {"host": "["}, 403),
        (EVERYWHERE, {"host": "localhost"}, 403),
        ({"host": ""}, {"host": "localhost"}, 403),
        (ANYONE, {"host": "worker:9464"}, 200),
        (ANYONE, {"host": "rebound.example", "origin": "http://rebound.example"}, 403),
        (GUARDED, {"host": "worker", "authorization": "Bearer sesame"}, 200),
        (GUARDED, {"authorization": "bearer  sesame"}, 200),
        (GUARDED, {"authorization": "Bearer sesam"}, 401),
        (GUARDED, {"authorization": "Bearer sésame"}, 401),
        (GUARDED, {"authorization": "Basic sesame"}, 401),
        (GUARDED | ANYONE, {}, 401),
        ({"token": "sesame"}, {"host": "localhost"}, 401),
    ],
)
def test_who_is_answered(flags, headers, status):
    answered = 200
    try:
        Access(load(flags)).check({name.encode(): value.encode() for name, value in headers.items()})
    except Declined as declined:
        answered = declined.status
    assert answered == status
