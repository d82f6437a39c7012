"""A service that fetches s3://models/m.onnx on demand, with no AWS variable but those given."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.e2e.jobs import ended, job_of
from tests.e2e.service import Service, serving, wait_until

SECRET = "s3-webhook-secret"
SEQUENCERS = itertools.count(1)

# For credentials. A machine that is too slow for one of these tries the next.
LIVES_S = (2, 8, 32, 128)


def environment_with(variables: dict[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    return kept | variables


@contextmanager
def fetching(folder: Path, variables: dict[str, str], rule: str = "") -> Iterator[Service]:
    """Its log goes to the file `log` in the folder."""
    config = folder / "onnxfuse.ini"
    config.write_text(f"log_level = debug\n[rule r]\nhook = s3\nmatch = *\nverify = false\n{rule}")
    env = environment_with(variables | {"ONNXFUSE_S3_WEBHOOK_SECRET": SECRET})
    with (
        (folder / "log").open("a") as log,
        serving(folder / "data", f"--config={config}", env=env, stderr=log) as service,
    ):
        yield service


def start_fetch(service: Service) -> str:
    members = {"key": "m.onnx", "sequencer": f"{next(SEQUENCERS):X}"}
    s3 = {"bucket": {"name": "models"}, "object": members}
    event = {"Records": [{"eventSource": "aws:s3", "eventName": "ObjectCreated:Put", "s3": s3}]}
    headers = {"Authorization": f"Bearer {SECRET}"}
    return str(service.request("POST", "/hooks/s3", json=event, headers=headers).json()["jobs"][0])


def ended_fetch(service: Service) -> dict[str, Any]:
    return ended(service, start_fetch(service))


def put_off_fetch(service: Service) -> tuple[dict[str, Any], Callable[[], str]]:
    """The job once it has been put off, and a way to ask for its state later."""
    job_id = start_fetch(service)
    job: dict[str, Any] = {}
    wait_until(lambda: job.update(job_of(service, job_id)) or job.get("error"))
    assert job["error"]["code"] == "upstream_unavailable", job
    return job, lambda: job_of(service, job_id)["state"]


def fetches_late_in_life(service: Service, ends_s: float) -> bool:
    """Whether a whole fetch fitted the second half of the life of credentials that it has now."""
    left_s = ends_s - time.time()
    if left_s < 1:  # The service trusts any credentials for that long.
        return False
    time.sleep(left_s / 2 + 0.01)
    assert ended_fetch(service)["state"] == "succeeded"
    return time.time() < ends_s
