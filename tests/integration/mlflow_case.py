"""One test's own model in MLflow, and the service that is hooked to it."""

import base64
import hmac
import json
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import requests

from tests.e2e.jobs import ended, listed
from tests.e2e.models import gelu_model
from tests.e2e.service import Service, serving, wait_until
from tests.e2e.verifying import PYTHON
from tests.integration.mlflow_server import Mlflow

SECRET = "whsec_taken as typed"
X = np.random.default_rng(1).normal(size=(2, 32)).tolist()
UNVERIFIED = "verify = false\npublish_unverified = true"


class Case:
    """A model name, a rule for it alone, and a folder in MLflow's store that a test may change."""

    def __init__(self, mlflow: Mlflow, saved: Path, tmp_path: Path) -> None:
        self.mlflow, self.tmp_path, self.key = mlflow, tmp_path, uuid.uuid4().hex
        self.name = f'{self.key} modèle\'s & "co"+'
        # MLflow takes a path as a source only along with the run that it belongs to.
        info = mlflow.api("POST", "runs/create", experiment_id="0")["run"]["info"]
        self.run = {"run_id": info["run_id"]}
        self.root = info["artifact_uri"].removeprefix("mlflow-artifacts:/") + "/net"
        self.uri = f"mlflow-artifacts:/{self.root}"
        self.folder = shutil.copytree(saved, mlflow.artifacts / self.root)
        self.data_dir = tmp_path / "data"

    def arguments(
        self, rule: str = UNVERIFIED, url: str | None = None, scan: str = "0"
    ) -> tuple[str, ...]:
        config = self.tmp_path / "onnxfuse.ini"
        config.write_text(
            f"mlflow_url = {url or self.mlflow.url}/\nmlflow_webhook_secret = {SECRET}\n"
            f"mlflow_scan_s = {scan}\n[rule ours]\nhook = mlflow\nmatch = {self.key}*\n{rule}\n"
        )
        return ("--config", str(config), *PYTHON)

    @contextmanager
    def hooked(
        self, *more: str, start: Callable[..., Any] = serving, **settings: Any
    ) -> Iterator[Service]:
        with start(self.data_dir, *self.arguments(**settings), *more) as service:
            self.webhook = self.mlflow.api(
                "POST",
                "webhooks",
                name=self.key,
                url=f"{service.url}/hooks/mlflow",
                secret=SECRET,
                events=[{"entity": "MODEL_VERSION", "action": "CREATED"}],
            )["webhook"]["webhook_id"]
            try:
                yield service
            finally:
                self.mlflow.api("DELETE", f"webhooks/{self.webhook}")

    def register(self, source: str | None = None, **fields: Any) -> Any:
        return self.mlflow.register(
            self.name, source or self.uri, **(fields if source else self.run)
        )

    def versions(self) -> dict[str, Any]:
        return self.mlflow.versions(self.name)

    def event(self, version: str = "1", **data: Any) -> dict[str, Any]:
        return {
            "entity": "model_version",
            "action": "created",
            "timestamp": datetime.now(UTC).isoformat(),
            "data": {"name": self.name, "version": version, **data},
        }

    def assert_one_result(self, number: str = "2") -> None:
        assert self.versions().keys() == {"1", number}
        predicted = self.mlflow.call("predict", f"models:/{self.model_id(number)}", X)
        np.testing.assert_allclose(predicted, expected(), atol=1e-5)

    def model_id(self, number: str) -> Any:
        reply = self.mlflow.api("GET", "model-versions/get", name=self.name, version=number)
        return reply["model_version"]["source"].removeprefix("models:/")

    def wait_for_scan(self) -> None:
        """Until one has begun and ended: it picks up a version that has no files."""
        name = f"{self.key} {uuid.uuid4().hex}"
        self.mlflow.register(name, f"{self.uri}/nothing", **self.run)
        wait_until(lambda: "onnxfuse.handled" in self.mlflow.versions(name)["1"])


def expected() -> Any:
    session = onnxruntime.InferenceSession(gelu_model(width=32).SerializeToString())
    return session.run(None, {"x": np.array(X, np.float32)})[0]


def only_job(service: Service) -> Any:
    wait_until(lambda: listed(service))
    [job_id] = listed(service)
    return ended(service, job_id)


def deliver(
    service: Service, event: Any, secret: str = SECRET, age_s: int = 0, tail: bytes = b""
) -> requests.Response:
    body = json.dumps(event).encode()
    timestamp = str(int(time.time()) - age_s)
    mac = hmac.digest(secret.encode(), f"id.{timestamp}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "X-MLflow-Delivery-Id": "id",
        "X-MLflow-Timestamp": timestamp,
        "X-MLflow-Signature": "v1," + base64.b64encode(mac).decode(),
    }
    return service.request("POST", "/hooks/mlflow", data=body + tail, headers=headers)
