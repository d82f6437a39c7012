"""Only opsets whose operators have been read are rewritten."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from tests.support.feeds import make_feeds
from tests.support.models import parse
from tests.support.program import ROOT, Program

SILU = "g (float[N,4] x) => (float[N,4] y) { s = Sigmoid(x) y = Mul(x, s) }"


def silu(opset: int, rest: str = "") -> onnx.ModelProto:
    return parse(f'<ir_version: 8, opset_import: ["" : {opset}, "local" : 1]> {SILU} {rest}')


def reviewed_versions() -> set[tuple[str, int]]:
    lines = Path(__file__).with_name("reviewed.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    return {(name, int(version)) for version, *names in rows for name in names}


def test_every_accepted_operator_version_is_reviewed(program: Program) -> None:
    newest = onnx.defs.onnx_opset_version()
    accepted = {opset for opset in range(21, newest + 1) if program.optimize(silu(opset)).fused}
    known = re.findall(r"OP\((?!MS_)\w+, (\w+),", (ROOT / "optimizer/ops/table.h").read_text())
    versions = {
        (schema.name, schema.since_version)
        for schema in onnx.defs.get_all_schemas_with_history()
        if not schema.domain and schema.name in known and schema.since_version in accepted
    }
    assert ("Gemm", 29) in versions
    assert versions - reviewed_versions() == set()


def test_no_opset_is_accepted_before_it_is_reviewed(program: Program) -> None:
    newest = max(version for _, version in reviewed_versions())
    assert program.optimize(silu(newest)).fused
    assert not program.optimize(silu(newest + 1)).fused


def function(imports: str) -> str:
    return f'<domain: "local", opset_import: [{imports}]> f (a) => (b) {{ b = Neg(a) }}'


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (silu(6), "the model imports opset 6"),
        (silu(99), "the model imports opset 99"),
        (silu(17, function('"" : 99')), "a local function imports opset 99"),
        (silu(17, function('"" : 17, "com.microsoft" : 2')), "a local function imports version 2"),
    ],
    ids=["old", "new", "function", "function_microsoft"],
)
def test_every_pass_declines(program: Program, model: onnx.ModelProto, reason: str) -> None:
    result = program.optimize(model)
    assert result.data == model.SerializeToString()
    held = {entry["pass"] for entry in result.report["declined"] if reason in entry["message"]}
    assert held == set(result.report["passes"])
    assert reason in program.refusal(model, opset="23")


def test_a_function_of_a_reviewed_opset_holds_nothing_back(program: Program) -> None:
    assert program.optimize(silu(17, function('"" : 17, "com.microsoft" : 1'))).fused


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("dims", ["4", "M,4", "N,M,4", "2,N,M,4", "2,3,4"])
def test_gemm_takes_any_rank_from_29_on(program: Program, dims: str, transposed: int) -> None:
    """ONNX Runtime does not load this opset yet, so ONNX's own evaluator judges."""
    axes = dims.split(",")
    given = ",".join(axes[:-2] + axes[-2:][::-1] if transposed else axes)
    wanted = ",".join([*axes[:-1], "5"])
    model = parse(f"""<ir_version: 13, opset_import: ["" : 29]>
    g (float[{given}] x, float[4,5] w, float[5] c) => (float[{wanted}] y, int64[{len(axes)}] n) {{
      same = Identity(x)
      product = Gemm<transA = {transposed}>(same, w)
      y = Add(product, c)
      n = Shape(y)
    }}""")
    after = program.optimize(model, target="onnx").model
    assert after != model
    assert after.graph.output == model.graph.output
    onnx.checker.check_model(after, full_check=True)
    for feed in make_feeds(model):
        wants, gots = (ReferenceEvaluator(each).run(None, feed) for each in (model, after))
        for want, got in zip(wants, gots, strict=True):
            np.testing.assert_allclose(got, want, atol=1e-5, strict=True)
