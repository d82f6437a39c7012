"""The optimizer as a service on loopback. Starting the program takes longer than a small job."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode, urlsplit

import onnx

from tests.e2e.service import serving
from tests.support.program import HANG_TIMEOUT_S


class OptimizerError(Exception):
    """The service refused a model, or gave no answer."""


@dataclass
class Optimizer:
    address: str

    def optimize(
        self, model: onnx.ModelProto, options: dict[str, str]
    ) -> tuple[onnx.ModelProto, list[str]]:
        """The result, and the passes that rewrote something."""
        path = f"/optimize?{urlencode(options)}"
        body, counts = self._request("POST", path, model.SerializeToString())
        return onnx.load_from_string(body), [name for name, n in json.loads(counts).items() if n]

    def is_alive(self) -> bool:
        try:
            self._request("GET", "/healthz")
        except OptimizerError:
            return False
        return True

    def _request(self, method: str, path: str, data: bytes | None = None) -> tuple[bytes, str]:
        with closing(HTTPConnection(self.address, timeout=HANG_TIMEOUT_S)) as connection:
            try:
                connection.request(method, path, data)
                response = connection.getresponse()
                body = response.read()
            except (OSError, HTTPException) as error:
                raise OptimizerError(repr(error)) from error
        if response.status != 200:
            raise OptimizerError(body.decode(errors="replace"))
        return body, response.getheader("X-Fusion-Counts", "{}")


@contextmanager
def started() -> Iterator[Optimizer]:
    flags = ("--workers", "1", "--log-level", "error")
    with TemporaryDirectory() as folder, serving(Path(folder), *flags) as service:
        yield Optimizer(urlsplit(service.url).netloc)
