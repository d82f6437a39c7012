"""Usage, output and exit status of the commands."""

import os
import resource
import signal
import subprocess
from functools import partial

import pytest

from tests.e2e.models import FUSED_OPS, GELU, gelu_model, op_types
from tests.e2e.service import run, wait_until
from tests.support.program import BINARY, HANG_TIMEOUT_S


@pytest.fixture(autouse=True)
def _beside_the_model(model_path, monkeypatch):
    monkeypatch.chdir(model_path.parent)


@pytest.mark.parametrize(
    ("args", "words"),
    [("--help", "serve"), ("optimize --help", "--passes LIST"), ("serve -h", "--data-dir DIR")],
)
def test_help(args, words):
    done = run(*args.split())
    assert (done.returncode, done.stderr) == (0, "")
    assert words in done.stdout


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("", "Usage: onnxfuse COMMAND"),
        ("optimise", 'did you mean "optimize"?'),
        ("optimize -o out", "the model is missing"),
        ("optimize model.onnx", "-o OUT is missing"),
        ("optimize model.onnx out", "takes one model"),
        ("optimize model.onnx -o", "-o needs a value"),
        ("optimize model.onnx -o --target cpu", "-o needs a value"),
        ("optimize model.onnx -o out -x", 'unknown option "-x"'),
        ("optimize model.onnx -o out --pases gelu", 'did you mean "--passes"?'),
        ("optimize model.onnx -o out --passes @list", "cannot open list"),
        ("optimize model.onnx -o out --report ./out", "would overwrite the model"),
        ("optimize model.onnx -o out --report model.onnx", "would overwrite the model"),
        ("optimize model.onnx -o out --passes fuse_gelu", 'did you mean "gelu"?'),
        ("optimize model.onnx -o out --passes fuse-bias-gelu", 'did you mean "bias_gelu"?'),
        ("optimize model.onnx -o out --passes fsat_gelu", 'did you mean "fast_gelu"?'),
        ("optimize model.onnx -o out --passes default,FP16", 'did you mean "float16"?'),
        ("optimize model.onnx -o out --fp16", 'did you mean "--passes default,float16"?'),
        ("optimize model.onnx -o out --device cuda", 'did you mean "--target"?'),
        ("completion tcsh", "choose from bash, zsh, fish"),
        ("passes gelu", "takes no arguments"),
        ("serve 8080", "takes only options"),
        ("optimize --input model.onnx -o out", 'unknown option "--input"; choose from'),
        ("serve --datadir x", 'did you mean "--data-dir"?'),
        ("serve --listen 8080", "write HOST:PORT"),
        ("serve --listen 127.0.0.1:65536", "write HOST:PORT"),
        ("serve --workers 0", "from 1 to 128"),
    ],
)
def test_wrong_usage(args, words):
    done = run(*args.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
    assert os.listdir() == ["model.onnx"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("absent.onnx -o out", "cannot open absent.onnx: No such file"),
        ("model.onnx -o .", "cannot write .: Is a directory"),
        ("model.onnx -o absent/out", "cannot write absent/out: No such file"),
        ("model.onnx -o out --report absent/report", "cannot write absent/report"),
    ],
)
def test_bad_path(args, words):
    done = run("optimize", *args.split())
    assert done.returncode == 1
    assert words in done.stderr
    assert os.listdir() == ["model.onnx"]


def test_summary(tmp_path):
    done = run("optimize", "--passes", "gelu", "-o", "out", "--", "model.onnx")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == (
        "gelu 1 of 1\n\n"
        "before  after  operator\n"
        "     0      1  com.microsoft.Gelu\n"
        "     2      0  Mul\n"
        "     1      0  Div\n"
        "     1      0  Erf\n"
        "     1      0  Add\n\n"
        f"7 -> 3 nodes, {len(GELU)} -> {(tmp_path / 'out').stat().st_size} bytes, "
        "target cpu, runtime 1.17 or later\n"
    )


def test_summary_shows_a_decline_without_its_control_characters(model_path):
    model = gelu_model(half=0.6)
    for index, node in enumerate(model.graph.node):
        node.name = f"é\x1b[2J{index}"
    model_path.write_bytes(model.SerializeToString())
    done = run("optimize", model_path, "-o", "out", "--passes", "gelu")
    assert "gelu: declined at é\\x1b[2J" in done.stdout


def test_pipes():
    done = run("optimize", "-", "-o", "-", input=GELU, text=False)
    assert op_types(done.stdout) == FUSED_OPS
    assert b"7 -> 3 nodes" in done.stderr


def test_model_is_not_written_to_a_terminal():
    screen, terminal = os.openpty()
    done = run("optimize", "model.onnx", "-o", os.ttyname(terminal))
    os.close(screen)
    os.close(terminal)
    assert done.returncode == 1
    assert "terminal" in done.stderr


def test_in_place_keeps_the_mode(model_path):
    model_path.chmod(0o640)
    assert run("optimize", model_path, "-o", "model.onnx").returncode == 0
    assert op_types(model_path) == FUSED_OPS
    assert model_path.stat().st_mode & 0o777 == 0o640
    assert os.listdir() == ["model.onnx"]


def test_old_result_is_replaced_and_not_written_over(tmp_path):
    (tmp_path / "out").write_bytes(b"old")
    with open("out", "rb") as reader:
        assert run("optimize", "model.onnx", "-o", "out").returncode == 0
        assert reader.read() == b"old"
    assert op_types(tmp_path / "out") == FUSED_OPS
    assert sorted(os.listdir()) == ["model.onnx", "out"]


def test_new_file_follows_the_umask(tmp_path):
    run("optimize", "model.onnx", "-o", "out", umask=0o027)
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o640


def test_failed_write_keeps_the_old_file(model_path):
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100, 100))
    done = run("optimize", model_path, "-o", model_path, preexec_fn=limit)
    assert done.returncode == 1
    assert "File too large" in done.stderr
    assert (os.listdir(), model_path.read_bytes()) == (["model.onnx"], GELU)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_keeps_the_old_file(model_path, stop):
    # Opening a pipe that nobody reads holds the program still once it has begun its output.
    os.mkfifo("pipe")
    command = [BINARY, "optimize", model_path, "-o", model_path, "--report", "pipe"]
    # A shell's background job, as this test may be, inherits an ignored SIGINT.
    heed = partial(signal.signal, stop, signal.SIG_DFL)
    with subprocess.Popen(command, preexec_fn=heed) as process:
        try:
            wait_until(lambda: len(os.listdir()) == 3)
            process.send_signal(stop)
            assert process.wait(HANG_TIMEOUT_S) == -stop
        finally:
            process.kill()
    assert (sorted(os.listdir()), model_path.read_bytes()) == (["model.onnx", "pipe"], GELU)
