"""The service over TLS, with a certificate made for the test."""

import http.client
import ssl
import subprocess

import pytest

from tests.e2e.models import FUSED_OPS, GELU, op_types
from tests.e2e.service import run, serving
from tests.e2e.wire import read_problem, upload_head


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in ("own", "other"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def secure(keys):
    flags = ["--tls-cert-file", "own.crt", "--tls-key-file", "own.key"]
    with serving(keys / "data", *flags, cwd=keys) as service:
        yield service


def test_model_goes_through(secure, keys):
    assert secure.url.startswith("https://")
    response = secure.post(data=GELU, verify=keys / "own.crt")
    assert op_types(response.content) == FUSED_OPS


def test_plain_http_is_not_served(secure):
    with secure.connect() as client:
        client.sendall(upload_head(len(GELU)) + GELU)
        with pytest.raises((ConnectionError, http.client.HTTPException)):
            read_problem(client)


def test_refusal_in_mid_body_is_encrypted_too(secure, keys):
    context = ssl.create_default_context(cafile=keys / "own.crt")
    with context.wrap_socket(secure.connect(), server_hostname="127.0.0.1") as client:
        client.sendall(upload_head(None, "/nothing"))
        assert read_problem(client) == (404, "not_found")


@pytest.mark.parametrize(
    ("key", "complaint"),
    [
        ("other.key", "do not match"),
        ("own.crt", "cannot use the certificate"),
        ("absent.key", "No such file"),
        (None, "tls_key_file"),
    ],
)
def test_unusable_key_stops_the_start(keys, tmp_path, key, complaint):
    flags = ["--tls-cert-file", "own.crt", *(["--tls-key-file", key] if key else [])]
    done = run("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path, *flags, cwd=keys)
    assert done.returncode != 0
    assert complaint in done.stderr
