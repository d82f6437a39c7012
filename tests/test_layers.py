"""scripts/lint-layers, on small trees."""

import subprocess
import sys

import pytest

from tests.support.program import ROOT

TREE = {
    "docs/development.md": "| `server/low/` | Not `server/other/`. |\n| `server/high/` | x |\n",
    "server/low/a.h": "#include <stdio.h>\n",
    "server/high/b.c": '#include "server/low/a.h"\n#include "server/high/b.h"\n',
}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({}, ""),
        ({"server/low/a.h": '\n#include "server/high/b.h"'}, "server/low/a.h:2: server/high/b.h"),
        ({"server/low/a.h": '#include "../high/b.h"'}, "server/low/a.h:1: ../high/b.h"),
        ({"server/other/c.c": ""}, "server/other/ is missing from the table"),
        ({"server/high/b.c": None}, "server/high/ holds no C file"),
    ],
)
def test_lint_holds_the_tree_to_the_table(tmp_path, change, complaint):
    for name, text in (TREE | change).items():
        if text is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
    command = [sys.executable, ROOT / "scripts/lint-layers", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == bool(complaint)
    assert complaint in done.stderr
