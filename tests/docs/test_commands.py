"""The manual's commands run as they are written, page by page and in order."""

import contextlib
import re
import select
import socket
import sys
import tarfile
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from tests.docs.desk import ZOO, Desk
from tests.docs.pages import PAGES, Block, blocks, blocks_of
from tests.docs.skipping import why_skipped
from tests.e2e.service import serving
from tests.support.models import nodes

COMMANDS = ("sh", "console", "python")
NOT_RUN = ("ini", "json", "yaml", "text", "c", "")  # test_examples.py has the first three.


def runnable(page):
    return [b for b in blocks_of(page) if b.language in COMMANDS and not why_skipped(b)]


@contextlib.contextmanager
def desk_with(tmp_path, presets=""):
    config = tmp_path / "my.ini"
    config.write_text(presets)
    args = ("--config", str(config), "--verify-python", sys.executable)
    with serving(tmp_path / "data", *args) as service:
        desk = Desk(tmp_path, service.url)
        (desk.folder / "my.ini").write_text(presets)
        yield desk


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with desk_with(tmp_path_factory.mktemp("desk")) as made:
        yield made


def check_result(path):
    if path.suffix == ".tar":
        with tarfile.open(path) as tar:
            assert {"model.onnx", "report.json"} <= set(tar.getnames())
        return
    operators = {node.op_type for node in nodes(onnx.load(path).graph)}
    assert operators
    assert "Erf" not in operators, f"{path.name} still spells out a GELU"


def run_shell(desk, block, script):
    results = [desk.folder / name for name in re.findall(r" -o (\S+\.(?:onnx|tar))", script)]
    for path in results:
        path.unlink(missing_ok=True)
    done = desk.run(script)
    assert done.returncode == 0, f"{block}: {done.stderr}"
    assert not re.search(r"not.verified", done.stdout), f"{block}: {done.stdout}"
    for path in results:
        check_result(path)
    return done.stdout


def run_python(desk, block):
    """With the values that the snippets leave to the reader."""
    with np.load(ZOO / "bert.npz") as arrays:
        feed = {key[2:]: arrays[key] for key in arrays if key.startswith("0/")}
    feeds = iter([feed])
    names = {"np": np, "short": feed["input_ids"], "long": feed["input_ids"], "feeds": [feed]}
    names["calibration_reader"] = SimpleNamespace(get_next=lambda: next(feeds, None))
    with contextlib.chdir(desk.folder):
        exec(compile(block.text, str(block), "exec"), names)


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda p: p.name)
def test_page(page, tmp_path):
    presets = "".join(b.text for b in blocks_of(page) if b.text.startswith("[presets]"))
    with desk_with(tmp_path, presets) as desk:
        for block in runnable(page):
            if block.language == "python":
                run_python(desk, block)
            elif block.language == "sh":
                run_shell(desk, block, block.text)
            else:
                command, _, shown = block.text.removeprefix("$ ").partition("\n")
                assert run_shell(desk, block, command) == shown, block


@pytest.mark.parametrize("block", [b for b in blocks(*COMMANDS) if why_skipped(b)], ids=str)
def test_what_is_not_run_is_still_checked(block, desk):
    """Its syntax, and those of its lines that need no more than the program."""
    if block.language == "python":
        compile(block.text, str(block), "exec")
        return
    assert desk.run(f"set -n\n{block.text}").returncode == 0
    for line in block.text.replace("\\\n", " ").splitlines():
        if line.startswith("onnxfuse serve"):
            run_shell(desk, block, line.rstrip(" &") + " --print-config")
        elif line.startswith("onnxfuse optimize"):
            run_shell(desk, block, line)


def test_no_block_escapes_under_another_language():
    assert {block.language for page in PAGES for block in blocks_of(page)} <= {*COMMANDS, *NOT_RUN}


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("curl -F model=@bert.onnx -F passes=gleu localhost:8080/optimize", "400"),
        ("id=$(curl localhost:8080/nothing | jq .id)\nonnxfuse passes", "404"),
        ("onnxfuse optimize bert.onnx -o same.onnx --passes cleanup", "still spells out"),
        ("wget --version", "command not found"),
    ],
)
def test_a_wrong_command_would_fail(desk, script, cause):
    block = Block(PAGES[0], 1, "sh", script)
    assert not why_skipped(block)
    with pytest.raises(AssertionError, match=cause):
        run_shell(desk, block, script)


def test_curl_reaches_the_service_alone(desk):
    with socket.create_server(("127.0.0.1", 0)) as other:
        done = desk.run(f"curl 127.0.0.1:{other.getsockname()[1]}/healthz")
        assert '"ok"' in done.stdout
        assert not select.select([other], [], [], 0)[0]
