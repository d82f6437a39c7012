"""model_url, and with it the rules of every outgoing request."""

import io
import json
import os
import tarfile
import time
from types import SimpleNamespace

import pytest

from tests.e2e.jobs import ended, job_of
from tests.e2e.models import FUSED_OPS, GELU, op_types, weights_of, with_external_data
from tests.e2e.peer import reply, running_peer, self_signed, silence
from tests.e2e.service import detail, run, serving, wait_until

LIMIT = 1 << 20
MODEL = reply(body=GELU)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The service may reach `home` and `cdn`. `stranger` is also its environment's proxy."""
    with running_peer() as home, running_peer() as cdn, running_peer() as stranger:
        flags = f"--allowed-origins {home.url},{cdn.url} --max-upload-bytes {LIMIT}"
        flags += " --outgoing-timeout-s 1"
        env = os.environ | {"http_proxy": stranger.url, "no_proxy": "", "NO_PROXY": ""}
        with serving(tmp_path_factory.mktemp("data"), *flags.split(), env=env) as service:
            yield SimpleNamespace(service=service, home=home, cdn=cdn, stranger=stranger)


@pytest.fixture
def service(world):
    yield world.service
    assert not world.stranger.heard
    wait_until(lambda: world.service.open_uploads() == 0)


@pytest.fixture
def home(world):
    world.home.heard.clear()
    world.home.answers.clear()
    return world.home


def fetch(service, url, **options):
    return service.post(params={"model_url": url}, **options)


def submit(service, url, **options):
    return service.request("POST", "/jobs", params={"model_url": url}, **options)


def result_of(service, response):
    job = ended(service, response.json()["id"])
    assert job["state"] == "succeeded", job
    return service.request("GET", f"/jobs/{job['id']}/model").content


def test_field_query_and_options_are_alike(service, home):
    url = home.at("/m.onnx", MODEL)
    for fields in ({"model_url": url}, {"options": json.dumps({"model_url": url})}):
        response = service.post(files={name: (None, text) for name, text in fields.items()})
        assert op_types(response.content) == FUSED_OPS
    assert fetch(service, url).content == service.optimize(model_url="").content


def test_one_source_only(service, home):
    assert "both" in detail(service.optimize(model_url=home.url), 400, "invalid_request")
    twice = fetch(service, home.url, files={"model_url": (None, home.url + "/other")})
    assert "twice" in detail(twice, 400, "invalid_option")
    assert "URL" in detail(service.optimize(options='{"model_url": 1}'), 400, "invalid_option")
    assert not home.heard


def test_a_job_shows_no_secret_of_its_url(service, home):
    url = home.at("/m.onnx", MODEL)
    secret = url.replace("//", "//user:hunter2@") + "?token=hunter2"
    response = submit(service, secret)
    assert op_types(result_of(service, response)) == FUSED_OPS
    for job_id in (response.json()["id"], fetch(service, secret).headers["X-Job-Id"]):
        job = job_of(service, job_id)
        assert job["name"] == "m.onnx"
        assert job["origin"] == {"kind": "url", "url": url, "url_is_shortened": True}
        assert "hunter2" not in json.dumps(job) + response.text
    assert home.heard[0].target == "/m.onnx?token=hunter2"
    home.at("/m.onnx", reply(403))
    assert detail(fetch(service, secret), 502, "upstream_error") == f"GET {url} was answered 403"
    assert len(home.heard) == 3


def test_the_url_counts_in_the_fingerprint(service, home):
    key = {"Idempotency-Key": "one"}
    url = home.at("/m.onnx", MODEL)
    first, again = (submit(service, url, headers=key).json()["id"] for _ in range(2))
    assert first == again
    detail(submit(service, url + "?v=2", headers=key), 422, "key_reused")
    ended(service, first)


def test_data_comes_from_beside_the_model_unless_it_is_sent(service, home):
    model, files = with_external_data("a b/w.bin", "c/w.bin")
    url = home.at("/dir/m.onnx", reply(body=model)) + "?sig=/1"
    home.at("/dir/a%20b/w.bin", reply(body=files["a b/w.bin"]))
    assert "c/w.bin" in detail(fetch(service, url), 422, "missing_data")
    sent = {"data": ("c/w.bin", files["c/w.bin"])}
    assert weights_of(fetch(service, url, files=sent).content) == weights_of(GELU)
    assert weights_of(result_of(service, submit(service, url, files=sent))) == weights_of(GELU)
    # One file is not taken for two locations.
    detail(fetch(service, url, files={"data": ("w.bin", files["c/w.bin"])}), 422, "missing_data")
    home.at("/dir/c/w.bin", reply(body=files["c/w.bin"]))
    home.heard.clear()
    assert weights_of(fetch(service, url).content) == weights_of(GELU)
    assert home.heard[-1].target == "/dir/c/w.bin?sig=/1"
    assert len({heard.client_port for heard in home.heard}) == 1
    assert fetch(service, url, files={"external_data": (None, "keep")}).ok
    assert len(home.heard) == 4


