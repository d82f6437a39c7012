"""Models that trouble ONNX Runtime, and a look at the verifier's processes and folders."""

import io
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from tests.e2e.service import wait_until
from tests.support.models import parse

PYTHON = ("--verify-python", sys.executable)
LOSSY = {"passes": "default,gelu_approximation"}


def model_of(body: str, constants: str = "float unused = {0}") -> bytes:
    return parse(f"""
        <ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
        g (float[1,3,2] x) => (float[1,3,2] y) <{constants}> {{ {body} }}""").SerializeToString()


HARMLESS = model_of("y = Relu(x)")
# The CPU kernel aborts on position ids that have no batch axis.
CRASHING = model_of(
    'y, m = com.microsoft.EmbedLayerNormalization(ids, "", w, w, "", g, g, "", positions)',
    "int32[1,3] ids = {0,1,2}, int32[3] positions = {0,1,2}, "
    "float[3,2] w = {1,2,3,4,5,6}, float[2] g = {1,1}",
)
ENDLESS = model_of(
    """y = Loop<body = b (int64 i, bool go, float[1,3,2] v) => (bool on, float[1,3,2] next) {
           on = Identity(go)
           next = Sin(v)
       }>(trips, yes, x)""",
    "int64 trips = {1000000000000}, bool yes = {1}",
)
# It fills 1.2 GB.
GREEDY = model_of(
    "wide = Expand(x, shape) y = ReduceMax<axes = [0]>(wide)", "int64[3] shape = {50000000,3,2}"
)


def npz(**arrays: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def workspaces(folder: Path) -> list[Path]:
    return list(folder.glob("onnxfuse-verify-*"))


def verifiers(folder: Path) -> list[Path]:
    """The /proc entries of the live processes that run from a workspace in the folder."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"{folder}/onnxfuse-verify-".encode() in (entry / "cmdline").read_bytes():
                found.append(entry)
    return found


def running_verifier(folder: Path) -> Path:
    """Waits until one has reached a model."""
    wait_until(lambda: any((each / "progress").exists() for each in workspaces(folder)))
    [process] = verifiers(folder)
    return process


def wait_until_gone(folder: Path) -> None:
    wait_until(lambda: not verifiers(folder) and not workspaces(folder))
