"""Clients that are too many, too slow or gone."""

import resource
import select
import socket
import time

import pytest

from tests.e2e.models import GELU, gelu_model, long_chain
from tests.e2e.service import counts, detail, serving, wait_until
from tests.e2e.wire import is_closed, read_answer, read_problem, upload_head


@pytest.fixture
def impatient(tmp_path):
    flags = ["--idle-timeout-s", "2", "--min-bytes-per-s", "100000000"]
    with serving(tmp_path, *flags) as service:
        yield service


def trickle(client):
    """Sends often enough never to be idle, until the service reacts."""

    def has_reacted():
        if select.select([client], [], [], 0.05)[0]:
            return True
        client.send(b"x")
        return False

    wait_until(has_reacted)


def test_full_queue_refuses_before_the_body(tmp_path):
    with serving(tmp_path, "--max-waiting-jobs", "1") as service, service.connect() as first:
        first.sendall(upload_head(len(GELU)) + GELU[:10])
        wait_until(service.open_uploads)
        with service.connect() as second:
            second.sendall(upload_head(len(GELU), "/inspect"))
            assert read_problem(second) == (429, "busy")
        response = service.optimize()
        assert "max_waiting_jobs" in detail(response, 429, "busy")
        assert response.headers["Retry-After"] == "1"
        assert service.request("GET", "/healthz").status_code == 200

        first.sendall(GELU[10:])
        assert read_answer(first)[0].status == 200
        wait_until(lambda: service.optimize().status_code == 200)


def test_connection_past_the_limit_is_closed_if_none_is_idle(tmp_path):
    with serving(tmp_path, "--max-connections", "1") as service, service.connect() as first:
        first.sendall(upload_head(len(GELU)) + GELU[:10])
        wait_until(service.open_uploads)
        with service.connect() as second:
            assert is_closed(second)
        first.sendall(GELU[10:])
        assert read_answer(first)[0].status == 200
        first.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert b"_http_refused_connections_total 1\n" in read_answer(first)[1]


def test_slow_body_gets_408_and_idle_client_is_closed(impatient):
    with impatient.connect() as idle, impatient.connect() as slow:
        slow.sendall(upload_head(1 << 20))
        trickle(slow)
        assert read_problem(slow) == (408, "too_slow")
        assert is_closed(idle)
        assert impatient.open_uploads() == 0


def test_slow_headers_are_cut_off(impatient):
    with impatient.connect() as client:
        client.sendall(b"GET /healthz HTTP/1.1\r\nX-Endless: ")
        trickle(client)
        assert is_closed(client)
    wait_until(lambda: impatient.metrics()["http_slow_connections_total"] == 1)


@pytest.mark.parametrize(
    "framing", [b"1;endless=", b"1\r\nx\r\n0\r\nX-Endless: "], ids=["extension", "trailer"]
)
def test_slow_framing_of_chunks_is_cut_off(impatient, framing):
    with impatient.connect() as client:
        client.sendall(upload_head(None) + framing)
        trickle(client)
        assert is_closed(client)
    wait_until(lambda: impatient.metrics()["http_slow_connections_total"] == 1)
    assert impatient.open_uploads() == 0


def test_slow_download_is_cut_off(tmp_path):
    model = gelu_model(width=2048).SerializeToString()
    flags = ["--idle-timeout-s", "2", "--min-bytes-per-s", "10000000"]
    with serving(tmp_path, *flags) as service, service.connect() as client:
        client.sendall(upload_head(len(model)) + model)
        received = 0
        while service.open_uploads():
            received += len(client.recv(256 << 10))
            time.sleep(0.1)
        assert 0 < received < len(model)
        wait_until(lambda: service.metrics()["http_slow_connections_total"] == 1)


def test_refused_body_is_not_read_for_ever(service):
    def has_ended():
        try:
            client.sendall(b"1000\r\n" + bytes(0x1000) + b"\r\n")
        except ConnectionError:
            return True
        return False

    with service.connect() as client:
        client.sendall(upload_head(None, "/nothing"))
        assert read_problem(client) == (404, "not_found")
        wait_until(has_ended)


def test_hang_up_cancels_the_job(tmp_path):
    model = long_chain(200_000)
    with serving(tmp_path) as service, service.connect() as client:
        client.sendall(upload_head(len(model)) + model)
        # Closing one direction is a hang-up too, and lets the test see the answer.
        client.shutdown(socket.SHUT_WR)
        assert read_problem(client) == (503, "cancelled")
        assert service.metrics()['jobs_total{outcome="cancelled"}'] == 1
        unanswered = 'http_requests_total{method="POST",route="/optimize",status="499"}'
        wait_until(lambda: unanswered in service.metrics())
        assert counts(service.optimize())["gelu"] == 1


def test_descriptor_limit_is_raised(tmp_path):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]

    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard))

    with serving(tmp_path, preexec_fn=lower_limit) as service:
        assert resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE) == (hard, hard)


def test_uploads_for_stored_jobs_have_places_of_their_own(tmp_path):
    with serving(tmp_path, "--max-waiting-jobs", "1") as service, service.connect() as first:
        first.sendall(upload_head(len(GELU), "/jobs") + GELU[:10])
        wait_until(service.open_uploads)
        with service.connect() as second:
            second.sendall(upload_head(len(GELU), "/jobs"))
            assert read_problem(second) == (429, "busy")
        assert service.optimize().status_code == 200

        first.sendall(GELU[10:])
        assert read_answer(first)[0].status == 202
        wait_until(lambda: service.request("POST", "/jobs", data=GELU).status_code == 202)


def test_route_without_a_body_does_not_read_one_for_ever(service):
    with service.connect() as client:
        client.sendall(upload_head(None, "/healthz").replace(b"POST", b"GET"))
        client.sendall((b"1000\r\n" + bytes(0x1000) + b"\r\n") * 257)
        assert read_problem(client) == (413, "limit_exceeded")
