"""Starting, stopping, and clients that come together or leave early."""

import http.client
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.e2e.jobs import stray_files
from tests.e2e.models import GELU, gelu_model
from tests.e2e.service import counts, detail, run, serving, wait_until
from tests.support.program import HANG_TIMEOUT_S


def start_upload(client, total_bytes, first_bytes):
    head = f"POST /optimize HTTP/1.1\r\nHost: localhost\r\nContent-Length: {total_bytes}\r\n\r\n"
    client.sendall(head.encode() + first_bytes)


@pytest.fixture(scope="module")
def large_model():
    return gelu_model(width=2048).SerializeToString()


def test_clients_at_once_each_get_their_own_result(service):
    models = [gelu_model(width=width).SerializeToString() for width in range(100, 124)]
    one_by_one = [service.optimize(model).content for model in models]
    with ThreadPoolExecutor(len(models)) as clients:
        together = [response.content for response in clients.map(service.optimize, models)]
    assert together == one_by_one
    assert len(set(together)) == len(models)


def test_connection_is_kept_after_an_error(service):
    with closing(http.client.HTTPConnection("localhost")) as connection:
        connection.sock = first_socket = service.connect()
        for path, status in [("/optimize?x=1", 400), ("/nothing", 404), ("/optimize", 200)]:
            connection.request("POST", path, GELU)
            response = connection.getresponse()
            response.read()
            assert (response.status, connection.sock) == (status, first_socket)


def test_stalled_upload_holds_up_nobody_and_is_dropped_with_its_client(service):
    with service.connect() as client:
        start_upload(client, len(GELU), GELU[:10])
        wait_until(service.open_uploads)
        assert counts(service.optimize())["gelu"] == 1
    wait_until(lambda: service.open_uploads() == 0)


def test_client_leaves_during_the_answer(service, large_model):
    with service.connect() as client:
        start_upload(client, len(large_model), large_model)
        assert client.recv(12) == b"HTTP/1.1 200"
    wait_until(lambda: service.open_uploads() == 0)


def test_memory_does_not_follow_the_weights(tmp_path, large_model):
    with serving(tmp_path) as service:
        service.optimize()
        before = service.peak_memory_bytes()
        assert counts(service.optimize(large_model))["gelu"] == 1
        assert service.peak_memory_bytes() - before < len(large_model) / 3


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_a_busy_service(tmp_path, large_model, stop):
    with (
        serving(tmp_path, "--drain-timeout-s", "1") as service,
        service.connect() as sender,
        service.connect() as receiver,
    ):
        start_upload(sender, len(GELU), GELU[:10])
        start_upload(receiver, len(large_model), large_model)
        wait_until(lambda: service.open_uploads() == 2)
        service.process.send_signal(stop)
        assert service.process.wait(HANG_TIMEOUT_S) == 0
    assert not stray_files(tmp_path)


def test_failed_disk_write_fails_only_its_request(tmp_path, large_model):
    with serving(tmp_path) as service:
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (8 << 20, 8 << 20))
        assert "cannot write the upload" in detail(service.optimize(large_model), 500, "io_error")
        assert counts(service.optimize())["gelu"] == 1


def test_data_dir_is_created(tmp_path):
    with serving(tmp_path / "new") as service:
        assert service.data_dir.is_dir()


def test_unusable_data_dir_stops_the_start(model_path):
    done = run("serve", "--listen", "127.0.0.1:0", "--data-dir", model_path)
    assert done.returncode == 1
    assert f"{model_path}: Not a directory" in done.stderr


def test_port_in_use(service, tmp_path):
    done = run("serve", "--listen", service.url.removeprefix("http://"), "--data-dir", tmp_path)
    assert done.returncode == 1
    assert "Address already in use" in done.stderr
