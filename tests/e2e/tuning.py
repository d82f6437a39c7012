"""A small search, and a Python whose runtime meets trouble with some candidates."""

import shlex
import sys
from pathlib import Path

from tests.e2e.verifying import npz
from tests.quantize.nets import Net

_net = Net()
_net.finish(_net.linear(_net.linear(_net.rows())))
MODEL = _net.model().SerializeToString()
SAMPLES = npz(**_net.feed(B=12))
# It leaves the default result, int8 by token and int8 by tensor.
SEARCH = {"max_drift": "0.5", "passes": "cleanup,-int8_weights,-int4_weights,-int8_static"}

_PRELUDE = """
import onnxruntime, os, pathlib, time
class Session(onnxruntime.InferenceSession):
    def __init__(self, model, *args, **more):
        content = model if isinstance(model, bytes) else pathlib.Path(model).read_bytes()
        if b"{operator}" in content:
            {trouble}
        super().__init__(model, *args, **more)
onnxruntime.InferenceSession = Session
"""


def troubled_python(folder: Path, operator: str, trouble: str) -> tuple[str, str]:
    """The flag for a Python that runs `trouble` before it loads a model with that operator."""
    prelude = shlex.quote(_PRELUDE.format(operator=operator, trouble=trouble))
    path = folder / "python"
    path.write_text(f'#!/bin/sh\nexec {sys.executable} -I -B -c {prelude}"$4" "$5"\n')
    path.chmod(0o755)
    return "--verify-python", str(path)


def stalling_python(folder: Path) -> tuple[str, str]:
    """At a quantized candidate it adds a line to `stalls`, and waits until there is a `go`."""
    trouble = (
        f"print(os.getpid(), file=open('{folder}/stalls', 'a'), flush=True); "
        f"[time.sleep(0.02) for _ in iter(pathlib.Path('{folder}/go').exists, True)]"
    )
    return troubled_python(folder, "MatMulInteger", trouble)


def stalls(folder: Path) -> list[str]:
    path = folder / "stalls"
    return path.read_text().split() if path.exists() else []
