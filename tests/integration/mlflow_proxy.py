"""A proxy before MLflow that can hold or change a request."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any

from tests.integration.mlflow_server import TIMEOUT_S, fetch
from tests.support.loopback import listening


@dataclass
class Hold:
    """Stops the first request that has `mark` in "METHOD path", or else its answer."""

    mark: str
    stops_answer: bool = False
    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)
    forwarded: threading.Event = field(default_factory=threading.Event)

    def __call__(self, line: str, body: bytes, forward: Callable[[bytes], Any]) -> Any:
        if self.mark not in line or self.reached.is_set():
            return forward(body)
        if self.stops_answer:
            forward(body)
        self.reached.set()
        if self.released.wait(TIMEOUT_S) and not self.stops_answer:
            forward(body)
        self.forwarded.set()
        return None


@contextmanager
def proxy(
    target: str, meddle: Callable[..., Any], authorization: str | None = None
) -> Iterator[str]:
    """`meddle` is called as a Hold is. If it gives None, the request gets no answer."""

    def relay(handler: BaseHTTPRequestHandler, body: bytes) -> None:
        if handler.headers.get("Authorization") != authorization:
            handler.send_error(401)
            return
        headers = {"Content-Type": handler.headers.get("Content-Type")}
        answer = meddle(
            f"{handler.command} {handler.path}",
            body,
            lambda data: fetch(handler.command, target + handler.path, data=data, headers=headers),
        )
        if answer is not None:
            handler.send_response(answer.status_code)
            handler.send_header("Content-Length", str(len(answer.content)))
            handler.end_headers()
            handler.wfile.write(answer.content)

    with listening(relay) as url:
        yield url
