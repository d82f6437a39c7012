"""float16 and int8 forms that ONNX Runtime gets wrong do not reach it in a changed model."""

import numpy as np
import pytest

from tests.support.feeds import make_feeds
from tests.support.models import parse
from tests.support.promises import check_second_run_is_idle, optimize_checked
from tests.support.runtime import check_same_outputs


def build(text):
    """Each model has an Identity for a pass to remove."""
    return parse(f'<ir_version: 8, opset_import: ["" : 17]> g {text}')


def ops(result):
    return [node.op_type for node in result.model.graph.node]


def extremum(program, node, **options):
    text = f"""(float16[2,3] x, float16[3] row) => (float16[2,3] y)
        <float16 half = {{0.5}}> {{ same = Identity(x) minus = Neg(x) y = {node} }}"""
    edges = {"x": [[np.inf, -np.inf, 0], [np.nan, 1, -1]], "row": [0.25, 0.75, np.nan]}
    model = build(text)
    return optimize_checked(program, model, make_feeds(model, [{}, edges]), **options)


@pytest.mark.parametrize("op_type", ["Max", "Min"])
@pytest.mark.parametrize(
    ("operands", "expected"),
    [
        ("same, half", "Clip"),
        ("half, same", "Clip"),
        ("same, row", "Less IsNaN Or Where"),
        ("row, same, half", "Less IsNaN Or Where Clip"),
    ],
)
def test_a_float16_extremum_does_not_broadcast_before_1_20(program, op_type, operands, expected):
    node = f"{op_type}({operands})"
    old, new = extremum(program, node), extremum(program, node, runtime="1.20")
    assert (sorted(ops(old)), old.report["runtime"]) == (sorted(expected.split()), "1.17")
    assert (ops(new), new.report["runtime"]) == ([op_type], "1.20")


def test_an_extremum_of_equal_shapes_stays(program):
    assert ops(extremum(program, "Max(same, minus)")) == ["Neg", "Max"]


@pytest.mark.parametrize(
    ("opset", "end", "expected"),
    [
        ("21", "y = Relu(t)", "Reshape Transpose DequantizeLinear Relu"),
        ("20", "y = Relu(t)", "DequantizeLinear Reshape Transpose Relu"),
        (
            "21",
            "q = QuantizeLinear(t, other, zero) y = Cast<to = 1>(q)",
            "Reshape DequantizeLinear Transpose QuantizeLinear Cast",
        ),
    ],
)
def test_int8_is_moved_before_it_is_dequantized_from_opset_21_on(program, opset, end, expected):
    text = f"""(int8[2,6] x) => (float[3,4] y)
        <float scale = {{0.5}}, float other = {{2}}, int8 zero = {{3}}, int64[2] dims = {{4, 3}}> {{
        same = Identity(x)
        real = DequantizeLinear(same, scale, zero)
        r = Reshape(real, dims)
        t = Transpose(r)
        {end} }}"""
    model = build(text)
    result = program.optimize(model, opset=opset)
    assert ops(result) == expected.split()
    check_same_outputs(model, result.model, make_feeds(model))
    check_second_run_is_idle(program, result, {"opset": opset})
