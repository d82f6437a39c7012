"""A store that an earlier version wrote opens whole. stores/ has a dump of each version."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.e2e.jobs import ended, job_of, listed, sql, submit
from tests.e2e.models import GELU
from tests.e2e.service import counts, detail, serving

DUMPS = sorted((Path(__file__).parent / "stores").glob("*.sql"))
RESULT = b"the result, as it was stored"


def restore(dump, data_dir):
    files = data_dir / "jobs/files"
    files.mkdir(parents=True)
    with closing(sqlite3.connect(data_dir / "jobs/jobs.db")) as database:
        database.executescript(dump.read_text())
    # Times stay within the retention, however old the dump is.
    sql(data_dir, "UPDATE jobs SET finished_ms = unixepoch() * 1000 WHERE finished_ms IS NOT NULL")
    sql(data_dir, "UPDATE jobs SET result_bytes = ? WHERE result_bytes > 0", len(RESULT))
    ids = dict(sql(data_dir, "SELECT state, id FROM jobs"))
    (files / f"{ids['succeeded']}.result").write_bytes(RESULT)
    (files / f"{ids['queued']}.0").write_bytes(GELU)
    return ids


@pytest.mark.parametrize("dump", DUMPS, ids=lambda path: path.stem)
def test_every_job_is_kept(tmp_path, dump):
    ids = restore(dump, tmp_path)
    ((text,),) = sql(tmp_path, "SELECT report FROM jobs WHERE state = 'succeeded'")
    report = json.loads(text)
    block = report.pop("block", None)
    with serving(tmp_path) as service:
        assert set(listed(service)) == set(ids.values())
        done = f"/jobs/{ids['succeeded']}"
        assert service.request("GET", f"{done}/model").content == RESULT
        assert service.request("GET", f"{done}/report").json() == report
        if block:
            assert service.request("GET", f"{done}/block").json() == block
        else:
            detail(service.request("GET", f"{done}/block"), 404, "no_result")
        assert job_of(service, ids["failed"])["error"]["code"] == "not_onnx"
        assert ended(service, ids["queued"])["counters"] == counts(service.optimize(passes="gelu"))
        assert ended(service, submit(service))["name"] == "m.onnx"
