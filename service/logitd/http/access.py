"""Who may have predictions and the model, which show feature names."""

import hmac
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.responses import JSONResponse

from logitd.settings.http import HttpSettings

CLOSED = (
    "predictions and the model are off, since --host reaches beyond loopback: "
    "set LOGITD_TOKEN, or --allow-anonymous"
)


class Declined(Exception):
    """A request that gets an error for an answer."""

    def __init__(self, status: int, reason: str, message: str, **details: int) -> None:
        super().__init__(message)
        self.status = status
        self._body = {"error": message, "reason": reason, **details}

    def response(self) -> JSONResponse:
        headers = {
            401: {"WWW-Authenticate": "Bearer"},
            408: {"Connection": "close"},
            503: {"Retry-After": "1"},
        }
        return JSONResponse(self._body, self.status, headers.get(self.status))


class Access:
    """The rule that the settings make. `is_closed` means that nobody is answered."""

    def __init__(self, settings: HttpSettings) -> None:
        self._token = settings.token.get_secret_value().encode() if settings.token else None
        self._anyone = settings.allow_anonymous
        self.is_closed = not (self._token or self._anyone or _is_loopback(settings.host))

    def check(self, headers: Mapping[bytes, bytes]) -> None:
        """Raises Declined unless a request with these headers may be answered."""
        if self._token:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if not hmac.compare_digest(token.strip(), self._token) or scheme.lower() != b"bearer":
                raise Declined(401, "token", "send this server's token as `Authorization: Bearer TOKEN`")
            return
        if self.is_closed:
            raise Declined(403, "off", CLOSED)
        # Any site can make a browser call a loopback port, and can point its own name at 127.0.0.1.
        host = headers.get(b"host", b"localhost")
        origin = headers.get(b"origin")
        is_local = _names_loopback(host)
        if not (is_local or self._anyone):
            raise Declined(403, "host", "without a token, the Host header must name a loopback address")
        if origin is not None and not (is_local and origin == b"http://" + host):
            raise Declined(403, "origin", "without a token, other sites' pages are not answered")


@lru_cache(64)
def _names_loopback(host: bytes) -> bool:
    with suppress(ValueError):
        return _is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    return False


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
