"""Each allocation and each write of a job fails in turn, in one live service."""

import http.client
import io
import json
import os
import re
import sqlite3
import tarfile
import time
from collections import Counter
from contextlib import closing, nullcontext
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
import urllib3

from tests.e2e.folders import zipped
from tests.e2e.jobs import held_in_queue, stray_files
from tests.e2e.models import GELU, gelu_model, with_external_data
from tests.e2e.service import serving
from tests.e2e.wire import read_log
from tests.faults.injection import DISK_FAULTS, FAULTY, NO_MEMORY, NO_MEMORY_FOR_LONG, NO_SPACE
from tests.support.program import HANG_TIMEOUT_S
from tests.support.projections import one_block

# With one place and one worker, a job that kept either would stop the next.
FLAGS = ["--workers", "1", "--max-waiting-jobs", "1"]
# A connection and a request each take one allocation before there is anyone to answer.
HANG_UPS_PER_REQUEST = 2
RETRY_AT_ONCE = """CREATE TRIGGER hurry AFTER UPDATE OF not_before_ms ON jobs
    BEGIN UPDATE jobs SET not_before_ms = 0 WHERE id = new.id; END"""


def form(model, data, **options):
    fields = [("model", ("m.onnx", model)), ("options", json.dumps({"passes": ["gelu"]} | options))]
    return urllib3.encode_multipart_formdata(fields + [("data", file) for file in data.items()])


PLAIN = form(GELU, {})
SPLIT = form(*with_external_data("a.bin", "b.bin"), external_data="always")
FOLDER = form(zipped({"a.onnx": GELU, "b/c.onnx": GELU, "d/": b"", "e": b"{}"}), {})
LARGE = form(gelu_model(width=256).SerializeToString(), {}, external_data="always")
SPILLED = form(one_block(320, transposed=True).SerializeToString(), {}, passes=["attention"])


class FailedError(Exception):
    """A request or a job has failed, with this message."""


def without_timings(report):
    return json.loads(
        report, object_hook=lambda own: own | {"timings_ms": None} if "timings_ms" in own else own
    )


def content_of(response, body):
    """All of a result that is the same each time."""
    counts = json.loads(response.headers["X-Fusion-Counts"])
    if response.headers["Content-Type"] != "application/x-tar":
        return counts, body
    with tarfile.open(fileobj=io.BytesIO(body)) as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}
    return counts, files | {"report.json": without_timings(files["report.json"])}


def wait_briefly(condition):
    """wait_until, with naps short enough for thousands of runs."""
    deadline = time.monotonic() + HANG_TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.0005)


class Client:
    """It waits by looking into the database, as polling the service would add calls without end."""

    def __init__(self, service, database, injector):
        self.service = service
        self.injector = injector
        self.database = database
        self.idle_descriptors = self.count_descriptors()

    def count_descriptors(self):
        return len(os.listdir(f"/proc/{self.service.process.pid}/fd"))

    def rows(self, statement, *parameters):
        return self.database.execute(statement, parameters).fetchall()

    def is_idle(self):
        due = self.rows("SELECT 1 FROM jobs WHERE finished_ms IS NULL AND not_before_ms = 0")
        return not due and self.count_descriptors() == self.idle_descriptors

    def call(self, method, path, upload=(None, "")):
        """Returns once all that it set off has ended, so a leaked descriptor fails it."""
        connection = http.client.HTTPConnection(
            urlsplit(self.service.url).netloc, timeout=HANG_TIMEOUT_S
        )
        try:
            connection.request(method, path, upload[0], {"Content-Type": upload[1]})
            response = connection.getresponse()
            body = response.read()
        finally:
            connection.close()
            wait_briefly(self.is_idle)
        if response.status >= 300:
            problem = json.loads(body)
            assert response.status == (507 if problem["code"] == "no_space" else 500), problem
            raise FailedError(problem["detail"])
        return response, body

    def optimize(self, upload):
        response, body = self.call("POST", "/optimize", upload)
        job_id = response.headers["X-Job-Id"]
        wait_briefly(
            lambda: self.injector.has_struck or self.rows("SELECT 1 FROM jobs WHERE id = ?", job_id)
        )
        return content_of(response, body)

    def store(self, upload):
        job_id = json.loads(self.call("POST", "/jobs", upload)[1])["id"]
        ((error,),) = self.rows("SELECT error FROM jobs WHERE id = ?", job_id)
        if error:
            raise FailedError(json.loads(error)["detail"])
        return content_of(*self.call("GET", f"/jobs/{job_id}/model"))

    def take_jobs(self):
        """Empties the store, in which every job must be whole and every file a job's result."""
        results = self.rows("SELECT id || '.result' FROM jobs WHERE result_bytes > 0")
        files = self.service.data_dir / "jobs/files"
        assert {(path.name,) for path in files.iterdir()} == set(results)
        for (name,) in results:
            (files / name).unlink()
        jobs = self.rows("DELETE FROM jobs RETURNING state, error, options, counters, report")
        assert all(error for state, error, *_ in jobs if state == "failed")
        return [
            [without_timings(document) for document in documents]
            for state, _, *documents in jobs
            if state == "succeeded"
        ]


