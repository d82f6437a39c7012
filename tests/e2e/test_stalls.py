"""A reader of the log, idle clients, a slow verifier or a damaged store hold nothing still."""

import http.client
import json
import os
import resource
import socket
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import pytest

from tests.e2e.jobs import ended, held_in_queue, held_running, job_of, sql, stray_files, submit
from tests.e2e.models import GELU, gelu_model
from tests.e2e.service import detail, serving, wait_until
from tests.e2e.tuning import MODEL, SAMPLES, SEARCH
from tests.e2e.verifying import PYTHON
from tests.e2e.wire import is_closed, read_answer, read_log, upload_head
from tests.support.program import BINARY, HANG_TIMEOUT_S

PROBE = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


@contextmanager
def pipe():
    reading, writing = os.pipe()
    with open(reading, "rb") as reader, open(writing, "wb") as writer:
        yield reader, writer


def make_long_log_lines(service, count):
    client = http.client.HTTPConnection(urlsplit(service.url).netloc, timeout=HANG_TIMEOUT_S)
    with closing(client):
        for _ in range(count):
            client.request("GET", "/" + "%01" * 200)
            assert client.getresponse().read()
        # A probe is not logged, and is answered only once the request before it has been.
        client.request("GET", "/healthz")
        assert client.getresponse().read()


def test_unread_log_stops_neither_requests_nor_the_stop(tmp_path):
    with pipe() as (_, writer), serving(tmp_path, stderr=writer) as service:
        make_long_log_lines(service, 100)
        assert service.request("GET", "/healthz").ok
        assert ended(service, submit(service))["state"] == "succeeded"


@pytest.mark.parametrize("blocks", [True, False])
def test_log_counts_and_tells_what_it_dropped(tmp_path, blocks):
    sent = 1000
    with pipe() as (reader, writer), serving(tmp_path, stderr=writer) as service:
        os.set_blocking(writer.fileno(), blocks)
        make_long_log_lines(service, sent)
        assert service.metrics()["log_dropped_lines_total"]
        written = 0
        while (line := json.loads(reader.readline()))["event"] != "log_dropped":
            written += line["event"] == "request"
        assert line["lines"] == sent - written == service.metrics()["log_dropped_lines_total"]


def test_log_without_a_reader_is_counted(tmp_path):
    with pipe() as (reader, writer), serving(tmp_path, stderr=writer) as service:
        reader.close()
        service.request("GET", "/passes")
        wait_until(lambda: service.metrics()["log_dropped_lines_total"])


@pytest.fixture
def many_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.usefixtures("many_descriptors")
def test_thousand_idle_connections_lock_nobody_out(tmp_path):
    with ExitStack() as clients, serving(tmp_path) as service:
        for count in range(1000):
            client = clients.enter_context(service.connect())
            if count % 2:
                client.sendall(PROBE)
                assert read_answer(client)[0].status == 200
        assert service.request("GET", "/healthz").ok
        assert service.metrics()["http_refused_connections_total"] == 0
        # A sanitizer's own memory is a multiple of the program's.
        if not any(mark in BINARY.read_bytes() for mark in (b"__asan_init", b"__tsan_init")):
            assert service.peak_memory_bytes() < 100e6


def test_only_so_many_connections_are_kept_alive(tmp_path):
    def is_kept(client):
        client.sendall(PROBE)
        return not read_answer(client)[0].will_close

    def newcomer_is_kept():
        with service.connect() as client:
            return is_kept(client)

    with ExitStack() as stack, serving(tmp_path) as service:
        clients = [stack.enter_context(service.connect()) for _ in range(50)]
        assert [is_kept(client) for client in clients] == [True] * 48 + [False] * 2
        assert is_kept(clients[0])
        clients[0].close()
        wait_until(newcomer_is_kept)


@pytest.mark.parametrize(
    "sent",
    [b"", PROBE[:-2], upload_head(100, "/nothing")],
    ids=["nothing", "half_a_head", "refused_head"],
)
def test_longest_idle_connection_makes_room(tmp_path, sent):
    path = tmp_path / "log"
    with (
        path.open("w") as log,
        serving(tmp_path / "data", "--max-connections", "2", stderr=log) as service,
        service.connect() as busy,
        service.connect() as idle,
    ):
        idle.sendall(sent)
        busy.sendall(upload_head(len(GELU)) + GELU[:10])
        wait_until(service.open_uploads)
        assert service.metrics()["http_evicted_connections_total"] == 1
        assert is_closed(idle)
        busy.sendall(GELU[10:])
        assert read_answer(busy)[0].status == 200
    assert sum(line["evicted"] for line in read_log(path, "connections_full")) == 1


