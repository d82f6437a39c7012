"""The optimizer as a service on loopback. Starting the program takes longer than a small job."""

import json
import tarfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode, urlsplit

import onnx

from tests.e2e.service import serving
from tests.support.program import HANG_TIMEOUT_S, Result


class OptimizerError(Exception):
    """The service refused a model, or gave no answer."""


@dataclass
class Optimizer:
    address: str

    def optimize(self, model: onnx.ModelProto, options: dict[str, str]) -> Result:
        body = self._request("POST", f"/optimize?{urlencode(options)}", model.SerializeToString())
        with tarfile.open(fileobj=BytesIO(body)) as tar:
            files = {each.name: body[each.offset_data :][: each.size] for each in tar}
        return Result(files["model.onnx"], json.loads(files["report.json"]))

    def is_alive(self) -> bool:
        try:
            self._request("GET", "/healthz")
        except OptimizerError:
            return False
        return True

    def _request(self, method: str, path: str, data: bytes | None = None) -> bytes:
        with closing(HTTPConnection(self.address, timeout=HANG_TIMEOUT_S)) as connection:
            try:
                connection.request(
                    method, path, data, {"Accept": "application/x-tar"} if data else {}
                )
                response = connection.getresponse()
                body = response.read()
            except (OSError, HTTPException) as error:
                raise OptimizerError(repr(error)) from error
        if response.status != 200:
            raise OptimizerError(body.decode(errors="replace"))
        return body


@contextmanager
def started() -> Iterator[Optimizer]:
    flags = ("--workers", "1", "--log-level", "error")
    with TemporaryDirectory() as folder, serving(Path(folder), *flags) as service:
        yield Optimizer(urlsplit(service.url).netloc)
