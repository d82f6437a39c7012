"""`optimize` on a service."""

import json
import re
import tarfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection, IncompleteRead
from pathlib import Path, PurePosixPath
from ssl import SSLContext, SSLEOFError
from typing import IO, Any, Unpack
from urllib.parse import urlsplit

from onnxfuse._error import Error, error_of, file_errors
from onnxfuse._job import Model, prepared
from onnxfuse._options import Options
from onnxfuse._result import MODEL_NAME, Result, result_folder
from onnxfuse._upload import BLOCK_BYTES, Form

REPORT_NAMES = ("report.json", "onnxfuse-report.json")  # The second, if the folder has the first.
PROBLEM_BYTES_MAX = 1 << 24


class Client:
    """An onnxfuse service. It uses no proxy and follows no redirect. Threads may share it.

    `timeout_s` limits each silence, of which the longest is the job itself.
    `ssl_context` is for a certificate that the system does not trust.
    """

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        timeout_s: float | None = None,
        ssl_context: SSLContext | None = None,
    ) -> None:
        self._url = urlsplit(url)
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise Error("invalid_option", "the URL must be like http://127.0.0.1:8080")
        if self._url.username is not None:
            raise Error("invalid_option", "the URL must hold no user or password; pass a token")
        token = (token or "").strip()  # One that was read from a file ends in a newline.
        if not re.fullmatch("[!-~]*", token):
            raise Error("invalid_option", "a token is printable ASCII without a space")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._timeout_s = timeout_s
        self._ssl_context = ssl_context

    def optimize(self, model: Model, **options: Unpack[Options]) -> Result:
        """Like `onnxfuse.optimize`. Models run in the service's ONNX Runtime."""
        with prepared(model, options) as job, result_folder() as scratch:
            folder = scratch / "folder"
            with self._answer_to(Form(job)) as answer:
                report = _unpack(answer, folder)
            path = folder if "models" in report else folder / MODEL_NAME
            return Result(scratch, path, report, job)

    def _connection(self) -> HTTPConnection:
        host, timeout_s = self._url.netloc, self._timeout_s
        if self._url.scheme == "https":
            return HTTPSConnection(host, timeout=timeout_s, context=self._ssl_context)
        return HTTPConnection(host, timeout=timeout_s)

    @contextmanager
    def _answer_to(self, form: Form) -> Iterator[HTTPResponse]:
        headers = self._headers | form.headers() | {"Accept": "application/x-tar"}
        try:
            with closing(self._connection()) as connection:
                connection.connect()
                # A service that refuses early may hang up, and has then said why.
                with suppress(ConnectionError, SSLEOFError):
                    connection.request(
                        "POST", f"{self._url.path.rstrip('/')}/optimize", form, headers
                    )
                with connection.getresponse() as answer:
                    if answer.status != 200:
                        raise _refusal(answer)
                    yield answer
        except (OSError, HTTPException, tarfile.TarError) as cause:
            detail = f"no whole answer from {self._url.netloc}: {cause}"
            raise Error("connection_failed", detail) from cause


def _refusal(answer: HTTPResponse) -> Error:
    try:
        return error_of(json.loads(answer.read(PROBLEM_BYTES_MAX)))
    except (ValueError, KeyError, TypeError):  # From a proxy, say.
        detail = f"the answer is not from onnxfuse: {answer.status} {answer.reason}"
        return Error("connection_failed", detail)


def _unpack(answer: HTTPResponse, folder: Path) -> dict[str, Any]:
    """Writes the tar's files into the folder, but for the report, which it returns."""
    report_file = None
    with tarfile.open(fileobj=answer, mode="r|", bufsize=1 << 16) as tar:
        for member in tar:
            name = PurePosixPath(member.name)
            if not (member.isfile() or member.isdir()) or name.is_absolute() or ".." in name.parts:
                raise tarfile.TarError(f"{member.name!r} is no plain file inside the result")
            _write(tar.extractfile(member), folder / name)
            if member.name in REPORT_NAMES:  # The service's own comes last.
                report_file = folder / name
    # A tar that is cut between two members looks whole.
    answer.read()
    if answer.length:
        raise IncompleteRead(b"", answer.length)
    if report_file is None:
        raise tarfile.TarError("it has no report")
    report: dict[str, Any] = json.loads(report_file.read_bytes())
    report_file.unlink()
    return report


def _write(content: IO[bytes] | None, path: Path) -> None:
    """None makes a folder. A full disk must not pass for a lost connection, nor the reverse."""
    with file_errors():
        (path.parent if content else path).mkdir(parents=True, exist_ok=True)
        if not content:
            return
        file = path.open("wb")
    with file:
        while block := content.read(BLOCK_BYTES):
            with file_errors():
                file.write(block)
                file.flush()
