"""A real S3 server, SeaweedFS, on loopback and with made-up credentials."""

import json
from contextlib import contextmanager, suppress

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.programs import eventually, free_port, require, running

BUCKET, KEY, SECRET = "models", "made-up-key", "made-up-secret"


@contextmanager
def s3_server(folder):
    """Gives the variables that lead to it."""
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    flags = [f"-{name}={port}" for name, port in ports.items()]
    flags += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"]
    flags += [
        f"-dir={folder}",
        "-master.volumeSizeLimitMB=100",
        "-volume.max=50",
        "-master.electionTimeout=1s",
    ]
    with running(require("weed", "seaweedfs"), "server", "-s3", "-s3.config=s3.json", *flags, cwd=folder):
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        client = botocore.session.get_session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=endpoint,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=Config(retries={"total_max_attempts": 1}),
        )

        def succeeds(call, **more):
            with suppress(BotoCoreError, ClientError):
                return call(Bucket=BUCKET, **more)
            return None

        eventually(lambda: succeeds(client.create_bucket), pause=0.5)
        eventually(lambda: succeeds(client.put_object, Key="first", Body=b"1"), pause=0.5)
        yield {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
