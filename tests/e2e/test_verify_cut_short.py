"""A difference that the verifier has seen stands if a limit ends its closer look."""

import json
import os

import pytest

from tests.e2e.service import run
from tests.e2e.verifying import PYTHON
from tests.support.models import parse
from tests.verify.calling import padded_and_not

# Each sets `edited` to 0, or to 1 in the model that the closer look runs.
PADDING = "p = Softmax(hidden) low = ReduceMin<keepdims = 0>(p) edited = Less(low, zero)"
ROUNDING = """top = ReduceMax<keepdims = 0>(x) s = Sigmoid(top) q = QuantizeLinear(s, step)
              d = DequantizeLinear(q, step) edited = Greater(d, zero)"""

# The elements that the edited model then fills, the settings, and the words for the cause.
LIMITS = {
    "memory": (300_000_000, {"ONNXFUSE_VERIFY_MEMORY_BYTES": "256MiB"}, "verify_memory_bytes"),
    "allocation": (2**50, {}, "ran out of memory"),
}


def verify(folder, change, sensor, limit):
    count, variables, cause = LIMITS[limit]
    for name, value in (("a.onnx", "Identity(x)"), ("b.onnx", change)):
        model = parse(f"""
            <ir_version: 8, opset_import: ["" : 17]>
            g (float[B,S] x, int64[B,S] mask) => (float[B,S] y)
            <float[2] hidden = {{-1e9, -1e9}}, float zero = {{0}}, float step = {{4}},
             int64[1] one = {{1}}, int64[1] count = {{{count}}}> {{
                real = Cast<to = 1>(mask) v = {value} {sensor}
                n = Cast<to = 7>(edited) more = Mul(n, count) dims = Add(more, one)
                wide = Expand(zero, dims) least = ReduceMin<keepdims = 0>(wide) y = Add(v, least)
            }}""")
        (folder / name).write_bytes(model.SerializeToString())
    flags = ["--json", "--verify-inputs", padded_and_not(folder), *PYTHON]
    done = run("verify", "a.onnx", "b.onnx", *flags, cwd=folder, env=os.environ | variables)
    answer = json.loads(done.stdout)
    return answer, cause in answer["reason"]


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("sensor", [PADDING, ROUNDING], ids=["padding", "rounding"])
def test_the_difference_stands(tmp_path, sensor, limit):
    answer, names_limit = verify(tmp_path, "Neg(x)", sensor, limit)
    assert answer["verdict"] == "mismatch"
    assert "output y differs" in answer["reason"]
    # Padding cannot excuse the unpadded sets, so there a failed allocation has no bearing.
    assert names_limit or (sensor, limit) == (PADDING, "allocation")


@pytest.mark.parametrize("limit", LIMITS)
def test_one_that_padding_may_excuse_does_not(tmp_path, limit):
    answer, names_limit = verify(tmp_path, "Mul(x, real)", PADDING, limit)
    assert answer["verdict"] == "not_verified"
    assert names_limit
