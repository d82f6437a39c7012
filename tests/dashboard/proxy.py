"""A reverse proxy that serves a service under a path prefix, and nothing outside it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from tests.support.loopback import listening

PREFIX = "/tools/fuse"


@contextmanager
def behind_prefix(url: str) -> Iterator[str]:
    def relay(handler: BaseHTTPRequestHandler, body: bytes) -> None:
        if not handler.path.startswith(PREFIX + "/"):
            handler.send_error(502)
            return
        with closing(HTTPConnection(urlsplit(url).netloc)) as service:
            path = handler.path.removeprefix(PREFIX)
            service.request(handler.command, path, body or None, dict(handler.headers))
            answer = service.getresponse()
            handler.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name != "Transfer-Encoding":
                    handler.send_header(name, value)
            handler.end_headers()
            handler.wfile.write(answer.read())

    with listening(relay) as own_url:
        yield f"{own_url}{PREFIX}/"