def test_truncated_result_is_an_error(tmp_path):
    with serving(tmp_path) as service:
        job_id = ended(service, submit(service))["id"]
        os.truncate(tmp_path / f"jobs/files/{job_id}.result", 10)
        for headers in ({}, {"Range": "bytes=20-"}):
            response = service.request("GET", f"/jobs/{job_id}/model", headers=headers)
            assert "has 10 bytes" in detail(response, 500, "io_error")


def test_result_that_shrinks_ends_its_download(tmp_path):
    model = gelu_model(width=2048).SerializeToString()
    with serving(tmp_path) as service, service.connect() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 << 10)
        job_id = ended(service, submit(service, model))["id"]
        client.sendall(PROBE.replace(b"/healthz", f"/jobs/{job_id}/model".encode()))
        with http.client.HTTPResponse(client) as response:
            response.begin()
            os.truncate(tmp_path / f"jobs/files/{job_id}.result", len(model) - 1000_000)
            with pytest.raises(http.client.IncompleteRead):
                response.read()


@pytest.mark.parametrize("place", ["params", "data"])
def test_slow_start_of_the_verifier_is_not_the_clients_silence(tmp_path, place):
    python = tmp_path / "python"
    python.write_text("""#!/bin/sh\nsleep 1.2; read -r _; echo '{"runtime": "1.20.0"}'\n""")
    python.chmod(0o755)
    # More than arrives with the headers.
    files = {"model": ("m.onnx", gelu_model(width=640).SerializeToString())}
    with serving(tmp_path / "data", "--idle-timeout-s", "1", "--verify-python", python) as service:
        response = service.request("POST", "/jobs", files=files, **{place: {"verify": "true"}})
        assert response.status_code == 202
        service.request("DELETE", response.headers["Location"])


def test_quiet_stream_of_events_is_not_the_clients_silence(tmp_path):
    with serving(tmp_path, "--idle-timeout-s", "1") as service, held_in_queue(tmp_path):
        job_id = submit(service)
        with service.connect() as client, http.client.HTTPResponse(client) as response:
            client.sendall(PROBE.replace(b"/healthz", f"/jobs/{job_id}/events".encode()))
            response.begin()
            for _ in range(2):
                with service.connect() as silent:
                    assert is_closed(silent)
            service.request("DELETE", f"/jobs/{job_id}")
            assert b'"state":"cancelled"' in response.read()


@pytest.mark.parametrize("model", [GELU, b"no model"], ids=["success", "failure"])
def test_job_whose_end_cannot_be_stored_fails(tmp_path, model):
    def has_failed():
        job = job_of(service, job_id)
        assert job["attempts"] <= 6
        return job["state"] == "failed"

    with serving(tmp_path) as service:
        sql(
            tmp_path,
            "CREATE TRIGGER hurry AFTER UPDATE OF not_before_ms ON jobs"
            " BEGIN UPDATE jobs SET not_before_ms = 0 WHERE id = new.id; END",
        )
        sql(
            tmp_path,
            "CREATE TRIGGER refuse BEFORE UPDATE ON jobs"
            " WHEN new.state = 'succeeded' OR new.state = 'failed' AND new.error NOT LIKE '%big%'"
            " BEGIN SELECT raise(ABORT, 'too big'); END",
        )
        job_id = submit(service, model)
        wait_until(has_failed)
        job = job_of(service, job_id)
    assert (job["attempts"], job["error"]["code"], job["result"]) == (6, "io_error", None)
    assert "could not be stored" in job["error"]["detail"]
    assert not stray_files(tmp_path)


def test_search_that_saw_a_crash_lets_others_pass_until_its_last_try(tmp_path):
    files = {"model": ("m.onnx", MODEL), "samples": ("s.npz", SAMPLES)}
    with serving(tmp_path, "--workers", "2", *PYTHON) as service:
        for crashes, state in [(1, "succeeded"), (2, "queued")]:
            with ExitStack() as hold:
                with held_in_queue(tmp_path):
                    search = service.request("POST", "/jobs", files=files, data=SEARCH).json()["id"]
                    sql(tmp_path, "UPDATE jobs SET crashes = ? WHERE id = ?", crashes, search)
                    hold.enter_context(held_running(tmp_path, search))
                other = submit(service)
                wait_until(lambda search=search: job_of(service, search)["state"] == "running")
                assert (ended if crashes == 1 else job_of)(service, other)["state"] == state
                assert service.request("DELETE", f"/jobs/{search}").json()["state"] == "cancelled"
            assert ended(service, other)["state"] == "succeeded"
