"""TLS, SASL and access rights, against one real broker with a listener for each."""

import base64
import json
import logging
import os
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs

import pytest
import trustme
from confluent_kafka import admin as rd
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from logitd.faults import Halt, Refusal, Unavailable
from logitd.settings.model import flag, load
from logitd.sources.kafka.source import KafkaSource
from logitd.sources.kafka.wire import logins, security
from logitd.sources.protocol import Rejection
from tests.kafka.clients import Reading, consume, examples, read, send
from tests.kafka.stand_in import StandIn
from tests.support.broker import Broker
from tests.support.cli import Service, logitd
from tests.support.programs import eventually, require

PASSWORD = "correct-horse-staple"
AUTHORITY = trustme.CA()
SERVER = AUTHORITY.issue_cert("127.0.0.1")
MODULES = {
    "plain": f'plain.PlainLoginModule required user_reader="{PASSWORD}"',
    "scram-sha-256": "scram.ScramLoginModule required",
    "scram-sha-512": "scram.ScramLoginModule required",
    "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker"',
}


def pkcs8(certificate, password=None):
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    lock = (
        serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    )
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)


def token(seconds):
    """Unsigned, which the broker's default validator takes."""
    parts = [{"alg": "none"}, {"sub": "reader", "iat": time.time() - 900, "exp": time.time() + seconds}]
    return "".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts
    )


@pytest.fixture(scope="module")
def broker():
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "BRIEF": "SASL_PLAINTEXT"}
    broker = Broker(listeners=listeners, brief=True)
    AUTHORITY.cert_pem.write_to_path(broker.folder / "ca.pem")
    (broker.folder / "server.pem").write_bytes(pkcs8(SERVER) + SERVER.cert_chain_pems[0].bytes())
    broker.properties |= {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": broker.folder / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": broker.folder / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.login.sasl.enabled.mechanisms": ",".join(MODULES).upper(),
        "listener.name.brief.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.brief.plain.connections.max.reauth.ms": 1000,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    } | {
        f"listener.name.{listener}.{name}.sasl.jaas.config": f"org.apache.kafka.common.security.{module};"
        for listener in ("login", "brief")
        for name, module in MODULES.items()
    }
    with broker:
        broker.rd = rd.AdminClient({"bootstrap.servers": broker.address})
        for user, bits in [("reader", 256), ("reader", 512), ("a=b,c", 256)]:
            kind = rd.ScramCredentialInfo(rd.ScramMechanism[f"SCRAM_SHA_{bits}"], 4096)
            change = rd.UserScramCredentialUpsertion(user, kind, PASSWORD.encode())
            broker.rd.alter_user_scram_credentials([change])[user].result(30)
        send(broker, broker.create_topic("open"), examples(3000))
        yield broker


@pytest.fixture(autouse=True)
def no_secret_is_logged(caplog):
    caplog.set_level(logging.DEBUG)
    yield
    assert not [record for record in caplog.get_records("call") if PASSWORD in record.getMessage()]


def tls(broker, listener="TLS", **more):
    address = f"127.0.0.1:{broker.ports[listener]}"
    return {
        "bootstrap_servers": address,
        "security_protocol": "SSL",
        "ssl_ca_file": broker.folder / "ca.pem",
    } | more


def login(broker, mechanism="PLAIN", **more):
    user = {"sasl_mechanism": mechanism, "sasl_username": "reader", "sasl_password": PASSWORD}
    return tls(broker, "LOGIN", security_protocol="SASL_SSL") | user | more


def unencrypted(broker, listener="BRIEF", **more):
    address = f"127.0.0.1:{broker.ports[listener]}"
    return login(
        broker, bootstrap_servers=address, security_protocol="SASL_PLAINTEXT", ssl_ca_file=None, **more
    )


def reads(broker, settings):
    return read(broker, "open", **settings).values == examples(3000)


def denial(broker, settings, topic="open"):
    line = str(read(broker, topic, halts="access_denied", **settings).halt)
    assert "\n" not in line
    assert PASSWORD not in line
    return line


