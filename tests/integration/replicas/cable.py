"""A TCP relay between a replica and a real server, which can hold back, lose and count traffic."""

import re
import socket
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

REQUEST_LINE = re.compile(rb"(GET|PUT|POST|DELETE|HEAD) (/\S*) HTTP/1\.1\r\n")


class Cable:
    def __init__(self, server_port: int) -> None:
        self.server_port = server_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.requests: list[tuple[str, str]] = []
        self.sent_bytes: Counter[str] = Counter()
        self.caught: list[re.Match[bytes]] = []
        self._trap: tuple[re.Pattern[bytes], threading.Event | None] | None = None
        self.is_cut = False
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    @contextmanager
    def holding(self, pattern: bytes) -> Iterator[list[re.Match[bytes]]]:
        """What the replica sends that matches arrives only afterwards. Yields the matches."""
        released = threading.Event()
        self.caught = []
        self._trap = (re.compile(pattern), released)
        try:
            yield self.caught
        finally:
            self._trap = None
            released.set()

    def lose_answer_to(self, pattern: bytes) -> None:
        """The server acts on the next match, but the connection breaks instead of answering."""
        self.caught = []
        self._trap = (re.compile(pattern), None)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        is_deaf = threading.Event()
        address = ("127.0.0.1", self.server_port)
        with client, suppress(OSError), socket.create_connection(address) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(
                target=self._answer, args=(server, client, is_deaf), daemon=True
            ).start()
            try:
                while (chunk := client.recv(1 << 20)) and not self.is_cut:
                    self._inspect(chunk, is_deaf)
                    server.sendall(chunk)
            finally:
                server.shutdown(socket.SHUT_RDWR)

    def _inspect(self, chunk: bytes, is_deaf: threading.Event) -> None:
        self.sent_bytes["up"] += len(chunk)
        if line := REQUEST_LINE.match(chunk):
            self.requests.append((line[1].decode(), line[2].decode()))
        trap = self._trap
        if trap and (match := trap[0].search(chunk)):
            self.caught.append(match)
            if trap[1]:
                trap[1].wait()
            else:
                self._trap = None
                is_deaf.set()

    def _answer(
        self, server: socket.socket, client: socket.socket, is_deaf: threading.Event
    ) -> None:
        with suppress(OSError):
            while (chunk := server.recv(1 << 20)) and not is_deaf.is_set():
                self.sent_bytes["down"] += len(chunk)
                client.sendall(chunk)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
