"""A new node keeps the scope and the metadata of the nodes that it replaces."""

import onnx
import pytest
from onnx import helper

from tests.support.feeds import make_feeds
from tests.support.models import parse
from tests.support.program import Program
from tests.support.promises import optimize_checked

TWO_SILUS = """<ir_version: 10, opset_import: ["" : 17]>
g (float[N,4] x) => (float[N,4] y) {
  s = Sigmoid(x)
  h = Mul(x, s)
  t = Sigmoid(h)
  u = Mul(h, t)
  y = Neg(u)
}"""


def named(*names: str) -> onnx.ModelProto:
    model = parse(TWO_SILUS)
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    return model


def nodes_after(program: Program, model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return list(optimize_checked(program, model, make_feeds(model)).model.graph.node)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("/a/S /a/M /b/c/S /b/c/M /N", "/a/QuickGelu /b/c/QuickGelu /N"),
        ("/a/S /a/M /a/S_1 /a/M_1 /N", "/a/QuickGelu /a/QuickGelu_1 /N"),
        ("/a/S /a/M /b/S /b/M /a/QuickGelu", "/a/QuickGelu_1 /b/QuickGelu /a/QuickGelu"),
        ("n0 n1 n2 n3 n4", "fused/QuickGelu_0 fused/QuickGelu_1 n4"),
    ],
)
def test_a_name_keeps_its_scope(program: Program, before: str, after: str) -> None:
    assert [node.name for node in nodes_after(program, named(*before.split()))] == after.split()


def metadata(node: onnx.NodeProto) -> list[tuple[str, str]]:
    return [(entry.key, entry.value) for entry in node.metadata_props]


def test_metadata_is_merged_and_the_last_origin_wins(program: Program) -> None:
    model = parse(TWO_SILUS)
    sigmoid, mul = model.graph.node[:2]
    sigmoid.doc_string = "the gate"
    helper.set_metadata_props(sigmoid, {"namespace": "mlp/gate", "owner": "me"})
    helper.set_metadata_props(mul, {"namespace": "mlp"})
    first, second, _ = nodes_after(program, model)
    assert metadata(first) == [("namespace", "mlp"), ("owner", "me")]
    assert first.doc_string == "the gate"
    assert (metadata(second), second.doc_string) == ([], "")


def test_it_passes_through_one_fusion_into_the_next(program: Program) -> None:
    model = parse("""<ir_version: 10, opset_import: ["" : 17]>
    g (float[N,2] x) => (float[N,2] y)
    <float[2] bias = {1, 2}, float half = {0.5}, float one = {1}, float root = {1.4142135}> {
      ["/mlp/dense/Add"] a = Add(x, bias)
      ["/mlp/act/Div"] d = Div(a, root)
      ["/mlp/act/Erf"] e = Erf(d)
      ["/mlp/act/Add"] s = Add(e, one)
      ["/mlp/act/Mul"] m = Mul(a, s)
      ["/mlp/act/Mul_1"] y = Mul(m, half)
    }""")
    helper.set_metadata_props(model.graph.node[0], {"of": "bias"})
    helper.set_metadata_props(model.graph.node[2], {"from": "erf"})
    [fused] = nodes_after(program, model)
    assert fused.name == "/mlp/act/BiasGelu"
    assert dict(metadata(fused)) == {"of": "bias", "from": "erf"}


def test_huge_metadata_and_scopes_are_not_repeated(program: Program) -> None:
    model = named("s", "x" * 60_000 + "/Mul", "t", "u", "y")
    model.graph.node[1].doc_string = "x" * 1_000_000
    assert len(program.optimize(model).data) < 1000
