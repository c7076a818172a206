"""One blocking connection to one broker, with one request in flight and a deadline on every wait.

kafka-python's own transport reads 4 KB at a time and copies each reply several times, with the GIL held.
"""

import contextlib
import math
import socket
import ssl
import struct
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from kafka.protocol.metadata import ApiVersionsRequest
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from logitd.faults import Unavailable, denied
from logitd.settings.kafka import SecuritySettings
from logitd.sources.kafka.wire import replies, security
from logitd.sources.kafka.wire.logins import logins_of

# In seconds. The first two are the Java client's defaults. Event Hubs may take 20 s to answer, and after 240 s it
# drops an idle connection without a word.
REQUEST_TIMEOUT = 30.0
CONNECT_TIMEOUT = 10.0
LONGEST_IDLE = 180.0
_TLS_ALERT = b"\x15\x03"
_CHECK_PROTOCOL = "check the port and --security-protocol"


class BrokerAddress(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Connection:
    """Connects and logs in when needed. Raises `Unavailable`, or `Halt` if either side refuses the other."""

    def __init__(self, address: BrokerAddress, settings: SecuritySettings) -> None:
        self.address = address
        self._settings = settings
        self._socket: socket.socket | None = None
        self._max_versions: dict[int, int] = {}
        self._renew_at = math.inf
        self._used_at = 0.0
        self._timeout = CONNECT_TIMEOUT
        self._correlation = 0
        self._has_answered = False

    def ask(self, request: Any, max_version: int, timeout: float | None = None) -> Any:
        """The response to a request, in the newest version up to `max_version` that the broker knows."""
        with self._translate_errors():
            now = time.monotonic()
            if self._socket is None or now > min(self._renew_at, self._used_at + LONGEST_IDLE):
                self._open(min(timeout or REQUEST_TIMEOUT, CONNECT_TIMEOUT))
            self._set_timeout(timeout or REQUEST_TIMEOUT)
            reply = self._exchange(request, max_version)
        self._used_at = time.monotonic()
        return reply

    def interrupt(self) -> None:
        """End the wait of the thread that uses this connection."""
        if opened := self._socket:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(opened, socket.SHUT_RDWR)  # beneath TLS, whose state is that thread's

    def close(self) -> None:
        opened = self._socket
        self._socket = None
        if opened:
            opened.close()

    def _exchange(self, request: Any, max_version: int) -> Any:
        assert self._socket
        self._correlation = (self._correlation + 1) % 2**31
        request.API_VERSION = min(max_version, self._max_versions.get(request.API_KEY, 0))
        request.with_header(self._correlation, "logitd")
        self._socket.sendall(request.encode(header=True, framed=True))
        head = self._read(len(_TLS_ALERT)).tobytes()
        if head == _TLS_ALERT:
            raise denied(f"broker {self.address} expects TLS; set --security-protocol to SSL or SASL_SSL")
        size, correlation = struct.unpack(">Ii", head + self._read(6))
        if correlation != self._correlation or size < 4:
            raise ConnectionError(f"it does not answer as a Kafka broker; {_CHECK_PROTOCOL}")
        reply = replies.decode(request, self._read(size - 4))
        self._has_answered = not isinstance(request, ApiVersionsRequest)
        return reply

    def _set_timeout(self, seconds: float) -> None:
        assert self._socket
        self._timeout = seconds
        self._socket.settimeout(seconds)

    def _read(self, size: int) -> memoryview:
        assert self._socket
        whole = np.empty(size, np.uint8).data
        filled = 0
        read_into = self._socket.recv_into
        while filled < size:
            if not (count := read_into(whole[filled:])):
                raise ConnectionResetError
            filled += count
        return whole

    def _open(self, timeout: float) -> None:
        self.close()
        logins_of(self._settings).check_due()
        self._timeout = timeout
        self._renew_at = math.inf
        self._has_answered = False
        self._socket = socket.create_connection(self.address, timeout)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if context := security.tls_context(self._settings):
            self._socket = context.wrap_socket(self._socket, server_hostname=self.address.host)
        self._max_versions = {
            api.api_key: api.max_version for api in self._exchange(ApiVersionsRequest(), 0).api_keys
        }
        if self._settings.sasl_mechanism:
            self._log_in(self._settings.sasl_mechanism)

    def _log_in(self, name: str) -> None:
        offer = self._exchange(SaslHandshakeRequest(mechanism=name), 1)
        if offer.error_code:
            offered = ", ".join(offer.mechanisms) or "no SASL on this port"
            raise denied(f"broker {self.address} does not take --sasl-mechanism {name}; it offers {offered}")
        mechanism = security.mechanism(self._settings, self.address.host)
        # The broker's own words are left out: for OAUTHBEARER they may quote the token.
        advice = "the AWS credentials" if name == "AWS_MSK_IAM" else "--sasl-username and the password"
        failure = denied(f"the {name} login at broker {self.address} failed; check {advice}")
        logins = logins_of(self._settings)
        while not mechanism.is_done():
            reply = self._exchange(
                SaslAuthenticateRequest(auth_bytes=security.next_step(mechanism, logins)), 1
            )
            if reply.error_code:
                raise logins.refused(failure)
            try:
                mechanism.receive(reply.auth_bytes)
            except (ValueError, KeyError):
                raise failure from None
        logins.succeeded()
        if reply.session_lifetime_ms:
            self._renew_at = time.monotonic() + 0.8 * reply.session_lifetime_ms / 1000

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.close()
            if isinstance(error, OSError) and not isinstance(error, Unavailable):
                raise self._translate(error) from None
            raise

    def _translate(self, error: OSError) -> Exception:
        broker = f"broker {self.address}"
        if isinstance(error, ssl.SSLCertVerificationError):
            return denied(
                f"{broker} is not trusted ({error.verify_message}); check --ssl-ca-file and its name"
            )
        if isinstance(error, ssl.SSLError) and "ALERT" in (error.reason or "") and not self._has_answered:
            return denied(f"{broker} refused our TLS connection ({error.reason}); check --ssl-cert-file")
        if isinstance(error, TimeoutError):
            return Unavailable(f"{broker} has not answered for {self._timeout:.0f} s")
        if isinstance(error, ConnectionResetError | BrokenPipeError | ssl.SSLError):
            hint = "" if self._has_answered else f" (if this goes on, {_CHECK_PROTOCOL})"
            return Unavailable(f"{broker} closed the connection{hint}")
        return Unavailable(f"{broker} cannot be reached: {error.strerror or error}")
