"""An HTTP server on a free loopback port, for as long as a test needs it."""

import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def listening(
    serve: Callable[[BaseHTTPRequestHandler, bytes], None],
    tls: ssl.SSLContext | None = None,
    keeps_connections: bool = False,
) -> Iterator[str]:
    """Yields its URL. `serve` gets each request with its body, on the connection's thread."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1" if keeps_connections else "HTTP/1.0"

        def handle(self) -> None:
            with suppress(OSError):  # The client may hang up, or be killed.
                super().handle()

        def do_GET(self) -> None:
            serve(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))

        do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = do_GET  # noqa: N815

        def log_message(self, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(64)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