def allow_only(broker, kind, name, *operations):
    for user, operation in [("nobody", "ALL"), *(("reader", operation) for operation in operations)]:
        rule = rd.AclBinding(kind, name, "LITERAL", f"User:{user}", "*", operation, "ALLOW")
        broker.rd.create_acls([rule])[rule].result(30)
    wanted = rd.AclBindingFilter(kind, name, "LITERAL", None, None, "ANY", "ANY")
    eventually(lambda: len(broker.rd.describe_acls(wanted).result(30)) > len(operations))


def test_tls_checks_the_authority_and_the_host_name(broker):
    assert reads(broker, tls(broker))
    assert "is not trusted" in denial(broker, tls(broker, ssl_ca_file=None))
    assert "mismatch" in denial(broker, tls(broker, bootstrap_servers=f"localhost:{broker.ports['TLS']}"))


def test_a_revoked_certificate_is_not_trusted(broker, tmp_path):
    authority = x509.load_pem_x509_certificate(AUTHORITY.cert_pem.bytes())
    server = x509.load_pem_x509_certificate(SERVER.cert_chain_pems[0].bytes())
    since, until = authority.not_valid_before_utc, authority.not_valid_after_utc
    revoked = x509.RevokedCertificateBuilder(server.serial_number, since).build()
    key = serialization.load_pem_private_key(AUTHORITY.private_key_pem.bytes(), None)
    for name, entries in {"empty": [], "revoking": [revoked]}.items():
        signed = x509.CertificateRevocationListBuilder(authority.subject, since, until, [], entries).sign(
            key, hashes.SHA256()
        )
        (tmp_path / name).write_bytes(signed.public_bytes(serialization.Encoding.PEM))
    assert reads(broker, tls(broker, ssl_crl_file=tmp_path / "empty"))
    assert "revoked" in denial(broker, tls(broker, ssl_crl_file=tmp_path / "revoking"))


def test_mutual_tls_with_a_key_under_a_password(broker, tmp_path):
    client = AUTHORITY.issue_cert("reader.example")
    client.cert_chain_pems[0].write_to_path(tmp_path / "cert")
    (tmp_path / "key").write_bytes(pkcs8(client, PASSWORD))
    settings = tls(broker, "MUTUAL", ssl_cert_file=tmp_path / "cert", ssl_key_file=tmp_path / "key")
    assert reads(broker, settings | {"ssl_key_password": PASSWORD})
    with pytest.raises(Refusal, match="that key's password"):
        reads(broker, settings)
    assert "--ssl-cert-file" in denial(broker, tls(broker, "MUTUAL"))


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_a_password_right_and_wrong(broker, mechanism):
    assert reads(broker, login(broker, mechanism))
    assert f"the {mechanism} login" in denial(broker, login(broker, mechanism, sasl_password=PASSWORD + "!"))


def test_a_scram_user_name_that_needs_escaping(broker):
    assert reads(broker, login(broker, "SCRAM-SHA-256", sasl_username="a=b,c"))


def test_a_password_from_a_file_or_the_environment(broker, tmp_path, monkeypatch):
    (tmp_path / "password").write_text(PASSWORD + "\r\n")
    assert reads(broker, login(broker, sasl_password=None, sasl_password_file=tmp_path / "password"))
    monkeypatch.setenv("LOGITD_SASL_PASSWORD", PASSWORD)
    settings = {name: value for name, value in login(broker).items() if name != "sasl_password"}
    assert reads(broker, settings)
    assert PASSWORD not in repr(load(settings)) + load(settings).model_dump_json()