def test_data_outside_the_folder_is_not_fetched(service, home):
    model, _ = with_external_data("../w.bin", "v.bin")
    assert "outside" in fetch(service, home.at("/dir/m.onnx", reply(body=model))).json()["detail"]
    assert len(home.heard) == 1


def test_a_tar(service, home):
    model, files = with_external_data("a.bin", "b.bin")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in (files | {"model.onnx": model}).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    url = home.at("/m.tgz", reply(body=packed.getvalue()))
    assert weights_of(result_of(service, submit(service, url))) == weights_of(GELU)


def test_only_listed_origins_are_reached(service, home, world, model_path):
    for url in (world.stranger.at("/m.onnx", MODEL), model_path.as_uri()):
        for send in (fetch, submit):
            assert "model_url" in detail(send(service, url), 422, "origin_not_allowed")
        detail(fetch(service, home.at("/", reply(302, location=url))), 422, "origin_not_allowed")


def test_credentials_stay_at_their_origin(service, home, world):
    url = home.at("/a/first", reply(307, location="../second"))
    away = world.cdn.at("/m%2Fa", MODEL) + "?s=a%2Bb+c"
    for location in (away, away.removeprefix("http:")):
        home.at("/second", reply(302, b"moved", location=location))
        assert op_types(fetch(service, url.replace("//", "//user:pw@")).content) == FUSED_OPS
        assert "authorization" not in world.cdn.heard[-1].headers
        assert world.cdn.heard[-1].target == "/m%2Fa?s=a%2Bb+c"
    assert {heard.headers["authorization"] for heard in home.heard} == {"Basic dXNlcjpwdw=="}


def test_redirects_end(service, home):
    url = home.at("/loop", reply(302, location="/loop"))
    assert "redirects" in detail(fetch(service, url), 502, "upstream_error")
    assert len(home.heard) == 9


def test_the_size_limit(service, home):
    announced = reply(body=b"x", content_length=LIMIT + 1)
    for answer in (announced, reply(body=bytes(LIMIT + 1), content_length=None)):
        response = fetch(service, home.at("/m", answer))
        assert "max_upload_bytes" in detail(response, 413, "limit_exceeded")
    model, files = with_external_data("a", "b")
    for name in files:
        home.at(f"/{name}", reply(body=bytes(LIMIT // 2)))
    assert "/b is" in detail(
        fetch(service, home.at("/m", reply(body=model))), 413, "limit_exceeded"
    )


def test_retries_wait_and_start_clean(service, home):
    cut_short = reply(body=bytes(2 * len(GELU)), content_length=3 * len(GELU))
    url = home.at("/m", reply(503, retry_after=1), cut_short, MODEL)
    assert fetch(service, url).content == service.optimize().content
    assert home.heard[1].at_s - home.heard[0].at_s >= 0.99


def test_retries_end(service, home):
    detail(fetch(service, home.at("/a", reply(500))), 502, "upstream_unavailable")
    detail(fetch(service, home.at("/b", reply(429, retry_after=999))), 502, "upstream_unavailable")
    assert (len(home.heard_at("/a")), len(home.heard_at("/b"))) == (4, 1)


def test_silence_and_trickling_time_out(service, home):
    def trickle(handler):
        reply(body=bytes(LIMIT // 2), content_length=LIMIT)(handler)
        while True:
            handler.wfile.write(b"x")
            time.sleep(0.05)

    assert op_types(fetch(service, home.at("/m", silence, trickle, MODEL)).content) == FUSED_OPS
    assert len(home.heard) == 3


def test_a_cancel_or_a_hang_up_ends_the_download(tmp_path):
    closed = []

    def watched(handler):
        silence(handler)
        closed.append(True)

    with running_peer() as peer:
        url = peer.at("/m", watched)
        with serving(tmp_path, "--allowed-origins", peer.url, "--outgoing-timeout-s=9999") as own:
            job_id = submit(own, url).json()["id"]
            with own.connect() as client:
                request = f"POST /optimize?model_url={url} HTTP/1.1\r\nHost: localhost\r\n\r\n"
                client.sendall(request.encode())
                wait_until(lambda: len(peer.heard) == 2)
            own.request("DELETE", f"/jobs/{job_id}")
            wait_until(lambda: len(closed) == 2)


def test_certificates_are_checked(tmp_path):
    tls = self_signed(tmp_path)
    with running_peer(tls) as peer:
        url, flags = peer.at("/m", MODEL), ("--allowed-origins", peer.url)
        with serving(tmp_path / "data", *flags) as own:
            assert "certificate" in detail(fetch(own, url), 502, "upstream_error")
        with serving(tmp_path / "data", *flags, f"--outgoing-ca-file={tmp_path}/cert") as own:
            assert op_types(fetch(own, url).content) == FUSED_OPS


@pytest.mark.parametrize("key", ["allowed_origins", "s3_endpoint", "outgoing_ca_file"])
def test_a_bad_setting_stops_the_start(tmp_path, key):
    done = run("serve", "--listen=127.0.0.1:0", "--data-dir", tmp_path, f"--{key}=nothing")
    assert done.returncode != 0
    assert key in done.stderr
