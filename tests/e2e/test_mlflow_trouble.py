"""The MLflow hook, before a server that refuses or stays silent."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.e2e.jobs import ended, held_in_queue, job_of
from tests.e2e.peer import reply, running_peer, silence
from tests.e2e.service import serving, wait_until
from tests.integration.mlflow_case import SECRET, UNVERIFIED, deliver

# So long that the URL and the server's words do not both fit a message.
BASE = "/" + "b" * 150
TOKEN = "mlflow-bearer-token"
GET_VERSION = f"{BASE}/api/2.0/mlflow/model-versions/get"


@pytest.fixture(scope="module")
def peer():
    with running_peer() as running:
        yield running


@pytest.fixture
def hooked(peer, tmp_path, request):
    config = tmp_path / "onnxfuse.ini"
    config.write_text(
        f"mlflow_url = {peer.url}{BASE}\nmlflow_webhook_secret = {SECRET}\nmlflow_scan_s = 0\n"
        f"mlflow_token = {TOKEN}\noutgoing_timeout_s = {getattr(request, 'param', 120)}\n"
        f"[rule all]\nhook = mlflow\nmatch = *\n{UNVERIFIED}\n"
    )
    with serving(tmp_path / "data", f"--config={config}") as service:
        yield service


def job_for_event(service, later_s=0):
    when = (datetime.now(UTC) + timedelta(seconds=later_s)).isoformat()
    data = {"name": "net", "version": "1"}
    event = {"entity": "model_version", "action": "created", "timestamp": when, "data": data}
    [job_id] = deliver(service, event).json()["jobs"]
    return job_id


def refusal(status, **members):
    return reply(status, json.dumps(members).encode())


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (refusal(403, message="No\nway\x1bout"), "403: No way out"),
        (refusal(403, message="x" * 5000), "403: " + "x" * 306),
        (refusal(401, message="The token has expired"), "401: The token has expired"),
        (refusal(400, message=f"Bad token {TOKEN}."), "400: Bad token (hidden)."),
        (refusal(400, message=[1]), "answered 400"),
        (reply(403, b"Invalid Host \xff", content_type="text/plain"), "403: Invalid Host \ufffd"),
        (reply(403, b"<html>", content_type="text/html"), "answered 403"),
    ],
    ids=range(7),
)
def test_the_words_of_a_refusal_reach_the_job(peer, hooked, answer, ending):
    peer.at(GET_VERSION, answer)
    job_id = job_for_event(hooked)
    job = {}  # A job that is put off loses its error when it starts again.
    wait_until(lambda: job.update(job_of(hooked, job_id)) or job["error"])
    assert job["error"]["detail"].endswith(ending)


@pytest.mark.parametrize("answer", [reply(503), silence], ids=["failing", "silent"])
@pytest.mark.parametrize("hooked", [1], indirect=True, ids=["impatient"])
def test_a_queued_job_serves_a_later_event_while_mlflow_is_away(peer, hooked, answer):
    peer.at(GET_VERSION, answer)
    with held_in_queue(hooked.data_dir):
        assert job_for_event(hooked) == job_for_event(hooked, later_s=5)
        peer.at(GET_VERSION, reply(403))


def test_an_event_that_may_be_for_a_new_version_is_not_lost(peer, hooked):
    peer.at(GET_VERSION, refusal(404, error_code="RESOURCE_DOES_NOT_EXIST"))
    first = ended(hooked, job_for_event(hooked))["id"]
    assert job_for_event(hooked, later_s=5) == first
    peer.at(GET_VERSION, reply(503), reply(403))
    assert job_for_event(hooked, later_s=5) != first
