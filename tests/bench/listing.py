"""How long GET /jobs takes on a large store, for every filter and every pair of them."""

import json
import sqlite3
import statistics
import time
from contextlib import closing
from itertools import product
from pathlib import Path
from urllib.parse import urlencode

from . import markdown, service_model
from .servers import Server, exchange, fresh_service
from .setting import BenchmarkError, Setting

JOBS, HEAVY_JOBS, DECLINES = 200_000, 30, 10_000
REPEATS = 3
SOURCES = [None, "jobs", "optimize", "mlflow", "huggingface", "s3"]
STATES = [None, "queued", "running", "succeeded", "failed", "cancelled"]

# Copies of the one real record. The oldest thousand alone are a hook's, and no job of /jobs fails.
COPY = """
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :count)
    INSERT INTO jobs (id, source, state, created_ms, started_ms, finished_ms, attempt, stored_bytes,
      options, counters, error, report)
    SELECT lower(hex(randomblob(16))),
      CASE WHEN :heavy OR i > 1000 AND i % 2 THEN 'optimize'
        WHEN i > 1000 THEN 'jobs' ELSE 's3' END,
      CASE WHEN :heavy OR i % 10 = 1 THEN 'failed' ELSE 'succeeded' END,
      created_ms, started_ms, finished_ms, 1, stored_bytes, options, counters,
      CASE WHEN :heavy OR i % 10 = 1 THEN :error END, coalesce(:report, report)
    FROM n, (SELECT * FROM jobs WHERE sequence = 1)
"""


def fill(data_dir: Path) -> None:
    error = {"code": "requirement_unmet", "detail": 'required pass "gelu" declined'}
    decline = {"pass": "gelu", "node": "y", "code": "constant", "message": "x" * 50}
    heavy = json.dumps(error | {"declined": [decline] * DECLINES})
    with closing(sqlite3.connect(data_dir / "jobs/jobs.db")) as database, database:
        light = {"count": JOBS - HEAVY_JOBS - 1, "error": json.dumps(error), "report": None}
        database.execute(COPY, light | {"heavy": False})
        database.execute(
            COPY, {"count": HEAVY_JOBS, "heavy": True, "error": heavy, "report": heavy}
        )


def time_list(server: Server, query: str) -> tuple[float, int]:
    """Returns the median in milliseconds, and the size of the answer."""
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        status, body = exchange(server, f"/jobs?{query}")
        times.append((time.perf_counter() - start) * 1000)
        if status != 200:
            raise BenchmarkError(f"/jobs?{query} gave {status}: {body[:200]!r}")
    return statistics.median(times), len(body)


def row(server: Server, limit: int) -> list[str]:
    figures = []
    for source, state, cursor in product(SOURCES, STATES, [None, JOBS // 2]):
        given = {"source": source, "state": state, "cursor": cursor, "limit": limit}
        query = urlencode({name: value for name, value in given.items() if value})
        figures.append(time_list(server, query))
    slowest, largest = map(max, zip(*figures, strict=True))
    return [f"{JOBS:,}", str(limit), str(len(figures)), f"{slowest:.1f}", f"{largest / 1e6:.2f}"]


def table(setting: Setting) -> str:
    data_dir = setting.scratch / "listing"
    with fresh_service(setting, data_dir=data_dir) as server:
        exchange(server, "/optimize", service_model.in_one_file(2, 32))
    fill(data_dir)
    with fresh_service(setting, data_dir=data_dir) as server:
        rows = [row(server, limit) for limit in (50, 500)]
    header = ["Stored jobs", "`limit`", "Queries", "Slowest ms", "Largest MB"]
    return markdown.table(header, rows)
