"""Asking an HTTP service beside the cluster, such as a Schema Registry, for JSON."""

import base64
import http.client
import json
import ssl
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from logitd.faults import Unavailable, denied


def ask(service: str, url: str, credentials: str, form: bytes | None = None) -> tuple[int, dict[str, Any]]:
    """The status and the object of an answer that trying again would not change."""
    request = urllib.request.Request(url, form)
    if credentials:
        request.add_unredirected_header(
            "Authorization", "Basic " + base64.b64encode(credentials.encode()).decode()
        )
    try:
        status, body = _exchange(request)
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            advice = "name its authority in SSL_CERT_FILE"
            raise denied(f"{service} is not trusted ({cause.verify_message}); {advice}") from None
        raise Unavailable(f"{service} cannot be reached: {cause}") from None
    if status >= 500 or status in (408, 429):
        raise Unavailable(f"{service} answers with status {status}")
    try:
        return status, dict(json.loads(body))
    except (ValueError, TypeError):
        return status, {}


def trusting(ca_file: Path | None = None) -> ssl.SSLContext:
    """A TLS context that trusts this file's certificates, or else the system's, alike on every Python.

    As in Java, an intermediate may be trusted alone, and an authority need not have a key usage.
    """
    context = ssl.create_default_context(cafile=ca_file)
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _exchange(request: urllib.request.Request) -> tuple[int, bytes]:
    try:
        response = urllib.request.urlopen(request, timeout=10, context=trusting())
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read(2**24)
