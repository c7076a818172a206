"""Settings of the Kafka source."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from logitd.faults import Refusal
from logitd.settings.group import Group, Names
from logitd.settings.state import STRETCH
from logitd.settings.times import parse_time

_ADDRESS = re.compile(r"(?:\[([\w:.%]+)\]|((?:[\w-]{1,63}\.)*[\w-]{1,63}\.?))(?::(\d{1,5}))?")


def host_and_port(address: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address)
    if not match or not 0 < (port := int(match[3] or 9092)) < 2**16:
        raise ValueError("takes addresses of the form HOST:PORT, with commas between")
    return match[1] or match[2], port


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


def _check_topic(name: str | None) -> str | None:
    if name is not None and (name in (".", "..") or not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII)):
        raise ValueError("takes one topic name, of up to 249 letters, digits, dots, dashes and underscores")
    return name


TopicName = Annotated[str | None, AfterValidator(_check_topic)]


class KafkaSettings(Group):
    title = "Kafka"

    bootstrap_servers: Names = Field((), description="Brokers to start from, as HOST:PORT.")
    topic: TopicName = Field(None, description="The topic of examples.")
    stop_at_end: bool = Field(False, description="Exit once caught up with the topic.")
    start_from: str = Field(
        "beginning",
        description="Where a model or a group of scorers starts, if it is new to the topic: beginning, end, "
        "or an ISO time (UTC unless it says otherwise).",
    )
    dead_letter_topic: TopicName = Field(None, description="A topic that gets each rejected message whole.")
    group: str | None = Field(
        None,
        description="The consumer group that holds our offsets. Unset: logitd-TOPIC, or for score, "
        "logitd-score-TOPIC-OUTPUT_TOPIC.",
    )
    schema_registry_url: str | None = Field(None, description="The Schema Registry, for Avro and Protobuf.")
    descriptor_set: Path | None = Field(
        None, description="For Protobuf with no Schema Registry: the file of `protoc --descriptor_set_out`."
    )
    message_type: str | None = Field(
        None, description="The type in that file that --topic holds. Unset: the only one that no other holds."
    )
    label_message_type: str | None = Field(
        None, description="The type in that file that --label-topic holds."
    )
    move_from: str | None = Field(
        None, description="Move the model to --topic from the topic with this id, as a halt printed it."
    )
    accept_loss: Names = Field(
        (), description="Give up the lost range PARTITION:FIRST-LAST, exactly as a halt printed it."
    )

    @field_validator("bootstrap_servers")
    @classmethod
    def _check_addresses(cls, addresses: tuple[str, ...]) -> tuple[str, ...]:
        for address in addresses:
            host_and_port(address)
        return addresses

    @field_validator("start_from", mode="before")
    @classmethod
    def _check_start(cls, start: Any) -> str:
        if str(start).lower() in ("beginning", "end"):
            return str(start).lower()
        try:
            return parse_time(str(start)).isoformat()
        except ValueError:
            raise ValueError("takes beginning, end, or a time such as 2026-05-01T12:00:00Z") from None

    @field_validator("accept_loss")
    @classmethod
    def _check_losses(cls, ranges: tuple[str, ...]) -> tuple[str, ...]:
        if not all(STRETCH.fullmatch(lost) for lost in ranges):
            raise ValueError("takes ranges of the form PARTITION:FIRST-LAST, as a halt printed them")
        return ranges

    @field_validator("schema_registry_url")
    @classmethod
    def _check_registry(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^\s@?#/]+(/[^\s@?#]*)?", url):
            raise ValueError("takes an http(s) address; credentials go in --schema-registry-auth")
        return url and url.rstrip("/")

    @model_validator(mode="after")
    def _check_dead_letters(self) -> Self:
        if self.topic and self.dead_letter_topic == self.topic:
            raise ValueError(
                "--dead-letter-topic must differ from --topic, or rejections would go round for ever"
            )
        return self


Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]
Secret = Literal["sasl_password", "ssl_key_password", "schema_registry_auth"]


class SecuritySettings(Group):
    title = "Secured clusters"

    security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], BeforeValidator(_upper)
    ] = Field("PLAINTEXT", description="How to talk to the brokers.")
    ssl_ca_file: Path | None = Field(None, description="The authorities to trust (PEM). Unset: the system's.")
    ssl_crl_file: Path | None = Field(None, description="Their list of revoked certificates (PEM).")
    ssl_cert_file: Path | None = Field(None, description="Our certificate, for mutual TLS (PEM).")
    ssl_key_file: Path | None = Field(None, description="Its key, unless that is in the same file.")
    ssl_key_password: SecretStr | None = Field(None, description="The password of that key.")
    ssl_key_password_file: Path | None = Field(None, description="A file that holds it.")
    sasl_mechanism: Annotated[Mechanism | None, BeforeValidator(_upper)] = Field(
        None, description="How to log in."
    )
    sasl_username: str | None = Field(None, description="The user name, or the OAuth client id.")
    sasl_password: SecretStr | None = Field(
        None, description="The password; for OAUTHBEARER the token, or with a token URL the client secret."
    )
    sasl_password_file: Path | None = Field(None, description="A file that holds it, read at each login.")
    sasl_token_url: str | None = Field(
        None,
        pattern=r"^https?://[^\s@]+$",
        description="Where OAUTHBEARER gets tokens by client credentials.",
    )
    sasl_token_scope: str | None = Field(None, description="The scope to ask for there.")
    sasl_extensions: Names = Field(
        (), description="KEY=VALUE pairs to send with an OAUTHBEARER token, as Confluent Cloud needs."
    )
    schema_registry_auth: SecretStr | None = Field(None, description="USER:PASSWORD for the Schema Registry.")
    schema_registry_auth_file: Path | None = Field(None, description="A file that holds it.")

    @field_validator("sasl_extensions")
    @classmethod
    def _check_extensions(cls, pairs: tuple[str, ...]) -> tuple[str, ...]:
        """RFC 7628 allows no more, and keeps the key `auth` for the token."""
        if not all(re.fullmatch(r"(?!auth=)[A-Za-z]+=[ -~]+", pair) for pair in pairs):
            raise ValueError("takes pairs of the form KEY=VALUE, where a key is letters only")
        return pairs

    @model_validator(mode="after")
    def _check_protocol(self) -> Self:
        """Refuse a setting that the protocol would ignore: the user expects more safety than there is."""
        for name in SecuritySettings.model_fields:
            layer = name.split("_")[0].upper()
            if layer in ("SSL", "SASL") and getattr(self, name) and layer not in self.security_protocol:
                raise ValueError(f"--{name.replace('_', '-')} needs a --security-protocol with {layer} in it")
        if self.ssl_key_file and not self.ssl_cert_file:
            raise ValueError("--ssl-key-file needs --ssl-cert-file")
        return self

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.sasl_extensions and self.sasl_mechanism != "OAUTHBEARER":
            raise ValueError("--sasl-extensions needs --sasl-mechanism OAUTHBEARER")
        if self.sasl_mechanism == "AWS_MSK_IAM" and self.security_protocol != "SASL_SSL":
            raise ValueError("--sasl-mechanism AWS_MSK_IAM needs --security-protocol SASL_SSL")
        if "SASL" not in self.security_protocol or self.sasl_mechanism == "AWS_MSK_IAM":
            return self
        if not self.sasl_mechanism:
            raise ValueError(f"--security-protocol {self.security_protocol} needs --sasl-mechanism")
        if not self.sasl_username and (self.sasl_mechanism != "OAUTHBEARER" or self.sasl_token_url):
            raise ValueError(f"--sasl-mechanism {self.sasl_mechanism} needs --sasl-username")
        if bool(self.sasl_password) == bool(self.sasl_password_file):
            raise ValueError("SASL needs either LOGITD_SASL_PASSWORD or --sasl-password-file")
        return self

    def secret(self, name: Secret) -> str:
        """A secret's value, or "" if unset. Its file is read anew each time, since it may be rotated."""
        if path := getattr(self, f"{name}_file"):
            try:
                return str(path.read_text(encoding="utf-8-sig")).rstrip("\r\n")
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", "it is not UTF-8")
                raise Refusal(f"--{name.replace('_', '-')}-file cannot be read: {cause}") from None
        value: SecretStr | None = getattr(self, name)
        return value.get_secret_value() if value else ""
