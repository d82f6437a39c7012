"""The worker's peak follows neither the number of samples nor that of the probes."""

import json
import re
import subprocess
import sys

import numpy as np

from tests.samples.asking import CHANNELS, CLIP, MOMENTS, RANGE, in_sets, model_of, request_for
from tests.support.program import HANG_TIMEOUT_S, ROOT

MIB = 2**20
X = np.ones((2**14, 64), np.float32)  # 4 MiB
PROGRAM = """import json, sys
from onnxfuse.worker.sampling.gathering import Gathering
assert list(Gathering(**json.load(sys.stdin)).steps())
print(open("/proc/self/status").read())"""


def peak_bytes(folder, layers, kinds, sets, **fields):
    nodes = " ".join(f"v{i + 1} = Neg(v{i}) p{i} = Identity(v{i + 1})" for i in range(layers))
    model = model_of(f"g (float[N,64] v0) => (float[N,64] v{layers}) {{ {nodes} }}")
    probes = [(kind, f"p{i}", 64 * (kind > CLIP)) for i in range(layers) for kind in kinds]
    request = request_for(folder, model, probes, in_sets([{"v0": X}] * sets), **fields)
    status = subprocess.check_output(
        [sys.executable, "-B", "-c", PROGRAM],
        input=json.dumps(request, default=str),
        cwd=ROOT / "python",
        text=True,
        timeout=HANG_TIMEOUT_S,
    )
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def test_ten_times_the_samples(tmp_path):
    few, many = (peak_bytes(tmp_path, 1, [CLIP, CHANNELS, MOMENTS], sets) for sets in (3, 30))
    assert many < few + 24 * MIB  # The further samples have 108 MiB.


def test_many_probes(tmp_path):
    most = peak_bytes(tmp_path, 2, [CHANNELS], 1) + 60 * MIB  # The further values have 152 MiB.
    assert peak_bytes(tmp_path, 40, [RANGE], 1) < most
    assert peak_bytes(tmp_path, 40, [CHANNELS], 1, budget_bytes=20 * MIB) < most
    assert peak_bytes(tmp_path, 40, [CHANNELS], 1) > most
