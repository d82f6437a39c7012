"""Forms that ONNX Runtime's own rewrites get wrong do not reach it in a changed model."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.support.feeds import make_feeds
from tests.support.models import parse
from tests.support.program import Program
from tests.support.promises import optimize_checked


def build(ports: str, body: str, dtype: type = np.float32, **dims: list[int]) -> onnx.ModelProto:
    """The Identity is there for a pass to remove."""
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17]>
    g {ports} {{ same = Identity(x) {body} }}""")
    random = np.random.default_rng(0)
    for name, shape in dims.items():
        weight = random.normal(size=shape).astype(dtype)
        model.graph.initializer.append(numpy_helper.from_array(weight, name))
    return model


def ops_after(program: Program, model: onnx.ModelProto, **options: str) -> list[str]:
    result = optimize_checked(program, model, make_feeds(model), **options)
    return [node.op_type for node in result.model.graph.node]


@pytest.mark.parametrize("rows", ["4", "N"])
@pytest.mark.parametrize("operands", ["c, w", "w, c"])
@pytest.mark.parametrize("weight", [[4], [4, 4], [2, 1, 4, 4]], ids=str)
@pytest.mark.parametrize("cast", [True, False], ids=["cast", "float16"])
def test_a_mat_mul_is_kept_from_a_transposed_batch(
    program: Program, rows: str, operands: str, weight: list[int], cast: bool
) -> None:
    """Without the Unsqueeze, this process would crash."""
    operand = "c = Cast<to = 1>(t)" if cast else "c = Identity(t)"
    model = build(
        f"(float16[4,{rows},4] x) => ({'float' if cast else 'float16'}[] y)",
        f"t = Transpose<perm = [1, 0, 2]>(same) {operand} y = MatMul({operands})",
        np.float32 if cast else np.float16,
        w=weight,
    )
    assert "Unsqueeze" in ops_after(program, model)


@pytest.mark.parametrize(
    ("perm", "weight", "passes", "shielded"),
    [
        ("1, 0, 2", [4, 4], "default,float16", True),
        ("1, 2, 0", [4, 4], "default,float16", True),
        ("1, 0, 2", [4, 4], "default", False),
        ("0, 2, 1", [4, 4], "default,float16", False),
        ("1, 0, 2", [4, 4, 4], "default,float16", False),
    ],
)
def test_only_that_form_gets_the_detour(
    program: Program, perm: str, weight: list[int], passes: str, shielded: bool
) -> None:
    body = f"r = Relu(same) t = Transpose<perm = [{perm}]>(r) y = MatMul(t, w)"
    model = build("(float[4,4,4] x) => (float[4,4,4] y)", body, w=weight)
    assert ("Unsqueeze" in ops_after(program, model, passes=passes)) == shielded


RESIDUAL = "(float[N,4,4] x) => (float[N,4,4] y)"


def after_residual(norm: str, **dims: list[int]) -> onnx.ModelProto:
    return build(RESIDUAL, f"r = Relu(same) a = Add(same, r) {norm}", np.float32, **dims)


@pytest.mark.parametrize(
    ("norm", "dims", "adder"),
    [
        ("y = LayerNormalization<axis = -2>(a, g, b)", [4, 4], "Sum"),
        ("y = LayerNormalization<axis = 1>(a, g, b)", [4], "Sum"),
        ("y = LayerNormalization(a, g, b)", [1, 1, 4], "Sum"),
        ("y = LayerNormalization(a, g, b)", [1], "Sum"),
        ("n, mean = LayerNormalization(a, g, b) y = Mul(n, mean)", [4], "Sum"),
        ("y = LayerNormalization(a, g, b)", [4], "Add"),
    ],
)
def test_a_norm_that_is_no_skip_norm_is_not_taken_for_one(
    program: Program, norm: str, dims: list[int], adder: str
) -> None:
    assert ops_after(program, after_residual(norm, g=dims, b=dims))[1] == adder


@pytest.mark.parametrize("inputs", ["a, g", 'a, g, ""'])
@pytest.mark.parametrize(("runtime", "count"), [("1.17", 3), ("1.19", 2)])
def test_a_norm_after_an_add_has_a_bias_or_no_name_for_one(
    program: Program, inputs: str, runtime: str, count: int
) -> None:
    model = after_residual(f"y = LayerNormalization({inputs})", g=[4])
    result = optimize_checked(program, model, make_feeds(model), runtime=runtime)
    names = result.model.graph.node[-1].input
    assert len(names) == count
    assert all(names)
    assert result.report["runtime"] == runtime


def test_a_scale_of_any_length_gets_its_zeros(program: Program) -> None:
    ports = "(float[2,3,H] x, float[H] g) => (float[2,3,H] y)"
    model = build(ports, "a = Add(same, same) y = LayerNormalization(a, g)")
    assert ops_after(program, model) == ["Add", "Mul", "LayerNormalization"]


def test_gathers_and_slices_get_names(program: Program) -> None:
    body = "at = Constant<value_ints = [1]>() g = Gather(same, at) y = Slice(g, at, at, at)"
    model = build("(float[2,4] x) => (float[1,0] y)", body)
    nodes = optimize_checked(program, model, make_feeds(model)).model.graph.node
    assert [bool(node.name) for node in nodes if node.op_type != "Constant"] == [True, True]


@pytest.mark.parametrize("opset", [13, 17])
def test_a_copied_axis_may_be_empty_beside_one_computed_dim(program: Program, opset: int) -> None:
    model = parse(f"""<ir_version: 8, opset_import: ["" : {opset}]>
    g (float[B,S,4] x) => (float[?,?,?] y) <int64[1] first = {{0}}, int64[1] last = {{2}}> {{
        dims = Shape(x) rows = Gather(dims, first) width = Gather(dims, last)
        target = Concat<axis = 0>(width, first, rows)
        y = Reshape(x, target)
    }}""")
    optimize_checked(program, model, make_feeds(model, [{"B": 2, "S": 3}, {"B": 2, "S": 0}]))
