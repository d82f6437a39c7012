"""A reverse proxy that serves a service under a path prefix, and nothing outside it."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

PREFIX = "/tools/fuse"


@contextmanager
def behind_prefix(url: str) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if not self.path.startswith(PREFIX + "/"):
                self.send_error(502)
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(HTTPConnection(urlsplit(url).netloc)) as service:
                path = self.path.removeprefix(PREFIX)
                service.request(self.command, path, body or None, dict(self.headers))
                answer = service.getresponse()
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    if name != "Transfer-Encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.read())

        def do_POST(self) -> None:
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{PREFIX}/"
        finally:
            server.shutdown()
