"""A PostgreSQL cluster of the tests' own, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg

from tests.e2e.service import wait_until
from tests.integration.seaweed import CACHE
from tests.support.program import HANG_TIMEOUT_S

# PostgreSQL refuses to run as root.
NOBODY = 65534
AS_USER: dict[str, Any] = (
    {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
)


def find_programs(folder: Path) -> Path:
    pattern = "usr/lib/postgresql/*/bin/initdb"
    if installed := shutil.which("initdb") or max(Path("/").glob(pattern), default=None):
        return Path(installed).resolve().parent
    unpacked = CACHE / "onnxfuse/tools/postgres"
    assert unpacked.exists(), "run scripts/get-postgres"
    # A copy, as nobody may not enter root's home.
    return next(shutil.copytree(unpacked, folder / "programs", symlinks=True).glob(pattern)).parent


class Postgres:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "log"
        self.programs = find_programs(folder)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        flags = ["--username=tests", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        command = [str(self.programs / "initdb"), *flags, "data"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **AS_USER)
        self.start()

    def url(self, database: str, port: int | None = None) -> str:
        return f"postgresql://tests@127.0.0.1:{port or self.port}/{database}?sslmode=disable"

    def sql(self, database: str, statement: str) -> list[Any]:
        options = "-c search_path=onnxfuse"
        with psycopg.connect(self.url(database), autocommit=True, options=options) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def start(self) -> None:
        flags = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", "jit=off"]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [str(self.programs / "postgres"), *flags], cwd=self.folder, stderr=log, **AS_USER
            )
        wait_until(self.answers)

    def answers(self) -> bool:
        assert self.process.poll() is None, self.log.read_text()[-3000:]
        with suppress(psycopg.OperationalError):
            return bool(self.sql("postgres", "SELECT 1"))
        return False

    def crash(self) -> None:
        """Stops it without a checkpoint, so the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(HANG_TIMEOUT_S)


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="onnxfuse-postgres-") as folder:
        if AS_USER:
            os.chown(folder, NOBODY, NOBODY)
        postgres = Postgres(Path(folder))
        try:
            yield postgres
        finally:
            postgres.crash()
