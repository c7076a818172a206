"""TLS and SASL for connections to brokers."""

import importlib.util
import ssl
from collections.abc import Callable
from typing import Any
from urllib.parse import quote_plus, urlencode

from kafka.errors import KafkaConfigurationError
from kafka.net.sasl import get_sasl_mechanism
from kafka.net.sasl.msk import SaslMechanismAwsMskIam
from kafka.net.sasl.oauth import AbstractTokenProvider

from logitd.faults import Refusal, Unavailable, denied
from logitd.http.client import ask, trusting
from logitd.settings.kafka import SecuritySettings
from logitd.sources.kafka.wire.logins import Logins


def check_files(settings: SecuritySettings) -> None:
    """Load the certificates and the password, to refuse at the start what would fail at every connection."""
    tls_context(settings)
    settings.secret("sasl_password")
    if settings.sasl_mechanism == "AWS_MSK_IAM" and not importlib.util.find_spec("botocore"):
        raise Refusal('--sasl-mechanism AWS_MSK_IAM needs botocore: pip install ".[aws]"')


def tls_context(settings: SecuritySettings) -> ssl.SSLContext | None:
    """The TLS context, if any. Made anew for each connection, so that renewed certificates are picked up."""
    if "SSL" not in settings.security_protocol:
        return None
    context: ssl.SSLContext = _load("--ssl-ca-file", lambda: trusting(settings.ssl_ca_file))
    if revoked := settings.ssl_crl_file:
        _load("--ssl-crl-file", lambda: context.load_verify_locations(revoked))
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
    if certificate := settings.ssl_cert_file:
        _load(
            "--ssl-cert-file, with its key and that key's password,",
            lambda: context.load_cert_chain(
                certificate, settings.ssl_key_file, settings.secret("ssl_key_password")
            ),
        )
    return context


def _load(what: str, load: Callable[[], Any]) -> Any:
    try:
        return load()
    except OSError as error:
        raise Refusal(f"{what} cannot be loaded as PEM: {error.strerror}") from None


def mechanism(settings: SecuritySettings, host: str) -> Any:
    """kafka-python's side of one SASL exchange."""
    return get_sasl_mechanism(settings.sasl_mechanism)(
        host=host,
        security_protocol=settings.security_protocol.replace("SASL_PLAINTEXT", ""),  # or each login warns
        **login_config(settings),
    )


def login_config(settings: SecuritySettings) -> dict[str, Any]:
    """The credentials, by kafka-python's names for them."""
    user = settings.sasl_username or ""
    if (settings.sasl_mechanism or "").startswith("SCRAM"):
        user = user.replace("=", "=3D").replace(",", "=2C")  # RFC 5802; the library leaves this out
    return {
        "sasl_mechanism": settings.sasl_mechanism,
        "sasl_plain_username": user,
        "sasl_plain_password": settings.secret("sasl_password"),
        "sasl_oauth_token_provider": _TokenProvider(settings),
    }


def next_step(exchange: Any, logins: Logins) -> bytes:
    """The client's next message in a SASL exchange."""
    if not isinstance(exchange, SaslMechanismAwsMskIam):
        return bytes(exchange.auth_bytes())
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        return bytes(exchange.auth_bytes())
    except (KafkaConfigurationError, AttributeError):  # the second is how it says that it has no credentials
        missing = denied("AWS_MSK_IAM needs AWS credentials, and a region in AWS_DEFAULT_REGION")
        raise logins.refused(missing) from None  # an instance's metadata service fails in this way too
    except (BotoCoreError, ClientError) as error:  # its own words may quote what the source answered
        raise Unavailable(f"the source of AWS credentials failed ({type(error).__name__})") from None


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, settings: SecuritySettings) -> None:
        self._settings = settings

    def extensions(self) -> dict[str, str]:
        return dict(extension.split("=", 1) for extension in self._settings.sasl_extensions)

    def token(self) -> str:
        settings = self._settings
        secret = settings.secret("sasl_password")
        if not settings.sasl_token_url:
            return secret
        scope = {"scope": settings.sasl_token_scope} if settings.sasl_token_scope else {}
        form = urlencode({"grant_type": "client_credentials", **scope}).encode()
        client = f"{quote_plus(settings.sasl_username or '')}:{quote_plus(secret)}"
        status, answer = ask("the token service", settings.sasl_token_url, client, form)
        if "access_token" not in answer:
            raise denied(
                f"the token service gave no token (status {status}); "
                "check --sasl-token-url, --sasl-token-scope, --sasl-username and the password"
            )
        return str(answer["access_token"])
