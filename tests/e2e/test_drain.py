"""A signal lets running work finish."""

import signal

import pytest

from tests.e2e.models import FUSED_OPS, GELU, long_chain, op_types
from tests.e2e.service import detail, serving, wait_until
from tests.e2e.wire import is_closed, read_answer, read_log, upload_head
from tests.support.program import HANG_TIMEOUT_S

PATIENT = ("--drain-timeout-s", "600", "--idle-timeout-s", "600")


def stop_during_upload(service, client, stop=signal.SIGTERM):
    client.sendall(upload_head(len(GELU)) + GELU[:10])
    wait_until(service.open_uploads)
    service.process.send_signal(stop)


def test_running_work_finishes_and_new_work_is_refused(tmp_path):
    with (
        (tmp_path / "log").open("w") as log,
        serving(tmp_path / "data", "--drain-timeout-s", "600", stderr=log) as service,
        service.connect() as client,
    ):
        assert service.request("GET", "/readyz").json() == {"status": "ready"}
        stop_during_upload(service, client)
        wait_until(lambda: service.metrics()["draining"])
        assert detail(service.request("GET", "/readyz"), 503, "shutting_down")
        assert detail(service.optimize(), 503, "shutting_down")
        assert service.request("GET", "/healthz").status_code == 200

        client.sendall(GELU[10:])
        assert op_types(read_answer(client)[1]) == FUSED_OPS
        # The connection is still open, but an idle one holds nothing up.
        assert service.process.wait(HANG_TIMEOUT_S) == 0
    assert read_log(tmp_path / "log", "stopped")[0]["drained"]


def test_drain_has_a_limit(tmp_path):
    with (
        (tmp_path / "log").open("w") as log,
        serving(tmp_path / "data", "--drain-timeout-s", "1", stderr=log) as service,
        service.connect() as client,
    ):
        stop_during_upload(service, client)
        assert is_closed(client)
        assert service.process.wait(HANG_TIMEOUT_S) == 0
    assert not read_log(tmp_path / "log", "stopped")[0]["drained"]


def test_running_stored_job_finishes(tmp_path):
    with (
        (tmp_path / "log").open("w") as log,
        serving(tmp_path / "data", "--drain-timeout-s", "600", stderr=log) as service,
    ):
        job = service.request("POST", "/jobs", data=long_chain(50_000)).json()
        wait_until(lambda: service.metrics()["job_wait_seconds_count"])
    [ended] = read_log(tmp_path / "log", "job_ended")
    assert (ended["job_id"], ended["state"]) == (job["id"], "succeeded")


@pytest.mark.parametrize("second", [signal.SIGINT, signal.SIGTERM])
def test_second_signal_ends_the_drain(tmp_path, second):
    with (
        (tmp_path / "log").open("w") as log,
        serving(tmp_path / "data", *PATIENT, stderr=log) as service,
        service.connect() as client,
    ):
        stop_during_upload(service, client)
        wait_until(lambda: service.metrics()["draining"])
        service.process.send_signal(second)
        assert service.process.wait(HANG_TIMEOUT_S) == 0
    assert not read_log(tmp_path / "log", "stopped")[0]["drained"]


def on_hang_up(action):
    return lambda: signal.signal(signal.SIGHUP, action)


def test_hang_up_drains_however_often_it_comes(tmp_path):
    with (
        serving(tmp_path, *PATIENT, preexec_fn=on_hang_up(signal.SIG_DFL)) as service,
        service.connect() as client,
    ):
        stop_during_upload(service, client, signal.SIGHUP)
        wait_until(lambda: service.metrics()["draining"])
        service.process.send_signal(signal.SIGHUP)
        assert service.request("GET", "/healthz").ok
        client.sendall(GELU[10:])
        assert op_types(read_answer(client)[1]) == FUSED_OPS
        assert service.process.wait(HANG_TIMEOUT_S) == 0


def test_hang_up_stays_ignored_under_nohup(tmp_path):
    with serving(tmp_path, preexec_fn=on_hang_up(signal.SIG_IGN)) as service:
        service.process.send_signal(signal.SIGHUP)
        assert service.optimize().ok
        assert service.request("GET", "/readyz").ok
