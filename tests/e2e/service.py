"""Runs the program as a command, or as a service on a free loopback port."""

import json
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests

from tests.e2e.contract import check_response
from tests.e2e.models import GELU
from tests.support.program import BINARY, HANG_TIMEOUT_S


def run(*args: str | Path, **options: Any) -> subprocess.CompletedProcess[Any]:
    options = {"capture_output": True, "text": True, "timeout": HANG_TIMEOUT_S} | options
    return subprocess.run([BINARY, *args], check=False, **options)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + HANG_TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


@dataclass
class Service:
    process: subprocess.Popen[str]
    url: str
    data_dir: Path

    def request(self, method: str, path: str, **options: Any) -> requests.Response:
        """Every response is checked against the contract."""
        with requests.Session() as session:
            session.trust_env = False  # No proxy.
            response = session.request(method, self.url + path, timeout=HANG_TIMEOUT_S, **options)
        check_response(response)
        return response

    def post(self, **options: Any) -> requests.Response:
        return self.request("POST", "/optimize", **options)

    def optimize(self, model: bytes = GELU, **fields: Any) -> requests.Response:
        return self.post(files={"model": ("model.onnx", model)}, data=fields)

    def report(self, model: bytes = GELU, **fields: Any) -> dict[str, Any]:
        response = self.post(
            files={"model": ("model.onnx", model)},
            data=fields,
            headers={"Accept": "application/json"},
        )
        assert response.status_code == 200, response.text
        return response.json()

    def curl(self, *args: str, path: str = "/optimize") -> bytes:
        command = ["curl", "-sS", "--noproxy", "*", *args, self.url + path]
        return subprocess.check_output(command, timeout=HANG_TIMEOUT_S)

    def connect(self) -> socket.socket:
        address = urlsplit(self.url)
        return socket.create_connection((address.hostname, address.port), HANG_TIMEOUT_S)

    def metrics(self) -> dict[str, float]:
        """Keyed by the name, without its prefix, and the labels as they are printed."""
        lines = self.request("GET", "/metrics").text.splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name.removeprefix("onnxfuse_"): float(value) for name, _, value in samples}

    def open_uploads(self) -> int:
        """Uploads have no names, so only the descriptors show them."""
        count = 0
        for descriptor in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                count += descriptor.readlink().parent == self.data_dir
        return count

    def peak_memory_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024


@contextmanager
def serving(data_dir: Path, *args: str, binary: Path = BINARY, **options: Any) -> Iterator[Service]:
    command = [binary, "serve", "--listen", "127.0.0.1:0", "--data-dir", data_dir, *args]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            announcement = process.stdout.readline()
            assert re.match(r"onnxfuse listening on https?://127\.0\.0\.1:", announcement)
            yield Service(process, announcement.split()[-1], data_dir.resolve())
            process.send_signal(signal.SIGTERM)
            # In a sanitized build this is also the check for leaks.
            assert process.wait(HANG_TIMEOUT_S) == 0
        finally:
            process.kill()


def counts(response: requests.Response) -> dict[str, int]:
    assert response.status_code == 200, response.text
    return json.loads(response.headers["X-Fusion-Counts"])


def detail(response: requests.Response, status: int, code: str) -> str:
    """The sentence of a problem document, which must have this status and code."""
    assert response.status_code == status, response.content[:500]
    problem = response.json()
    assert (problem["status"], problem["code"]) == (status, code)
    return problem["detail"]
