"""The log, the metrics, and the rules and the dashboard that read them."""

import json
import re
import subprocess
from datetime import datetime

import pytest
import yaml

from tests.e2e.models import GELU, gelu_model
from tests.e2e.service import serving, wait_until
from tests.e2e.wire import read_log
from tests.support.program import ROOT

ALERTS = ROOT / "config/alerts.yml"
DASHBOARD = ROOT / "config/grafana-dashboard.json"
PROMTOOL = ROOT / ".venv/bin/promtool"
MANUAL = ROOT / "docs/guides/operating.md"
UPLOADS = [GELU, GELU, gelu_model(half=0.6).SerializeToString(), b"no model"]


def promtool(*args, text=None):
    done = subprocess.run(
        [PROMTOOL, *args], input=text, text=True, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def answers(metrics, status):
    return metrics.get(f'http_requests_total{{method="POST",route="/optimize",status="{status}"}}')


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A service that has answered UPLOADS."""
    with serving(tmp_path_factory.mktemp("used"), "--workers", "3") as service:
        for model in UPLOADS:
            service.post(data=model)
        # A request is counted just after its client has the answer.
        wait_until(lambda: [answers(service.metrics(), each) for each in (200, 422)] == [3, 1])
        yield service


def test_metrics_count_what_happened(used):
    metrics = used.metrics()
    assert metrics['fusions_total{pass="gelu"}'] == 2
    assert metrics['declines_total{pass="gelu",code="constant"}'] == 1
    assert metrics['jobs_total{outcome="ok"}'] == 3
    assert metrics['http_request_duration_seconds_count{method="POST",route="/optimize"}'] == 4
    assert metrics['job_duration_seconds_bucket{le="600"}'] >= 3
    assert metrics["http_received_bytes_total"] == sum(map(len, UPLOADS))
    assert metrics["http_sent_bytes_total"] > len(GELU)
    assert (metrics["jobs_waiting"], metrics["jobs_running"], metrics["workers"]) == (0, 0, 3)


def test_stats_agree(used):
    stats = used.request("GET", "/stats").json()
    assert (stats["fusions"]["gelu"], stats["declines"]["gelu"], stats["workers"]) == (2, 1, 3)
    assert stats["bytes"]["received"] == sum(map(len, UPLOADS))
    requests = stats["requests"]
    assert (requests["client_errors"], requests["server_errors"]) == (1, 0)
    assert requests["total"] == requests["succeeded"] + 1


def test_stored_jobs_are_counted(tmp_path):
    with serving(tmp_path) as service:
        service.request("POST", "/jobs", data=GELU)
        wait_until(lambda: service.metrics()['stored_jobs{state="succeeded"}'] == 1)
        stats = service.request("GET", "/stats").json()
        assert (stats["jobs"]["succeeded"], stats["fusions"]["gelu"]) == (1, 1)
        assert stats["bytes"]["stored"] > 0


def test_client_cannot_add_series(service):
    service.request("BREW", "/made-up")
    other = 'http_requests_total{method="other",route="other",status="404"}'
    wait_until(lambda: other in service.metrics())
    assert not re.search("BREW|made-up", service.request("GET", "/metrics").text)


def test_promtool_accepts_the_metrics(used):
    promtool("check", "metrics", text=used.request("GET", "/metrics").text)


def test_promtool_accepts_the_alerts():
    promtool("check", "rules", ALERTS)


def test_promtool_accepts_the_queries_of_the_dashboard(tmp_path):
    panels = json.loads(DASHBOARD.read_text().replace("$__rate_interval", "5m"))["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [{"record": f"query:{i}", "expr": query} for i, query in enumerate(queries)]
    path = tmp_path / "rules.yml"
    path.write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", path)


@pytest.mark.parametrize("path", [ALERTS, DASHBOARD], ids=lambda path: path.name)
def test_only_real_metrics_are_named(used, path):
    named = set(re.findall(r"onnxfuse_(\w+)", path.read_text()))
    assert named
    assert named <= {sample.partition("{")[0] for sample in used.metrics()}


def test_manual_lists_every_metric(used):
    names = re.findall(r"# TYPE onnxfuse_(\w+)", used.request("GET", "/metrics").text)
    assert [name for name in names if f"`{name}`" not in MANUAL.read_text()] == []


@pytest.mark.parametrize("given", ["two words", "x" * 65, b"\xff", ""])
def test_unusable_request_id_is_replaced(service, given):
    response = service.request("GET", "/healthz", headers={"X-Request-Id": given})
    assert re.fullmatch("[0-9a-f]{16}", response.headers["X-Request-Id"])


def test_log_has_a_line_for_each_request(tmp_path):
    path = tmp_path / "log"
    with path.open("w") as log, serving(tmp_path / "data", stderr=log) as service:
        good = service.post(data=GELU, headers={"X-Request-Id": "build-17"})
        bad = service.request("GET", "/%ff%0a%1b%c2%9b%22")
        service.request("GET", "/healthz")
    lines = {line["request_id"]: line for line in read_log(path, "request")}
    assert set(lines) == {good.headers["X-Request-Id"], bad.headers["X-Request-Id"]}

    line = lines["build-17"]
    assert datetime.fromisoformat(line["time"]).tzinfo
    assert (line["level"], line["client"], line["status"]) == ("info", "127.0.0.1", 200)
    assert (line["job_id"], line["received_bytes"]) == (good.headers["X-Job-Id"], len(GELU))
    assert len(good.content) < line["sent_bytes"] < len(good.content) + 2000
    line = lines[bad.headers["X-Request-Id"]]
    assert (line["path"], line["code"]) == ('/\ufffd\n\x1b\x9b"', "not_found")


@pytest.mark.parametrize(("level", "lines"), [("error", 0), ("info", 1), ("debug", 2)])
def test_log_level(tmp_path, level, lines):
    path = tmp_path / "log"
    with (
        path.open("w") as log,
        serving(tmp_path / "data", "--log-level", level, stderr=log) as service,
    ):
        service.request("GET", "/healthz")
        service.request("GET", "/passes")
    assert len(read_log(path, "request")) == lines
