"""Each allocation of the optimizer fails in turn. core_sweep.c judges the runs."""

import json
import subprocess

import pytest

from tests.support.models import parse
from tests.support.program import BINARY, HANG_TIMEOUT_S, ROOT

ZOO = ROOT / "tests/models/zoo"

BLOCK_AND_BRANCH = parse("""
    <ir_version: 10, opset_import: ["" : 17]>
    g (float[B,S,4] x, float[B,1,1,S] mask, bool c) => (float[B,S,4] y)
    <float half = {0.5}, float alpha = {1.702}, int64[4] split = {0, 0, 2, 2},
     int64[3] join = {0, 0, 4}, float[4] gain = {1, 2, 3, 4},
     float[4,4] wq = {1, 0, 2, 0, 0, 1, 0, 3, 4, 0, 1, 0, 0, 5, 0, 1},
     float[4,4] wk = {2, 0, 2, 0, 0, 1, 0, 3, 4, 0, 1, 0, 0, 5, 0, 1},
     float[4,4] wv = {3, 0, 2, 0, 0, 1, 0, 3, 4, 0, 1, 0, 0, 5, 0, 1}> {
      q0 = MatMul(x, wq)
      q1 = Reshape(q0, split)
      q = Transpose<perm = [0, 2, 1, 3]>(q1)
      k0 = MatMul(x, wk)
      k1 = Reshape(k0, split)
      k = Transpose<perm = [0, 2, 3, 1]>(k1)
      v0 = MatMul(x, wv)
      v1 = Reshape(v0, split)
      v = Transpose<perm = [0, 2, 1, 3]>(v1)
      scores = MatMul(q, k)
      scaled = Mul(scores, half)
      masked = Add(scaled, mask)
      p = Softmax(masked)
      o0 = MatMul(p, v)
      o1 = Transpose<perm = [0, 2, 1, 3]>(o0)
      o = Reshape(o1, join)
      sum = Add(o, x)
      n = LayerNormalization(sum, gain)
      y = If(c) <
        then_branch = gated () => (float[B,S,4] r) {
          a = Mul(n, alpha)
          s = Sigmoid(a)
          r = Mul(n, s)
        },
        else_branch = plain () => (float[B,S,4] r) { r = Neg(n) }>
    }""")


def sweep(kind, path, options):
    """The number of allocations that were failed."""
    command = [BINARY.with_name("core_sweep"), kind, path, json.dumps(options)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_S)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    return int(done.stdout)


@pytest.mark.parametrize(
    "options",
    [{}, {"target": "onnx", "opset": "23"}, {"target": "cuda", "passes": "default,float16"}],
    ids=["cpu", "onnx", "cuda"],
)
def test_arena(tmp_path, program, options):
    assert program.optimize(BLOCK_AND_BRANCH, **options).fused["attention"] == 1
    path = tmp_path / "model.onnx"
    path.write_bytes(BLOCK_AND_BRANCH.SerializeToString())
    assert sweep("arena", path, options) > 500


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("family", ["bert", "llama", "unet"])
def test_heap(family, target):
    """Weights that are joined, transposed or converted take buffers outside the arena."""
    (path,) = ZOO.glob(f"{family}.*.onnx")
    passes = "default,float16" if target == "cuda" else "default"
    assert sweep("heap", path, {"target": target, "passes": passes}) >= 4
