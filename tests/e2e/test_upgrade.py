"""A store that a release wrote opens whole. The tests of replicas run these on PostgreSQL too."""

import hashlib
import io
import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.e2e.jobs import ENDED, LocalStore, ended, job_of, listed, sql, submit
from tests.e2e.service import detail, run, wait_until
from tests.e2e.stores import RELEASES, outgoing_flags, send
from tests.e2e.verifying import PYTHON

# However old the recording is, its jobs must not expire.
FOR_EVER = ("--retention-s", "3650d")


@dataclass
class OldLocalStore(LocalStore):
    """What these tests need of a store beyond the usual."""

    kind = "sqlite"

    def restore(self, folder: Path):
        shutil.copytree(folder / "files", self.data_dir / "jobs/files")
        with closing(sqlite3.connect(self.data_dir / "jobs/jobs.db")) as database:
            database.executescript((folder / "dump.sql").read_text())

    def schema(self):
        rows = sql(self.data_dir, "SELECT name, sql FROM sqlite_schema ORDER BY name")
        spelled = [(name, "".join((text or "").split())) for name, text in rows]
        return spelled, sql(self.data_dir, "PRAGMA user_version")

    def set_version(self, version):
        sql(self.data_dir, f"PRAGMA user_version = {version}")

    def contents(self):
        return {path: path.read_bytes() for path in self.data_dir.rglob("*") if path.is_file()}

    def try_to_start(self):
        return run("serve", "--listen=127.0.0.1:0", "--data-dir", self.data_dir)


@pytest.fixture
def new_store(tmp_path_factory):
    return lambda: OldLocalStore(tmp_path_factory.mktemp("store"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def old(new_store, release):
    store = new_store()
    store.restore(release / store.kind)
    return store


@pytest.fixture
def jobs(old, release):
    return json.loads((release / old.kind / "jobs.json").read_text())


def result_of(service, job_id):
    """By the names of its files, as a tar's own bytes hold a time, and its report timings."""
    response = service.request("GET", f"/jobs/{job_id}/model")
    assert response.status_code == 200, response.text
    if "tar" not in response.headers["Content-Type"]:
        return response.content
    with tarfile.open(fileobj=io.BytesIO(response.content)) as tar:
        kept = (member for member in tar if member.name != "report.json")
        return {member.name: tar.extractfile(member).read() for member in kept}


def check_is_as_it_was(service, then):
    job_id = then["job"]["id"]
    assert then["job"].items() <= job_of(service, job_id).items()
    for route in ("report", "block"):
        response = service.request("GET", f"/jobs/{job_id}/{route}")
        assert (response.json() if response.ok else None) == then.get(route)
    model = service.request("GET", f"/jobs/{job_id}/model")
    digest = hashlib.sha256(model.content).hexdigest() if model.ok else None
    assert digest == then.get("model_sha256")


def check_runs_like_a_new_job(service, uploads, then):
    job = ended(service, then["job"]["id"])
    assert (job["state"], job["options"]) == ("succeeded", then["job"]["options"])
    assert job["crashes"] == (then["job"]["state"] == "running")
    again = ended(service, send(service, uploads, f"new {job['id']}", then["request"]).json()["id"])
    assert result_of(service, job["id"]) == result_of(service, again["id"])
    if job["options"].get("verify"):
        report = service.request("GET", f"/jobs/{job['id']}/report").json()
        assert report["verification"]["verdict"] == "verified"


def test_every_job_is_kept(old, release, jobs):
    assert {then["job"]["state"] for then in jobs} == ENDED | {"queued", "running"}
    with old.serving(*FOR_EVER, *PYTHON) as service:
        assert listed(service) == [then["job"]["id"] for then in jobs]
        for then in jobs:
            if then["job"]["state"] in ENDED:
                check_is_as_it_was(service, then)
            else:
                check_runs_like_a_new_job(service, release / "uploads", then)
        newest = ended(service, submit(service))["id"]
        assert listed(service)[0] == newest
        succeeded = len(listed(service, state="succeeded"))
        assert service.metrics()['stored_jobs{state="succeeded"}'] == succeeded
        wait_until(lambda: not old.stray_files())


def test_every_key_finds_its_job(old, release, jobs, tmp_path):
    keyed = [then for then in jobs if "key" in then]
    (url,) = filter(None, (then["request"].get("fields", {}).get("model_url") for then in keyed))
    outgoing = outgoing_flags(tmp_path, f"http://{urlsplit(url).netloc}")
    # The server at that origin is gone, so a job that is added by mistake must not start.
    with old.serving(*FOR_EVER, *PYTHON, *outgoing) as service, old.held_in_queue():
        for then, other in zip(keyed, [*keyed[1:], keyed[0]], strict=True):
            response = send(service, release / "uploads", then["key"], then["request"])
            assert response.status_code == 202, (then["key"], response.text)
            assert response.json()["id"] == then["job"]["id"]
            response = send(service, release / "uploads", then["key"], other["request"])
            assert then["job"]["id"] in detail(response, 422, "key_reused")
        assert len(listed(service)) == len(jobs)


def test_a_new_store_has_the_same_tables(old, new_store):
    new = new_store()
    for store in (old, new):
        with store.serving(*FOR_EVER, *PYTHON):
            pass
    assert new.schema() == old.schema()


UNRELEASED = {"sqlite": [1, 2], "postgres": [1]}


def test_an_unknown_version_is_refused_and_left_alone(old):
    refusals = dict.fromkeys(UNRELEASED[old.kind], "no release") | {99: "upgrade it"}
    for version, words in refusals.items():
        old.set_version(version)
        before = old.contents()
        done = old.try_to_start()
        assert done.returncode == 1
        assert f"has version {version}, " in done.stderr
        assert words in done.stderr
        assert old.contents() == before
