"""`serve --follow`: downloading a worker's models."""

import http.client
import json
import math
from contextlib import closing, suppress
from urllib.parse import urlsplit

from pydantic import SecretStr

from logitd.checkpoint import format
from logitd.checkpoint.models import Loaded, arrays_needed, take_model, which_of
from logitd.faults import Refusal
from logitd.http.client import trusting
from logitd.http.model_routes import NUMBER_HEADER, WHICH_HEADER
from logitd.settings.use import NEWEST

TIMEOUT_SECONDS = 15


class WorkerFollower:
    """http.client follows no redirect and uses no proxy, so the token goes to this address alone."""

    poll_seconds = 0.5

    def __init__(self, address: str, token: SecretStr | None, name: str) -> None:
        self._address = address
        self._parts = urlsplit(address)
        self._name = name
        self._path = self._parts.path.rstrip("/") + "/model"
        self._headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}

    def fetch(self) -> Loaded | None:
        """The model that --model names; None if the worker has no new checkpoint."""
        return self._get("" if self._name in NEWEST else f"?checkpoint={self._name}")

    def fetch_undoubted(self, seconds: float) -> Loaded:
        self.forget()
        loaded = self._get(f"?undoubted={math.ceil(seconds)}")
        assert loaded, "only a request with If-None-Match is told that nothing is new"
        return loaded

    def forget(self) -> None:
        self._headers.pop("If-None-Match", None)

    def _get(self, query: str) -> Loaded | None:
        try:
            with closing(self._connect()) as connection:
                connection.request("GET", self._path + query, headers=self._headers)
                response = connection.getresponse()
                return None if response.status == 304 else self._take(response)
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise Refusal(f"{self._address} cannot be reached: {cause}") from None

    def _connect(self) -> http.client.HTTPConnection:
        if self._parts.scheme == "https":
            return http.client.HTTPSConnection(
                self._parts.netloc, timeout=TIMEOUT_SECONDS, context=trusting()
            )
        return http.client.HTTPConnection(self._parts.netloc, timeout=TIMEOUT_SECONDS)

    def _take(self, response: http.client.HTTPResponse) -> Loaded:
        number = response.getheader(NUMBER_HEADER, "")
        if response.status != 200 or not number.isdecimal():
            raise Refusal(f"{self._address} gives no model (status {response.status}): {_cause(response)}")
        which = which_of(self._name if self._name in NEWEST else response.getheader(WHICH_HEADER, ""))
        try:
            checkpoint = format.read(response, arrays_needed(which))
        except format.Damaged as damage:
            if response.length:
                raise ConnectionError(0, "the download broke off") from None
            raise Refusal(f"checkpoint {number} of {self._address} is damaged: {damage}") from None
        finally:
            if response.isclosed() and not response.length:  # whole, it would be no better the next time
                self._headers["If-None-Match"] = response.getheader("ETag", "")
        return Loaded(take_model(checkpoint, int(number), which), checkpoint.header, {})


def _cause(response: http.client.HTTPResponse) -> str:
    if response.status == 401:
        return "set LOGITD_TOKEN to the worker's token"
    if 300 <= response.status < 400:
        return "a redirect is not followed; give the worker's own address"
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(response.read(1000))["error"])
    return "is it a logitd worker?"
