"""Submits stored jobs, looks into the store, and holds a job in a state for as long as needed."""

import fcntl
import signal
import sqlite3
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.e2e.models import GELU
from tests.e2e.service import Service, serving, wait_until
from tests.support.program import BINARY, HANG_TIMEOUT_S

ENDED = {"succeeded", "failed", "cancelled"}


def submit(service: Service, model: bytes = GELU, **fields: Any) -> str:
    response = service.request("POST", "/jobs", files={"model": ("m.onnx", model)}, data=fields)
    assert response.status_code == 202, response.text
    return response.json()["id"]


def job_of(service: Service, job_id: str) -> dict[str, Any]:
    return service.request("GET", f"/jobs/{job_id}").json()


def ended(service: Service, job_id: str) -> dict[str, Any]:
    wait_until(lambda: job_of(service, job_id)["state"] in ENDED)
    return job_of(service, job_id)


def listed(service: Service, **params: Any) -> list[str]:
    return [job["id"] for job in service.request("GET", "/jobs", params=params).json()["jobs"]]


def sql(data_dir: Path, statement: str, *parameters: Any) -> list[Any]:
    path = data_dir / "jobs/jobs.db"
    with closing(sqlite3.connect(path, timeout=HANG_TIMEOUT_S, isolation_level=None)) as database:
        return database.execute(statement, parameters).fetchall()


def stray_files(data_dir: Path) -> set[str]:
    """Files that are neither the database nor a job's result. For when every job has ended."""
    results = sql(data_dir, "SELECT id FROM jobs WHERE result_bytes > 0")
    needed = {f"jobs/files/{job_id}.result" for (job_id,) in results}
    needed |= {"jobs", "jobs/files", "jobs/jobs.db", "jobs/jobs.db-wal", "jobs/jobs.db-shm"}
    needed.add("jobs/reserve")
    return {str(path.relative_to(data_dir)) for path in data_dir.rglob("*")} - needed


@contextmanager
def held_in_queue(data_dir: Path) -> Iterator[None]:
    """Jobs submitted inside start only afterwards, as if they had been put off."""
    sql(
        data_dir,
        "CREATE TRIGGER hold AFTER INSERT ON jobs"
        " BEGIN UPDATE jobs SET not_before_ms = 1 << 62 WHERE id = new.id; END",
    )
    yield
    sql(data_dir, "DROP TRIGGER hold")
    sql(data_dir, "UPDATE jobs SET not_before_ms = 0")


@contextmanager
def held_running(data_dir: Path, job_id: str) -> Iterator[None]:
    """Once this queued job starts it gets no further, as a lease makes its open() wait."""
    with (data_dir / f"jobs/files/{job_id}.0").open("rb") as model:
        fcntl.fcntl(model, fcntl.F_SETSIG, signal.SIGURG)  # Ignored, where SIGIO would kill us.

        def take_lease() -> bool:
            try:
                fcntl.fcntl(model, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            except BlockingIOError:  # The upload is still open.
                return False
            return True

        wait_until(take_lease)
        yield


@dataclass
class LocalStore:
    """What tests need of any store. The tests of replicas have it for the shared one."""

    data_dir: Path

    def serving(self, *args: str) -> AbstractContextManager[Service]:
        return serving(self.data_dir, *args)

    def held_in_queue(self) -> AbstractContextManager[None]:
        return held_in_queue(self.data_dir)

    def held_running(self, job_id: str) -> AbstractContextManager[None]:
        return held_running(self.data_dir, job_id)

    def stray_files(self) -> set[str]:
        return stray_files(self.data_dir)


@contextmanager
def killed_afterwards(data_dir: Path, *args: str, wrapper: Sequence[str] = ()) -> Iterator[Service]:
    command = [*wrapper, BINARY, "serve", "--listen", "127.0.0.1:0", "--data-dir", data_dir, *args]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Service(process, process.stdout.readline().split()[-1], data_dir.resolve())
        finally:
            process.kill()
