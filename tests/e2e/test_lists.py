"""A list costs what its page holds, whatever else is stored."""

import itertools
from pathlib import Path

from tests.e2e.jobs import ended, listed, sql, submit
from tests.e2e.models import near_misses
from tests.e2e.service import detail, serving

JOB_COUNT = 20_000

# Each filter alone is common, but the oldest jobs are the only ones that fit some of them.
MANY_JOBS = f"""
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {JOB_COUNT})
    INSERT INTO jobs (id, source, state, created_ms, finished_ms, stored_bytes, options)
    SELECT substr(CAST(1000000000 + i AS text) || 'aaaaaaaaaaaaaaaaaaaaaa', 1, 32),
      CASE WHEN i <= 3 OR i % 2 = 0 AND i > 6 THEN 'jobs' WHEN i <= 6 THEN 's3' ELSE 'optimize' END,
      CASE WHEN i <= 3 OR i % 2 = 1 THEN 'failed' ELSE 'succeeded' END,
      1, 4000000000000, 0, (SELECT options FROM jobs) FROM n ORDER BY i
"""
FILTERS = [
    {"source": source, "state": state, "cursor": cursor, "limit": 5}
    for source, state, cursor in itertools.product(
        [None, "jobs", "optimize", "s3", "mlflow"], [None, "failed", "cancelled"], [None, 5000]
    )
]


def check_lists(service, rows):
    """`rows` has each job's id, source, state and sequence, newest first."""
    for wanted in FILTERS:
        fitting = [
            job_id
            for job_id, source, state, sequence in rows
            if wanted["source"] in (None, source)
            and wanted["state"] in (None, state)
            and sequence < (wanted["cursor"] or 2 * JOB_COUNT)
        ]
        assert listed(service, **wanted) == fitting[:5], wanted


def bytes_read(service):
    return int(Path(f"/proc/{service.process.pid}/io").read_text().split()[1])


def test_no_filter_reads_the_other_jobs(tmp_path):
    with serving(tmp_path) as service:
        ended(service, submit(service))
        sql(tmp_path, MANY_JOBS)
        rows = sql(tmp_path, "SELECT id, source, state, sequence FROM jobs ORDER BY 4 DESC")
        before = bytes_read(service)
        check_lists(service, rows)
        assert bytes_read(service) - before < (tmp_path / "jobs/jobs.db").stat().st_size / 10


def test_a_search_goes_on_from_page_to_page(tmp_path):
    with serving(tmp_path) as service:
        first = ended(service, submit(service))["id"]
        sql(tmp_path, MANY_JOBS.replace(str(JOB_COUNT), "2500"))
        named = [2501, 2500, 2499, 1500, 1499, 2]
        sql(tmp_path, f"UPDATE jobs SET name = 'a/100%_BERT' WHERE sequence IN {tuple(named)}")
        ids = dict(sql(tmp_path, "SELECT sequence, id FROM jobs"))

        def pages(search):
            query = {"search": search, "limit": 2}
            while query.get("cursor", "") is not None:
                page = service.request("GET", "/jobs", params=query).json()
                query["cursor"] = page["next"]
                yield [job["id"] for job in page["jobs"]]

        assert list(itertools.chain(*pages("%_bert"))) == [ids[each] for each in named]
        assert list(pages("1%bert")) == [[], [], []]
        assert list(pages(first[:12])) == [[], [], [first]]
        for search in ("", "x" * 256):
            response = service.request("GET", "/jobs", params={"search": search})
            assert "1 to 255 bytes" in detail(response, 400, "invalid_request")


def test_list_has_an_error_without_its_evidence(service):
    model = near_misses(50, name_length=200, prefix='"},\\\x01é')
    job = ended(service, submit(service, model, require="gelu"))
    assert len(job["error"]["declined"]) == 50
    brief = {key: job["error"][key] for key in ("code", "detail")}
    page = service.request("GET", "/jobs", params={"limit": 1}).json()
    assert page["jobs"] == [job | {"error": brief}]


def test_list_reads_neither_evidence_nor_reports(tmp_path):
    with serving(tmp_path) as service:
        ended(service, submit(service, near_misses(1000, name_length=1000), require="gelu"))
        ((error_bytes,),) = sql(tmp_path, "SELECT length(error) FROM jobs")
        before = bytes_read(service)
        assert listed(service)
        assert bytes_read(service) - before < error_bytes / 4
