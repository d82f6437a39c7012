"""A scripted HTTP server on loopback, for the service to make requests to."""

import ssl
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from time import monotonic

from tests.support.loopback import listening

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

    def serve(handler: BaseHTTPRequestHandler, body: bytes) -> None:
        headers = {name.lower(): value for name, value in handler.headers.items()}
        answers = peer.answers.get(handler.path.partition("?")[0], [reply(404)])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        port = handler.client_address[1]
        peer.heard.append(Heard(handler.command, handler.path, headers, body, port, monotonic()))
        answer(handler)

    with listening(serve, tls, keeps_connections=True) as peer.url:
        yield peer


def self_signed(folder: Path) -> ssl.SSLContext:
    """For a server on 127.0.0.1. Its certificate is the file `cert` in the folder."""
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert", folder / "key")
    return tls
