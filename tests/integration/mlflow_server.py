"""A real MLflow server on loopback, and its own client."""

import base64
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
BIN = CACHE / "onnxfuse/tools/mlflow/bin"
TIMEOUT_S = 180


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def fetch(method: str, url: str, **options: Any) -> requests.Response:
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, timeout=TIMEOUT_S, **options)


@dataclass
class Mlflow:
    url: str
    artifacts: Path
    client: subprocess.Popen[str]

    def api(self, method: str, path: str, **fields: Any) -> Any:
        where = "params" if method == "GET" else "json"
        response = fetch(method, f"{self.url}/api/2.0/mlflow/{path}", **{where: fields})
        assert response.ok, response.text
        return response.json()

    def call(self, function: str, *arguments: Any) -> Any:
        """Runs a function of mlflow_client.py."""
        assert self.client.stdin
        assert self.client.stdout
        print(json.dumps([function, arguments]), file=self.client.stdin, flush=True)
        answer = json.loads(self.client.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def register(self, name: str, source: str, **fields: Any) -> str:
        fetch("POST", f"{self.url}/api/2.0/mlflow/registered-models/create", json={"name": name})
        reply = self.api("POST", "model-versions/create", name=name, source=source, **fields)
        return str(reply["model_version"]["version"])

    def our_experiment(self) -> str | None:
        found = self.api("POST", "experiments/search", max_results=1, filter="name = 'onnxfuse'")
        return next((each["experiment_id"] for each in found.get("experiments", [])), None)

    def versions(self, name: str) -> dict[str, dict[str, str]]:
        """The tags of each, by number."""
        return {
            version["version"]: {
                tag["key"]: tag.get("value", "") for tag in version.get("tags", [])
            }
            for version in self.api("GET", "model-versions/search").get("model_versions", [])
            if version["name"] == name
        }


def answers(url: str) -> bool:
    with suppress(requests.ConnectionError):
        return fetch("GET", f"{url}/health").ok
    return False


@contextmanager
def running_mlflow(folder: Path) -> Iterator[Mlflow]:
    assert (BIN / "mlflow").exists(), "run scripts/get-mlflow"
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    environment = {key: value for key, value in os.environ.items() if "MLFLOW" not in key} | {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ALLOWED_HOST_ADDRESSED_ARTIFACT_SCHEMES": "http,mlflow-artifacts",
        "MLFLOW_WEBHOOK_ALLOWED_SCHEMES": "http",
        "MLFLOW_WEBHOOK_ALLOW_PRIVATE_IPS": "true",
        "MLFLOW_WEBHOOK_CACHE_TTL": "0",
        "MLFLOW_WEBHOOK_REQUEST_MAX_RETRIES": "0",
        "MLFLOW_WEBHOOK_SECRET_ENCRYPTION_KEY": base64.urlsafe_b64encode(bytes(32)).decode(),
        "no_proxy": "127.0.0.1",
    }
    command = [
        *(str(BIN / "mlflow"), "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"),
        f"--backend-store-uri=sqlite:///{folder}/mlflow.db",
        f"--artifacts-destination={folder}/artifacts",
    ]
    log = folder / "mlflow.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as server,
        subprocess.Popen(
            [BIN / "python", "-P", Path(__file__).with_name("mlflow_client.py")],
            cwd=folder,
            env=environment | {"MLFLOW_TRACKING_URI": url},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            text=True,
        ) as client,
    ):
        try:
            deadline = time.monotonic() + TIMEOUT_S
            while not answers(url):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield Mlflow(url, folder / "artifacts", client)
        finally:
            client.kill()
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
