"""A stored job that waits for another process holds back no job that does not need that one."""

import threading

from tests.e2e.hub import listing_of, running_hub
from tests.e2e.jobs import ended, job_of, listed, submit
from tests.e2e.models import GELU
from tests.e2e.peer import reply, running_peer, silence
from tests.e2e.service import serving, wait_until
from tests.e2e.verifying import ENDLESS, HARMLESS, PYTHON
from tests.support.loopback import listening

FLAGS = ("--workers", "1", "--drain-timeout-s", "0", *PYTHON)


def submit_url(service, url):
    response = service.request("POST", "/jobs", files={"model_url": (None, url)})
    assert response.status_code == 202, response.text
    return response.json()["id"]


def test_waiting_jobs_let_the_others_pass(store):
    with running_peer() as peer, store.serving(*FLAGS, "--allowed-origins", peer.url) as service:
        remote = [submit_url(service, peer.at("/m.onnx", silence)) for _ in range(3)]
        assert ended(service, submit(service, HARMLESS, verify="true"))["state"] == "succeeded"
        verified = [submit(service, ENDLESS, verify="true") for _ in range(3)]
        # The name must not pass for the option.
        plain = [
            submit(service),
            submit(service, GELU, passes="float16", float16_keep='"verify":true'),
        ]
        assert [ended(service, each)["state"] for each in plain] == ["succeeded"] * 2
        assert set(listed(service, state="running")) == {remote[0], verified[0]}

        for lane in (remote, verified):
            assert service.request("DELETE", f"/jobs/{lane[0]}").status_code == 200
        wait_until(lambda: set(listed(service, state="running")) == {remote[1], verified[1]})
        assert job_of(service, remote[2])["attempts"] == 0


RULE = """s3_access_key = key
s3_secret_key = secret
[rule team]
hook = huggingface
match = team/*
verify = false
publish_to = s3://results/fused
publish_unverified = true
"""


def test_a_job_that_waits_to_publish_lets_the_others_pass(tmp_path):
    is_uploading = threading.Event()

    def bucket(handler, body):
        if handler.path.endswith("model.onnx"):
            is_uploading.set()
        (silence if is_uploading.is_set() else reply(etag='"x"'))(handler)

    config = tmp_path / "onnxfuse.ini"
    with running_hub() as hub, listening(bucket) as url:
        config.write_text(f"{hub.settings()}s3_endpoint = {url}\n{RULE}")
        with serving(tmp_path / "data", "--config", config, *FLAGS) as service:
            push = listing_of(service, hub.push("team/model", {"m.onnx": GELU}))
            wait_until(is_uploading.is_set)
            assert ended(service, submit(service))["state"] == "succeeded"
            assert job_of(service, push["origin"]["jobs"]["m.onnx"])["state"] == "running"
