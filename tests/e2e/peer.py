"""A scripted HTTP server on loopback, for the service to make requests to."""

import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic

Answer = Callable[[BaseHTTPRequestHandler], None]


@dataclass
class Heard:
    method: str
    target: str
    headers: dict[str, str]  # By name in lower case.
    body: bytes
    client_port: int
    at_s: float


@dataclass
class Peer:
    url: str = ""
    answers: dict[str, list[Answer]] = field(default_factory=dict)
    heard: list[Heard] = field(default_factory=list)

    def at(self, path: str, *answers: Answer) -> str:
        """They are given in turn, and the last one for ever."""
        self.answers[path] = list(answers)
        return self.url + path

    def heard_at(self, path: str) -> list[Heard]:
        return [heard for heard in self.heard if heard.target.partition("?")[0] == path]


def reply(status: int = 200, body: bytes = b"", **headers: object) -> Answer:
    def answer(handler: BaseHTTPRequestHandler) -> None:
        handler.send_response(status)
        for name, value in ({"content_length": len(body)} | headers).items():
            if value is not None:
                handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(body)
        handler.close_connection = "content_length" in headers

    return answer


def silence(handler: BaseHTTPRequestHandler) -> None:
    """Until the client hangs up."""
    handler.rfile.read(1)
    handler.close_connection = True


@contextmanager
def running_peer(tls: ssl.SSLContext | None = None) -> Iterator[Peer]:
    peer = Peer()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle(self) -> None:
            with suppress(OSError):
                super().handle()

        def serve(self) -> None:
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            answers = peer.answers.get(self.path.partition("?")[0], [reply(404)])
            answer = answers.pop(0) if len(answers) > 1 else answers[0]
            port = self.client_address[1]
            peer.heard.append(Heard(self.command, self.path, headers, body, port, monotonic()))
            answer(self)

        do_GET = do_POST = do_PUT = do_DELETE = serve  # noqa: N815

        def log_message(self, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(64)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        peer.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield peer
        finally:
            server.shutdown()