def test_the_command_shows_no_password_and_gives_one_line_for_a_wrong_one(broker, tmp_path):
    flags = [f"{flag(name)}={value}" for name, value in login(broker).items() if name != "sasl_password"]
    command = "run", "--topic", "open", "--state-dir", tmp_path, *flags
    with Service(*command, env=os.environ | {"LOGITD_SASL_PASSWORD": PASSWORD}) as worker:
        worker.wait_for_examples(3000)
        shown = worker.get("/metrics")[1] + worker.get("/")[1]
        worker.stop()
        assert PASSWORD not in shown + worker.log
    (checkpoint, *_) = sorted(tmp_path.glob("checkpoint*"), reverse=True)
    assert PASSWORD.encode() not in checkpoint.read_bytes()

    wrong = logitd(*command, "--stop-at-end", env=os.environ | {"LOGITD_SASL_PASSWORD": PASSWORD + "!"})
    assert wrong.returncode != 0
    assert wrong.stderr.count("login at broker") == 1
    assert PASSWORD not in wrong.stdout + wrong.stderr
    assert "Traceback" not in wrong.stderr


def test_an_oauth_token_fresh_and_expired(broker):
    assert reads(broker, login(broker, "OAUTHBEARER", sasl_password=token(600)))
    expired = token(-600)
    assert expired not in denial(broker, login(broker, "OAUTHBEARER", sasl_password=expired))


def test_oauth_tokens_by_client_credentials(broker):
    def answer(method, path, body):
        right = parse_qs(body.decode()) == {"grant_type": ["client_credentials"], "scope": ["kafka"]}
        return (200, {"access_token": token(600)}) if right and method == "POST" else (400, {})

    with StandIn(answer, f"reader:{PASSWORD}") as service:
        settings = login(broker, "OAUTHBEARER", sasl_token_url=service.url, sasl_token_scope="kafka")
        assert reads(broker, settings)
        assert "status 401" in denial(broker, settings | {"sasl_password": "guess"})


def test_a_login_is_renewed_before_it_expires(broker, topic, caplog):
    with Reading(broker, topic, **unencrypted(broker)) as reading:
        eventually(reading.source.ready)
        time.sleep(2.5)
        send(broker, topic, examples(1))
        reading.wait_for(1)
    assert "closed the connection" not in caplog.text


