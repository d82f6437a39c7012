"""Each allocation and each write of the optimizer fails in turn. core_sweep.c judges the runs."""

import json
import re
import subprocess

import pytest

from tests.fuzz.model_seeds import smoothed_pair, tied_table
from tests.golden.case import all_cases
from tests.quantize.test_static import residual_net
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


SAMPLED = {"samples": "generated"}
# The text cases are too small to quantize.
QUANTIZED = {
    "int8": (smoothed_pair, SAMPLED | {"quantize_keep": "Gather", "token": "last"}),
    "int8_weights": (tied_table, {"target": "onnx", "opset": "21", "external_data": "always"}),
    "int4_weights": (smoothed_pair, SAMPLED | {"shapes": "B=1", "outputs": "y0"}),
    "int8_static": (residual_net, SAMPLED),
}


def pass_names():
    listing = subprocess.run([BINARY, "passes"], capture_output=True, text=True, check=True)
    return [row.split()[0] for row in listing.stdout.split("\n\n")[0].splitlines()[1:]]


CASES = all_cases()


def shortest_case(name):
    line = re.compile(rf"^{name}: fused", re.MULTILINE)
    cases = [case for case in CASES if line.search(case.sections.get("report", ""))]
    assert cases, f"{name} needs a text case that it rewrites, or a row in QUANTIZED"
    return min(cases, key=lambda case: len(case.source))


def sweep_and_list(kind, path, options):
    """The number of calls that were failed, and the passes that rewrote something."""
    command = [BINARY.with_name("core_sweep"), kind, path, json.dumps(options)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_S)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    count, *passes = done.stdout.split()
    return int(count), passes


def sweep(kind, path, options):
    return sweep_and_list(kind, path, options)[0]


def saved(model, folder):
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize("name", pass_names())
def test_every_pass(tmp_path, name):
    if name in QUANTIZED:
        net, options = QUANTIZED[name]
        model, options, kinds = net().model(), options | {"passes": name}, ("arena", "heap", "disk")
    else:
        case = shortest_case(name)
        model, options, kinds = case.model(), case.options, ("arena",)
    for kind in kinds:
        count, passes = sweep_and_list(kind, saved(model, tmp_path), options)
        assert count > 1
        assert name in passes


@pytest.mark.parametrize(
    "options",
    [
        {"passes": "float16", "float16_io": True, "float16_keep": "Sig*"},
        {"plan": "int8,int8_weights,calibrated,precisions:wfb"},
    ],
    ids=["float16_io", "plan"],
)
def test_precision_options(tmp_path, options):
    assert sweep("arena", saved(smoothed_pair().model(), tmp_path), options | SAMPLED) > 200


@pytest.mark.parametrize(
    "options",
    [{}, {"target": "onnx", "opset": "23"}, {"target": "cuda", "passes": "default,float16"}],
    ids=["cpu", "onnx", "cuda"],
)
def test_arena(tmp_path, program, options):
    assert program.optimize(BLOCK_AND_BRANCH, **options).fused["attention"] == 1
    assert sweep("arena", saved(BLOCK_AND_BRANCH, tmp_path), options) > 500


@pytest.mark.parametrize("target", ["cpu", "cuda"])
@pytest.mark.parametrize("family", ["bert", "llama", "unet"])
def test_heap(family, target):
    """Weights that are joined, transposed or converted take buffers outside the arena."""
    (path,) = ZOO.glob(f"{family}.*.onnx")
    passes = "default,float16" if target == "cuda" else "default"
    assert sweep("heap", path, {"target": target, "passes": passes}) >= 4
