"""Tokens, and which hosts and origins are served."""

import os

import pytest
import requests

from tests.e2e.models import GELU
from tests.e2e.service import counts, detail, run, serving

DASHBOARD = "https://dash.example"
TOKEN_FILE = "# A comment.\n\nfile-all\r\nfile-read read\n  file-write\twrite\nfile-both read,write"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def preflight(service, origin):
    headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
    return requests.options(service.url + "/optimize", headers=headers, proxies={"http": ""})


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "tokens").write_text(TOKEN_FILE)
    flags = ["--token-file", str(folder / "tokens"), "--cors-origins", DASHBOARD]
    variables = os.environ | {"ONNXFUSE_TOKEN": "env-all", "ONNXFUSE_READ_TOKEN": "env-read"}
    with serving(folder / "data", *flags, env=variables) as service:
        yield service


@pytest.fixture(scope="module")
def unguarded(tmp_path_factory):
    flags = ["--allowed-hosts", "fuse.example", "--cors-origins", DASHBOARD]
    with serving(tmp_path_factory.mktemp("unguarded"), *flags) as service:
        yield service


@pytest.mark.parametrize(
    ("token", "read", "write"),
    [
        ("env-all", 200, 200),
        ("env-read", 200, 403),
        ("file-all", 200, 200),
        ("file-both", 200, 200),
        ("file-read", 200, 403),
        ("file-write", 403, 200),
        ("env-al", 401, 401),
        ("env-alll", 401, 401),
        ("ENV-ALL", 401, 401),
        ("#", 401, 401),
        ("", 401, 401),
        pytest.param("x" * 5000, 401, 401, id="long"),
    ],
)
def test_scopes(guarded, token, read, write):
    assert guarded.request("GET", "/passes", headers=bearer(token)).status_code == read
    assert guarded.post(data=GELU, headers=bearer(token)).status_code == write


def test_read_token_sees_a_job_but_cannot_remove_it(guarded):
    job = guarded.request("POST", "/jobs", data=GELU, headers=bearer("file-write")).json()
    path = f"/jobs/{job['id']}"
    assert guarded.request("GET", path).status_code == 401
    assert guarded.request("GET", path, headers=bearer("file-read")).status_code == 200
    response = guarded.request("DELETE", path, headers=bearer("file-read"))
    assert "write scope" in detail(response, 403, "forbidden")


def test_scheme_ignores_case_but_must_be_bearer(guarded):
    assert guarded.post(data=GELU, headers={"Authorization": "bEARER  env-all"}).status_code == 200
    assert guarded.post(data=GELU, headers={"Authorization": "Basic env-all"}).status_code == 401


@pytest.mark.parametrize("path", ["/metrics", "/stats", "/passes", "/openapi.yaml"])
def test_token_is_asked_for(guarded, path):
    response = guarded.request("GET", path)
    assert "Authorization: Bearer" in detail(response, 401, "unauthorized")
    assert response.headers["WWW-Authenticate"].startswith("Bearer")


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probes_need_no_token(guarded, path):
    assert guarded.request("GET", path).status_code == 200


def test_refusal_reaches_a_client_that_is_still_sending(guarded):
    assert detail(guarded.post(data=bytes(16 << 20)), 401, "unauthorized")


def test_with_a_token_any_host_is_served(guarded):
    headers = bearer("env-all") | {"Host": "other.example", "Origin": "https://other.example"}
    response = guarded.post(data=GELU, headers=headers)
    assert counts(response)["gelu"] == 1
    assert "Access-Control-Allow-Origin" not in response.headers


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:8080"}, 200),
        ({"Host": "FUSE.example:8080"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": DASHBOARD}, 200),
        ({"Origin": DASHBOARD + ".other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": b"http://\xff\x1b"}, 403),
    ],
)
def test_without_a_token_foreign_sites_are_refused(unguarded, headers, status):
    assert unguarded.post(data=GELU, headers=headers).status_code == status


def test_preflight_needs_no_token(guarded):
    response = preflight(guarded, DASHBOARD)
    assert response.status_code == 204
    assert response.headers["Access-Control-Allow-Origin"] == DASHBOARD
    assert response.headers["Access-Control-Allow-Methods"] == "POST"
    assert "Authorization" in response.headers["Access-Control-Allow-Headers"]


def test_preflight_from_elsewhere_is_refused(guarded):
    response = preflight(guarded, "https://other.example")
    assert "cors_origins" in detail(response, 403, "forbidden")
    assert "Access-Control-Allow-Origin" not in response.headers


@pytest.mark.parametrize("token", ["env-all", "unknown"])
def test_listed_origin_can_read_answers_and_errors(guarded, token):
    headers = guarded.post(data=GELU, headers=bearer(token) | {"Origin": DASHBOARD}).headers
    assert (headers["Access-Control-Allow-Origin"], headers["Vary"]) == (DASHBOARD, "Origin")
    assert "X-Fusion-Counts" in headers["Access-Control-Expose-Headers"]


# These addresses are reserved for documentation, so not even a broken check could bind them.
@pytest.mark.parametrize("address", ["192.0.2.1:0", "[2001:db8::1]:0"])
def test_listening_beyond_loopback_needs_a_token(tmp_path, address):
    done = run("serve", "--listen", address, "--data-dir", tmp_path)
    assert done.returncode == 1
    assert "without a token" in done.stderr


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("# Nothing.\n", "holds no token"),
        ("good\nread s3cret\n", "line 2: write a token"),
        ("s3cret read admin\n", "line 1: write a token"),
        ("s3cret\x01\n", "line 1: a token is"),
        (None, "No such file"),
    ],
)
def test_bad_token_file_stops_the_start(tmp_path, content, complaint):
    path = tmp_path / "tokens"
    if content:
        path.write_text(content)
    done = run("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path, "--token-file", path)
    assert done.returncode == 1
    assert complaint in done.stderr
    assert "s3cret" not in done.stderr.replace(str(path), "")


def test_no_secret_is_logged(tmp_path):
    path = tmp_path / "log"
    variables = os.environ | {"ONNXFUSE_TOKEN": "s3cret-right"}
    with (
        path.open("w") as log,
        serving(tmp_path / "data", "--log-level", "debug", env=variables, stderr=log) as service,
    ):
        service.post(data=GELU, headers=bearer("s3cret-right"))
        service.post(data=GELU, headers=bearer("s3cret-wrong"))
        service.post(data=GELU, params={"access_token": "s3cret-right"})
    assert path.read_text().count('"/optimize"') == 3
    assert "s3cret" not in path.read_text()