def test_a_login_that_has_worked_is_tried_again_before_it_halts(broker, topic, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(logins, "PAUSES", (1.0,) * 4)
    (password := tmp_path / "password").write_text(PASSWORD)
    with Reading(
        broker, topic, **unencrypted(broker, sasl_password=None, sasl_password_file=password)
    ) as reading:
        eventually(reading.source.ready)
        password.write_text("wrong")
        eventually(lambda: "refused a login that had worked" in caplog.text)
        password.write_text(PASSWORD)
        send(broker, topic, examples(1))
        reading.wait_for(1)
        password.write_text("wrong")
        reading.wait_for_end()
    assert reading.halt.reason == "access_denied"


def test_oauth_extensions_are_sent_with_the_token(broker, monkeypatch):
    sent, real = [], security.next_step
    monkeypatch.setattr(security, "next_step", lambda *given: sent.append(real(*given)) or sent[-1])
    extensions = "logicalCluster=lkc-1,identityPoolId=pool-2"
    assert reads(broker, login(broker, "OAUTHBEARER", sasl_password=token(600), sasl_extensions=extensions))
    assert sent[0].endswith(b"\x01logicalCluster=lkc-1\x01identityPoolId=pool-2\x01\x01")


def test_aws_credentials_sign_the_login_and_a_source_that_is_away_is_waited_for(monkeypatch, tmp_path):
    keys = {
        "AccessKeyId": "MADEUP",
        "SecretAccessKey": PASSWORD,
        "Token": "t",
        "Expiration": "2999-01-01T00:00:00Z",
    }
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with StandIn(lambda *_: (200, keys)) as source:
        for name, value in {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": source.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_DEFAULT_REGION": "eu-west-1",
            "HOME": str(tmp_path),
        }.items():
            monkeypatch.setenv(name, value)
        settings = load({"security_protocol": "SASL_SSL", "sasl_mechanism": "AWS_MSK_IAM"})
        signed = json.loads(security.next_step(security.mechanism(settings, "broker"), logins.Logins()))
        source.away = True
        with pytest.raises(Unavailable, match="source of AWS credentials"):
            security.next_step(security.mechanism(settings, "broker"), logins.Logins())
    assert (signed["action"], signed["x-amz-credential"][:7]) == ("kafka-cluster:Connect", "MADEUP/")


def test_a_plain_openssl_authority_and_an_intermediate_alone_are_trusted_on_every_python(tmp_path):
    def openssl(words):
        subprocess.run([require("openssl"), *words.split()], cwd=tmp_path, check=True, capture_output=True)

    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    openssl(f"req -x509 {key} -subj /CN=root -keyout root.key -out root.pem")
    openssl(
        f"req -x509 {key} -subj /CN=middle -CA root.pem -CAkey root.key -keyout middle.key -out middle.pem"
    )
    for issuer in ("root", "middle"):
        signed = f"-CA {issuer}.pem -CAkey {issuer}.key -addext subjectAltName=DNS:broker"
        openssl(f"req -x509 {key} -subj /CN=broker {signed} -keyout broker.key -out broker.pem")
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.load_cert_chain(tmp_path / "broker.pem", tmp_path / "broker.key")
        client = security.tls_context(
            load({"security_protocol": "SSL", "ssl_ca_file": tmp_path / f"{issuer}.pem"})
        )
        ours, theirs = socket.socketpair()
        with ThreadPoolExecutor() as pool:
            accepted = pool.submit(server.wrap_socket, theirs, server_side=True)
            with client.wrap_socket(ours, server_hostname="broker") as line, accepted.result():
                assert line.getpeercert()["issuer"] == ((("commonName", issuer),),)


def test_a_protocol_or_mechanism_that_the_port_does_not_speak_is_named(broker, caplog):
    assert "expects TLS" in denial(broker, {"bootstrap_servers": f"127.0.0.1:{broker.ports['TLS']}"})
    assert "it offers PLAIN" in denial(broker, unencrypted(broker, mechanism="SCRAM-SHA-256"))
    assert "no SASL on this port" in denial(broker, unencrypted(broker, "PLAINTEXT"))
    for settings in (tls(broker, "PLAINTEXT"), {"bootstrap_servers": f"127.0.0.1:{broker.ports['BRIEF']}"}):
        caplog.clear()
        with Reading(broker, "open", **settings):
            eventually(lambda: "check the port and --security-protocol" in caplog.text)


@pytest.mark.parametrize(("granted", "lacking"), [([], "describe"), (["DESCRIBE"], "read")])
def test_a_missing_right_is_named(broker, topic, granted, lacking):
    allow_only(broker, "TOPIC", topic, *granted)
    assert f"no right to {lacking} topic {topic}" in denial(broker, login(broker), topic)


def test_a_missing_group_right_is_logged_and_reading_goes_on(broker, topic, caplog):
    allow_only(broker, "GROUP", topic)
    with Reading(broker, topic, group=topic, **login(broker)) as reading:
        eventually(reading.source.ready)
        reading.source.after_checkpoint(reading.position)
        eventually(lambda: f"no right to commit offsets to group {topic}" in caplog.text)
        send(broker, topic, examples(1))
        reading.wait_for(1)


def test_dead_letters_use_the_same_login_and_halt_without_the_right_to_write(broker, topic):
    def set_aside():
        with Reading(broker, "open", dead_letter_topic=topic, **login(broker)) as reading:
            reading.wait_for(1)
            reading.source.set_aside(reading.runs[0], [Rejection(0, "bad_label")])
            reading.source.before_checkpoint()

    set_aside()
    assert len(consume(broker, topic)["0"]) == 1
    allow_only(broker, "TOPIC", topic, "DESCRIBE")
    with pytest.raises(Halt, match=f"no right to write to topic {topic}"):
        set_aside()


def test_a_scorer_joins_its_group_with_the_same_login_and_names_a_missing_right(broker, name, tmp_path):
    def score(settings):
        flags = [word for setting, value in settings.items() for word in (flag(setting), value)]
        return logitd(
            "score",
            *flags,
            "--topic",
            "open",
            "--output-topic",
            name,
            "--state-dir",
            tmp_path,
            "--stop-at-end",
        )

    logitd("train", "-", "--state-dir", tmp_path, input=b"\n".join(examples(100)).decode())
    logins = (
        login(broker, "SCRAM-SHA-256", sasl_username="a=b,c"),
        login(broker, "OAUTHBEARER", sasl_password=token(600)),
    )
    for number, settings in enumerate(logins):
        assert "3,000 predictions were written" in score(settings | {"group": f"{name}-{number}"}).stderr
    allow_only(broker, "GROUP", name)
    refused = score(login(broker, group=name))
    assert (refused.returncode, f"no right to read topic open in group {name}" in refused.stderr) == (1, True)
    assert PASSWORD not in refused.stderr


def test_a_frozen_broker_over_tls_is_waited_out(broker, topic, caplog, monkeypatch):
    monkeypatch.setattr("logitd.sources.kafka.wire.connection.REQUEST_TIMEOUT", 1.0)
    with Reading(broker, topic, **tls(broker)) as reading:
        eventually(reading.source.ready)
        with broker.frozen():
            eventually(lambda: "has not answered" in caplog.text)
            with Reading(broker, topic, **tls(broker)) as in_handshake:
                time.sleep(1.2)
                assert not in_handshake.source.ready()
        sent = send(broker, topic, examples(10))
        reading.wait_for(10)
    assert reading.values == sent


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ({"security_protocol": "SASL-SSL"}, "--security-protocol should be"),
        ({"security_protocol": "TLS"}, "--security-protocol should be"),
        ({"ssl_ca_file": "ca.pem"}, "--ssl-ca-file needs a --security-protocol with SSL"),
        ({"security_protocol": "ssl", "sasl_password": PASSWORD}, "with SASL in it"),
        ({"security_protocol": "SASL_SSL"}, "needs --sasl-mechanism"),
        ({"security_protocol": "SASL_SSL", "sasl_mechanism": "plain"}, "needs --sasl-username"),
        ({"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"}, "--sasl-password-file"),
        ({"security_protocol": "SASL_PLAINTEXT", "sasl_mechanism": "AWS_MSK_IAM"}, "SASL_SSL"),
        ({"security_protocol": "SSL", "ssl_ca_file": "absent.pem"}, "--ssl-ca-file cannot be loaded"),
        ({"bootstrap_servers": "SSL://127.0.0.1:9093"}, "HOST:PORT"),
        ({"schema_registry_url": f"http://me:{PASSWORD}@127.0.0.1"}, "--schema-registry-auth"),
        ({"dead_letter_topic": "open"}, "must differ from --topic"),
        ({"start_from": "yesterday"}, "--start-from takes"),
        ({"topic": "a,b"}, "one topic name"),
        ({"topic": None}, "--topic NAME"),
        ({"sasl_extensions": "pool_id=1"}, "a key is letters only"),
        ({"label_topic": "clicks"}, "needs --join-on"),
        ({"join_on": "id"}, "--join-on needs --label-topic"),
        ({"label_topic": "clicks", "join_on": "id", "label_window": "30"}, "with its unit"),
        ({"label_topic": "open", "join_on": "id"}, "needs --where and --label-where"),
        ({"label_topic": "clicks", "join_on": "id", "format": "vw"}, "no field to join on"),
        (
            {"label_topic": "clicks", "join_on": "id", "dead_letter_topic": "clicks"},
            "must differ from --label-topic",
        ),
        ({"format": "csv"}, "a topic cannot hold"),
    ],
)
def test_settings_that_would_not_do_what_they_say_are_refused(flags, complaint):
    with pytest.raises(Refusal, match=complaint) as refusal:
        KafkaSource(load({"bootstrap_servers": "127.0.0.1:9", "topic": "open"} | flags))
    assert PASSWORD not in str(refusal.value)
