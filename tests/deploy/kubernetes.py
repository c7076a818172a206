"""A real Kubernetes API server with its etcd, on loopback. It has no nodes, so nothing that it takes is run."""

import json
import ssl
import urllib.error
import urllib.request
from contextlib import contextmanager

import trustme

from tests.support.programs import eventually, free_port, require, running

NAMESPACE = {
    "apiVersion": "v1",
    "kind": "Namespace",
    "metadata": {"name": "ml", "labels": {"pod-security.kubernetes.io/warn": "restricted"}},
}


@contextmanager
def api_server(folder):
    """Gives a function that has it validate an object, and returns the status and any warnings."""
    authority = trustme.CA()
    pem = folder / "server.pem"
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(pem)
    (folder / "tokens.csv").write_text("sesame,tester,1,system:masters\n")
    trusting = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port = free_port()

    def post(path, body):
        headers = {"Authorization": "Bearer sesame", "Content-Type": "application/json"}
        request = urllib.request.Request(
            f"https://127.0.0.1:{port}{path}", json.dumps(body).encode(), headers
        )
        try:
            with urllib.request.urlopen(request, timeout=60, context=trusting) as response:
                return response.status, response.headers.get_all("Warning", [])
        except urllib.error.HTTPError as error:
            return error.code, [error.read().decode()]
        except OSError:
            return 0, []

    def create(body):
        group = "/api/v1" if body["apiVersion"] == "v1" else f"/apis/{body['apiVersion']}"
        return post(f"{group}/namespaces/ml/{body['kind'].lower()}s?dryRun=All&fieldValidation=Strict", body)

    with (
        running(
            require("etcd"),
            f"--data-dir={folder / 'etcd'}",
            *(f"--{flag}={clients}" for flag in ("listen-client-urls", "advertise-client-urls")),
            *(f"--{flag}={peers}" for flag in ("listen-peer-urls", "initial-advertise-peer-urls")),
            f"--initial-cluster=default={peers}",
        ),
        running(
            require("kube-apiserver", "kubernetes-server"),
            f"--etcd-servers={clients}",
            *(f"--{flag}=127.0.0.1" for flag in ("bind-address", "advertise-address")),
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            *(
                f"--{flag}-file={pem}"
                for flag in (
                    "tls-cert",
                    "tls-private-key",
                    "service-account-key",
                    "service-account-signing-key",
                )
            ),
            "--service-account-issuer=tests",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--token-auth-file={folder / 'tokens.csv'}",
        ),
    ):
        eventually(lambda: post("/api/v1/namespaces", NAMESPACE)[0] == 201, pause=0.5)
        service = {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": "first"},
            "spec": {"ports": [{"port": 1}]},
        }
        eventually(lambda: create(service)[0] == 201, pause=0.5)  # once it can hand out addresses
        yield create
