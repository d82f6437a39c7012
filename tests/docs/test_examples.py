"""The program takes the manual's files, and gives the answers and tables that it shows."""

import json
import re
import shutil
import subprocess

import pytest

from tests.bench import chart
from tests.docs.pages import blocks
from tests.e2e.contract import CONTRACT
from tests.e2e.models import GELU, gelu_model
from tests.e2e.service import run, serving
from tests.support.program import ROOT

# "[Service]" starts a part of a systemd unit, which only systemd reads.
CONFIGURATIONS = [block for block in blocks("ini") if not block.text.startswith("[Service]")]
# A request for each problem document that the manual shows.
REQUESTS = {
    "invalid_option": (GELU, {"passes": "gleu"}),
    "requirement_unmet": (gelu_model(half=0.6).SerializeToString(), {"require": "gelu"}),
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data")) as running:
        yield running


@pytest.mark.parametrize("block", CONFIGURATIONS, ids=str)
def test_configuration_is_accepted(block, tmp_path):
    (tmp_path / "my.ini").write_text(block.text)
    done = run("serve", "--print-config", "--config", tmp_path / "my.ini")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("block", blocks("json"), ids=str)
def test_json_is_what_the_service_answers(block, service):
    shown = json.loads(block.text)
    model, fields = REQUESTS[shown["code"]]
    assert service.optimize(model, **fields).json() == shown


@pytest.mark.parametrize("block", blocks("yaml"), ids=str)
def test_yaml_is_accepted_by_prometheus(block, tmp_path):
    shutil.copy(ROOT / "config/alerts.yml", tmp_path)
    (tmp_path / "onnxfuse-token").write_text("token")
    config = tmp_path / "prometheus.yml"
    config.write_text(block.text.replace("/etc/prometheus", str(tmp_path)))
    subprocess.run([ROOT / ".venv/bin/promtool", "check", "config", config], check=True)


def test_the_chart_shows_the_figures_of_the_performance_page():
    drawn = chart.draw(chart.PAGE.read_text())
    assert chart.CHART.read_text() == drawn, "run: python -m tests.bench.chart"


def test_every_error_code_is_explained():
    manual = (ROOT / "docs/reference/http.md").read_text()
    codes = CONTRACT["components"]["schemas"]["Problem"]["properties"]["code"]["enum"]
    assert [code for code in codes if f"`{code}`" not in manual] == []


@pytest.mark.parametrize("command", ["optimize", "verify", "inspect", "passes"])
def test_the_synopsis_has_the_flags_of_the_help(command):
    def flags(text):
        return set(re.findall(r"--[a-z][\w-]+", text)) - {"--output"}  # Shown as -o.

    synopsis = next(b.text for b in blocks("text") if b.page.name == "command.md")
    [shown] = [part for part in synopsis.split("onnxfuse ") if part.startswith(command)]
    assert flags(shown) == flags(run(command, "--help").stdout)
