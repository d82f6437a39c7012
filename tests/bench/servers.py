"""Starts a server on loopback and reads its CPU time and memory."""

import http.client
import os
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .setting import BenchmarkError, Setting

HOST = "127.0.0.1"
START_TIMEOUT_SECONDS = 10
ANSWER_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Server:
    """A running server."""

    pid: int
    url: str

    def cpu_seconds(self) -> float:
        """Returns the user and system time so far, of threads that have ended too."""
        after_name = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2]
        user_ticks, system_ticks = after_name.split()[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")

    def peak_bytes(self) -> int:
        """Returns VmHWM, which unlike ru_maxrss starts afresh at exec."""
        return self._status_bytes("VmHWM:")

    def resident_bytes(self) -> int:
        return self._status_bytes("VmRSS:")

    def descriptors(self) -> int:
        return len(list(Path(f"/proc/{self.pid}/fd").iterdir()))

    def _status_bytes(self, key: str) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(key)[2].split()[0]) * 1024


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until_listening(process: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return True
        time.sleep(0.02)
    return False


@contextmanager
def serving(command: Sequence[str | Path], port: int, folder: Path) -> Iterator[Server]:
    """Runs a command that listens on `port`, with its spool files and its log in `folder`."""
    log_path = folder / f"server-{port}.log"
    environment = os.environ | {"TMPDIR": str(folder)}
    with log_path.open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
    try:
        if not wait_until_listening(process, port):
            raise BenchmarkError(f"{command[0]} did not start: {log_path.read_text().strip()}")
        yield Server(process.pid, f"http://{HOST}:{port}")
    finally:
        process.terminate()
        process.wait()


def fresh_service(
    setting: Setting, *flags: str, data_dir: Path | None = None
) -> AbstractContextManager[Server]:
    port = free_port()
    data_dir = data_dir or setting.scratch / f"data-{port}"
    place = ["--listen", f"{HOST}:{port}", "--data-dir", str(data_dir)]
    return serving([setting.program, "serve", *place, *flags], port, setting.scratch)


def fresh_echo(setting: Setting) -> AbstractContextManager[Server]:
    port = free_port()
    return serving([setting.tool("echo_server"), str(port)], port, setting.scratch)


def exchange(server: Server, path: str, body: bytes | None = None) -> tuple[int, bytes]:
    """One request on a connection of its own."""
    address = server.url.removeprefix("http://")
    with closing(http.client.HTTPConnection(address, timeout=ANSWER_TIMEOUT_SECONDS)) as connection:
        connection.request("GET" if body is None else "POST", path, body)
        response = connection.getresponse()
        return response.status, response.read()
