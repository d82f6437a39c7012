"""What `optimize` prints when asked for less or for JSON, dry runs, and completion."""

import json
import os
import re
import subprocess

import pytest

from tests.e2e.models import gelu_model
from tests.e2e.service import run
from tests.support.program import BINARY, ROOT

BERT = ROOT / "tests/models/zoo/bert.ts-eager-14.onnx"


@pytest.fixture(autouse=True)
def _beside_the_model(model_path, monkeypatch):
    monkeypatch.chdir(model_path.parent)


def test_the_summary_leads_with_attention_and_has_no_row_of_zeros():
    text = run("optimize", BERT, "-o", "out").stdout
    assert re.match(r"attention +2 of 2\n", text)
    assert "rms_norm" not in text
    assert not re.search(r"^\w+ +0( of 0)?$", text, re.MULTILINE)


def test_a_decline_counts_among_the_places(model_path):
    model_path.write_bytes(gelu_model(half=0.6).SerializeToString())
    assert run("optimize", model_path, "--dry-run").stdout.startswith("gelu 0 of 1\n")


def test_json_is_the_report_and_nothing_else(tmp_path):
    done = run("optimize", "model.onnx", "-o", "out", "--json", "--report", "report")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == (tmp_path / "report").read_text()


@pytest.mark.parametrize(
    ("args", "status", "code", "has_report"),
    [
        ("absent.onnx -o out", 1, "io_error", False),
        ("model.onnx -o out --target gpu", 2, "invalid_option", False),
        ("model.onnx -o -", 2, "invalid_option", False),
        ("model.onnx -o out --require attention", 1, "requirement_unmet", True),
    ],
)
def test_json_gives_a_failure_its_code(args, status, code, has_report):
    done = run("optimize", *args.split(), "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["code"], "report" in answer) == (status, code, has_report)
    assert done.stderr == f"onnxfuse: {answer['detail']}\n"
    assert os.listdir() == ["model.onnx"]


@pytest.mark.parametrize("flag", ["--quiet", "-q"])
def test_quiet_prints_only_errors(flag):
    done = run("optimize", "model.onnx", "-o", "out", flag)
    assert (done.returncode, done.stdout, done.stderr, os.path.exists("out")) == (0, "", "", True)
    assert "cannot open" in run("optimize", "absent", "-o", "out", flag).stderr


@pytest.mark.parametrize("output", [[], ["-o", "out"], ["-o", "model.onnx"]])
def test_a_dry_run_says_the_same_and_writes_no_model(model_path, output):
    before = model_path.read_bytes()
    options = ["optimize", "model.onnx", "--external-data", "always"]
    dry = run(*options, "--dry-run", *output)
    assert (dry.returncode, os.listdir(), model_path.read_bytes()) == (0, ["model.onnx"], before)
    os.mkdir("real")
    assert dry.stdout == run(*options, "-o", "real/model.onnx").stdout


def test_a_dry_run_still_judges_and_reports():
    done = run("optimize", "model.onnx", "--dry-run", "--require", "attention", "--report", "r")
    assert (done.returncode, sorted(os.listdir())) == (1, ["model.onnx", "r"])


def test_a_long_list_of_choices_ends_with_a_whole_name():
    listed = run("optimize", "model.onnx", "--passes", "zzzzzzzz").stderr
    names, more = re.fullmatch(r".*choose from (.*) and (\d+) more\n", listed).groups()
    known = run("passes").stdout.split()
    assert all(name in known for name in names.split(", "))
    assert int(more) > 0


def test_version_is_also_a_command():
    assert run("version").stdout == run("--version").stdout


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("onnxfuse op", "optimize"),
        ("onnxfuse optimize m.onnx --dr", "--dry-run --drift"),
        ("onnxfuse optimize --target c", "cpu cuda"),
        ("onnxfuse optimize --passes default,int8_", "default,int8_weights default,int8_static"),
        ("onnxfuse optimize --passes -unp", "-unpad"),
        ("onnxfuse verify --assume b", "batch_1"),
        ("onnxfuse serve --lis", "--listen"),
        ("onnxfuse optimize --verify ", ""),
        ("onnxfuse optimize -o ", ""),
    ],
)
def test_bash_completes(line, words):
    """It runs the command that bash has registered, as bash would."""
    script = """eval "$(onnxfuse completion bash)"
        eval "set -- $(complete -p onnxfuse)"
        while [ "$1" != -C ]; do shift; done
        $2 onnxfuse"""
    environment = {"PATH": f"{BINARY.parent}:{os.environ['PATH']}", "COMP_LINE": line + " rest"}
    environment["COMP_POINT"] = str(len(line))
    done = subprocess.run(
        ["bash", "-c", script], env=os.environ | environment, capture_output=True, text=True
    )
    assert (done.stdout.split(), done.stderr) == (words.split(), "")
