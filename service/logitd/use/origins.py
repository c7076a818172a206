"""Where a replica gets its models. Each `fetch` gives a model if there is a new one, or raises a Refusal."""

import http.client
import io
import json
import shutil
from contextlib import closing, suppress
from urllib.parse import urlsplit

from pydantic import SecretStr

from logitd.checkpoint import format
from logitd.checkpoint.retention import Stored
from logitd.checkpoint.store import Store
from logitd.faults import Refusal
from logitd.use.chosen import Chosen, candidate, choose
from logitd.use.http.routes import NUMBER_HEADER

TIMEOUT_SECONDS = 15


class Folder:
    def __init__(self, store: Store, which: str) -> None:
        self._store, self._which = store, which
        self._seen: Stored | None = None

    def fetch(self) -> Chosen | None:
        newest = candidate(self._store, self._which)
        if newest == self._seen:
            return None
        self._seen = newest  # if it is unusable, it would be no better the next time
        return choose(self._store, self._which)


class Remote:
    """http.client follows no redirect and uses no proxy, so the token goes to this address alone."""

    def __init__(self, address: str, token: SecretStr | None, which: str) -> None:
        self._address, self._parts, self._which = address, urlsplit(address), which
        self._path = self._parts.path.rstrip("/") + "/model" + f"?checkpoint={which}" * which.isdecimal()
        self._headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}

    def fetch(self) -> Chosen | None:
        kind = http.client.HTTPSConnection if self._parts.scheme == "https" else http.client.HTTPConnection
        try:
            with closing(kind(self._parts.netloc, timeout=TIMEOUT_SECONDS)) as connection:
                connection.request("GET", self._path, headers=self._headers)
                response = connection.getresponse()
                return None if response.status == 304 else self._take(response)
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise Refusal(f"{self._address} cannot be reached: {cause}") from None

    def _take(self, response: http.client.HTTPResponse) -> Chosen:
        number = response.getheader(NUMBER_HEADER, "")
        if response.status != 200 or not number.isdecimal():
            raise Refusal(f"{self._address} gives no model (status {response.status}): {_cause(response)}")
        with io.BytesIO() as file:  # a replica may have no disk to write to
            shutil.copyfileobj(response, file, 2**20)
            if response.length:
                raise ConnectionError(0, "the download broke off")
            # Whole but unusable, it would be no better the next time.
            self._headers["If-None-Match"] = response.getheader("ETag", "")
            try:
                checkpoint = format.read(file)
            except format.Damaged as damage:
                raise Refusal(f"checkpoint {number} of {self._address} is damaged: {damage}") from None
        return Chosen(int(number), checkpoint, self._which)


def _cause(response: http.client.HTTPResponse) -> str:
    if response.status == 401:
        return "set LOGITD_TOKEN to the worker's token"
    if 300 <= response.status < 400:
        return "a redirect is not followed; give the worker's own address"
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(response.read(1000))["error"])
    return "is it a logitd worker?"
