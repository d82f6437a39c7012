"""Lists, and a store that cannot take a job, on PostgreSQL and S3."""

from tests.e2e.disk import small_disk
from tests.e2e.jobs import ended, listed, submit
from tests.e2e.models import GELU
from tests.e2e.service import detail, wait_until
from tests.e2e.test_full_disk import ADVICE, delete, is_ready
from tests.e2e.test_lists import JOB_COUNT, MANY_JOBS, check_lists

ROWS_READ = (
    "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relid = 'jobs'::regclass"
)
SESSIONS = (
    "SELECT 1 FROM pg_stat_activity"
    " WHERE datname = current_database() AND application_name = 'onnxfuse'"
)


def test_no_filter_reads_the_other_jobs(cluster):
    def rows_read():
        wait_until(lambda: not cluster.sql(SESSIONS))  # A session reports when it ends.
        return cluster.sql(ROWS_READ)[0][0]

    with cluster.serving() as service:
        service.optimize()
    # As in a store of 0.1.0. Counting so many rows in one transaction would take long.
    cluster.sql("DROP INDEX IF EXISTS jobs_by_source, jobs_by_source_and_state")
    cluster.sql(f"ALTER TABLE jobs DISABLE TRIGGER job_counted; {MANY_JOBS}; ANALYZE jobs")
    with cluster.serving():
        rows = cluster.sql("SELECT id, source, state, sequence FROM jobs ORDER BY 4 DESC")
    before = rows_read()
    with cluster.serving() as service:
        check_lists(service, rows)
    assert rows_read() - before < JOB_COUNT / 10


def test_store_opens_whatever_keeps_it_from_its_indexes(cluster):
    with cluster.serving() as service:
        job_id = ended(service, submit(service))["id"]
    cluster.sql(
        "DROP INDEX jobs_by_source, jobs_by_source_and_state;"
        "CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql"
        " AS $$ BEGIN RAISE lock_not_available; END $$;"
        "CREATE EVENT TRIGGER is_locked ON ddl_command_start WHEN TAG IN ('CREATE INDEX')"
        " EXECUTE FUNCTION refuse()"
    )
    with cluster.serving() as service:
        assert listed(service, source="jobs") == [job_id]


def test_full_database_fails_the_probes_until_it_has_room(cluster):
    replica = cluster.start()
    job_id = ended(replica, submit(replica))["id"]
    cluster.sql(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql"
        " AS $$ BEGIN RAISE disk_full; END $$;"
        "CREATE TRIGGER is_full BEFORE INSERT ON jobs EXECUTE FUNCTION refuse()"
    )
    assert ADVICE in detail(replica.request("POST", "/jobs", data=GELU), 507, "no_space")
    detail(replica.request("GET", "/readyz"), 503, "not_ready")
    assert replica.metrics()["store_up"] == 0
    uploads = len(replica.bucket.requests)
    assert ADVICE in detail(replica.request("POST", "/jobs", data=GELU), 507, "no_space")
    assert len(replica.bucket.requests) == uploads
    assert delete(replica, job_id) == 204

    cluster.sql("DROP TRIGGER is_full ON jobs")
    wait_until(lambda: is_ready(replica))
    assert replica.metrics()["store_up"] == 1
    assert not listed(replica)
    assert not any("probe" in name for name in cluster.stray_files())


def test_bucket_that_is_away_fails_the_probe_until_it_is_back(cluster):
    replica = cluster.start()
    replica.bucket.is_cut = True
    detail(replica.request("POST", "/jobs", data=GELU), 502, "upstream_unavailable")
    assert not is_ready(replica)
    replica.bucket.is_cut = False
    wait_until(lambda: is_ready(replica))


def test_full_scratch_disk_fails_the_probe(cluster, tmp_path):
    with small_disk(tmp_path, 1 << 20) as disk, disk.serving(env=cluster.environment()) as replica:
        disk.fill()
        assert not is_ready(replica)
        disk.clear()
        assert is_ready(replica)