@pytest.fixture
def client(injector, tmp_path):
    data_dir, log = tmp_path / "data", tmp_path / "log"
    options = {"binary": FAULTY, "env": injector.environment}
    with (
        log.open("w") as stderr,
        serving(data_dir, *FLAGS, stderr=stderr, **options) as service,
        closing(sqlite3.connect(data_dir / "jobs/jobs.db", HANG_TIMEOUT_S)) as database,
    ):
        database.isolation_level = None
        database.execute("PRAGMA synchronous = OFF")
        database.execute(RETRY_AT_ONCE)
        yield Client(service, database, injector)
        assert not stray_files(data_dir)
    assert read_log(log, "stopped")  # And every line is JSON.


def sweep(client, fault, job, stride=1):
    """Counts the runs by how they ended."""
    expected, expected_next = job(), client.optimize(PLAIN)
    expected_jobs = client.take_jobs()
    outcomes = Counter()
    for place in client.injector.places(stride):
        with client.injector.failing(fault, place):
            try:
                assert job() == expected
                outcome = "succeeded"
            except FailedError as failure:
                outcome = "failed" if re.search(fault.cause, str(failure)) else str(failure)
            except ConnectionError:
                outcome = "hung_up"
            assert outcome in ("succeeded", "failed", "hung_up")
            assert outcome == "succeeded" or client.injector.has_struck
        outcomes[outcome] += 1
        assert client.optimize(PLAIN) == expected_next
        assert all(each in expected_jobs for each in client.take_jobs())
    print(outcomes)
    return outcomes


@pytest.mark.parametrize("upload", [PLAIN, SPLIT], ids=["model", "tar"])
def test_heap_in_optimize(client, upload):
    outcomes = sweep(client, NO_MEMORY, lambda: client.optimize(upload))
    # Most belong to the record, whose thread takes turns with the answer's in no fixed order.
    assert outcomes.total() > 300
    assert outcomes["failed"] > 10
    assert outcomes["hung_up"] <= HANG_UPS_PER_REQUEST


def test_heap_in_a_folder(client):
    """Most of its many allocations are those of a single model again."""
    outcomes = sweep(client, NO_MEMORY, lambda: client.optimize(FOLDER), stride=11)
    assert outcomes["failed"] > 10
    assert outcomes["hung_up"] <= HANG_UPS_PER_REQUEST


def test_heap_in_a_stored_job(client):
    outcomes = sweep(client, NO_MEMORY, lambda: client.store(SPLIT))
    assert outcomes["failed"] > 100
    # There are two requests. The second's calls are not always at the same places.
    assert outcomes["hung_up"] <= 2 * 2 * HANG_UPS_PER_REQUEST


def test_heap_that_stays_empty_while_a_failure_is_handled(client):
    outcomes = sweep(client, NO_MEMORY_FOR_LONG, lambda: client.store(PLAIN))
    assert outcomes["hung_up"] > 100


@pytest.mark.parametrize("route", ["optimize", "store"])
@pytest.mark.parametrize("fault", DISK_FAULTS, ids=lambda fault: fault.name)
def test_disk(client, fault, route):
    outcomes = sweep(client, fault, lambda: getattr(client, route)(LARGE))
    assert not outcomes["hung_up"]
    assert bool(outcomes["failed"]) == bool(fault.error)
    assert set(client.injector.failed_calls) >= {"write", "pwrite64"}


@pytest.mark.parametrize("fault", [NO_MEMORY, NO_SPACE], ids=lambda fault: fault.name)
def test_weights_that_go_through_a_spill_file(client, fault):
    assert client.optimize(SPILLED)[0]["attention"] == 1
    outcomes = sweep(client, fault, lambda: client.optimize(SPILLED))
    assert outcomes["failed"] > 10
    assert outcomes["hung_up"] <= HANG_UPS_PER_REQUEST


@pytest.mark.parametrize("call", ["open64", "linkat", "fsync", "fdatasync", "close"])
@pytest.mark.parametrize("fault", DISK_FAULTS[:3], ids=lambda fault: fault.name)
def test_rare_calls_in_a_stored_job(client, fault, call):
    """SQLite writes more pages in some runs, so a sweep of all calls may step over a lone one."""
    outcomes = sweep(client, replace(fault, only=call), lambda: client.store(LARGE))
    assert not outcomes["hung_up"]
    assert set(client.injector.failed_calls) == {call}


@pytest.mark.parametrize("state", ["queued", "succeeded"])
@pytest.mark.parametrize("fault", DISK_FAULTS[:3], ids=lambda fault: fault.name)
def test_delete_that_fails_loses_nothing(client, fault, state):
    expected = client.optimize(PLAIN)
    refusals = []
    for place in client.injector.places():
        client.take_jobs()
        with held_in_queue(client.service.data_dir) if state == "queued" else nullcontext():
            path = "/jobs/" + json.loads(client.call("POST", "/jobs", PLAIN)[1])["id"]
            try:
                with client.injector.failing(fault, place):
                    client.call("DELETE", path)
                continue
            except FailedError as failure:
                refusals.append(str(failure))
        wait_briefly(client.is_idle)
        assert content_of(*client.call("GET", f"{path}/model")) == expected
    assert client.injector.failed_calls
    assert all(re.search(fault.cause, refusal) for refusal in refusals)
    # One lack of room is overcome with the reserve.
    assert bool(refusals) == (fault is not NO_SPACE)
