"""The guide to migrating covers the peer's flags, and its presets and passes are the program's."""

import re
import sys
from pathlib import Path

import onnxruntime
import pytest

from tests.support.program import ROOT

MANUAL = (ROOT / "docs/guides/migrating.md").read_text()
BERT = ROOT / "tests/models/zoo/bert.ts-eager-14.onnx"


def test_every_flag_of_the_peer_has_a_row():
    folder = Path(onnxruntime.__file__).parent / "transformers"
    source = "".join((folder / name).read_text() for name in ("optimizer.py", "fusion_options.py"))
    flags = re.findall(r'add_argument\(\s*"(--\w+)"', source)
    first_cells = "".join(re.findall(r"^\| (`--[^|]*)", MANUAL, re.MULTILINE))
    assert flags
    assert sorted(re.findall(r"--\w+", first_cells)) == sorted(flags)


@pytest.mark.parametrize("passes", sorted(set(re.findall(r"--passes ([\w,-]+)", MANUAL))))
def test_a_list_of_passes_is_accepted(program, passes):
    more = {"samples": "generated", "verify_python": sys.executable} if "static" in passes else {}
    selected = program.optimize(BERT, target="cuda", passes=passes, **more).report["passes"]
    assert selected
    assert not set(re.findall(r"-(\w+)", passes)) & set(selected)


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("level", ["O1", "O2", "O3", "O4"])
def test_a_level_is_what_the_manual_says(program, level, target):
    [row] = re.findall(rf"^\| `{level}` \|.*\| (.*) \|$", MANUAL, re.MULTILINE)
    listed = ",".join(re.findall(r"\w+", row))
    result, twin = (program.optimize(BERT, target=target, passes=each) for each in (level, listed))
    assert result.report["passes"] == twin.report["passes"]
    assert result.data == twin.data
    assert result.report["exact"] == (level in ("O1", "O2"))
    is_standard = not any("." in op for op in result.report["ops"]["after"])
    assert is_standard == (level == "O1")
