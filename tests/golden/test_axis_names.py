"""Input axes of one name may differ, and the runtime gives like-named values one buffer."""

import numpy as np
import onnx
import pytest

from tests.golden.test_recorded_shapes import recorded
from tests.support.feeds import Feed
from tests.support.models import parse
from tests.support.program import Program
from tests.support.promises import optimize_checked

HEAD = '<ir_version: 8, opset_import: ["" : 17]>'


def feed(**shapes: list[int]) -> Feed:
    random = np.random.default_rng(0)
    return {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}


def hidden(name: str) -> str:
    """An idle Reshape, behind which the runtime knows no dims until a pass removes it."""
    return f"{name}_dims = Shape({name}) {name}_seen = Reshape({name}, {name}_dims)"


def towers(ports: str) -> onnx.ModelProto:
    """The buffers of the first tower are free when the second starts, whichever that is."""
    return parse(f"""{HEAD} g {ports} <int64[1] axis = {{0}}> {{
      {hidden("a")} a1 = Sin(a_seen) a2 = Softmax(a1) u = ReduceSum(a2, axis)
      {hidden("b")} b1 = Mul(b_seen, u) b2 = Softmax(b1) b3 = Cos(b2) y = Neg(b3)
    }}""")


def test_axes_that_never_meet_get_names_of_their_own(program: Program) -> None:
    model = towers("(float[n,4] a, float[n,4] b) => (float[n,4] y)")
    feeds = [feed(a=[2, 4], b=[5, 4]), feed(a=[5, 4], b=[2, 4])]
    shapes = recorded(optimize_checked(program, model, feeds).model)
    assert [shapes[name][0] for name in "aby"] == ["n", "n_2", "n_2"]


def test_a_new_name_is_one_that_the_file_does_not_have(program: Program) -> None:
    model = towers("(float[n,4] a, float[n,4] b, float[n_2] c) => (float[n_3,4] y)")
    shapes = recorded(optimize_checked(program, model, []).model)
    assert [shapes[name][0] for name in "abcy"] == ["n", "n_4", "n_2", "n_3"]


def test_an_untouched_model_keeps_its_names(program: Program) -> None:
    model = towers("(float[n,4] a, float[n,4] b) => (float[n,4] y)")
    assert program.optimize(model, passes="gelu").data == model.SerializeToString()


def test_the_axes_of_one_input_may_differ_and_keep_their_denotations(program: Program) -> None:
    model = parse(f"""{HEAD} g (float[n,n] x) => (float[] y) {{
      {hidden("x")} y = Relu(x_seen)
    }}""")
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_FEATURE"
    result = optimize_checked(program, model, [feed(x=[2, 3])])
    assert recorded(result.model)["x"] == ["n", "n_2"]
    assert result.model.graph.input[0].type.tensor_type.shape.dim[1].denotation == "DATA_FEATURE"


@pytest.mark.parametrize(
    "body",
    ["y = Concat<axis = 1>(a_seen, b)", "y = Relu(a_seen)"],
    ids=["proved_equal", "unread"],
)
def test_a_name_that_misleads_nobody_stays(program: Program, body: str) -> None:
    model = parse(f"""{HEAD} g (float[n,4] a, float[n,4] b) => (float[n,?] y) {{
      {hidden("a")} {body}
    }}""")
    after = optimize_checked(program, model, [feed(a=[2, 4], b=[2, 4])]).model
    assert after != model
    assert (after.graph.input, after.graph.output) == (model.graph.input, model.graph.output)


BROADCASTS = [feed(a=[3, 4], b=[1, 4]), feed(a=[1, 4], b=[3, 4]), feed(a=[3, 4], b=[3, 4])]


def test_axes_that_meet_in_a_broadcast_keep_their_name(program: Program) -> None:
    """As position_ids of one row do in a batch. value_info keeps the name from spreading."""
    model = parse(f"""{HEAD} g (float[n,4] a, float[n,4] b) => (float[n,4] y) {{
      {hidden("a")} {hidden("b")}
      a1 = Softmax(a_seen) b1 = Softmax(b_seen) s = Mul(a1, b1)
      s1 = Softmax(s) s2 = Softmax(s1) s3 = Mul(s1, s2) s4 = Softmax(s3) y = Mul(s4, s)
    }}""")
    after = optimize_checked(program, model, BROADCASTS).model
    assert (after.graph.input, after.graph.output) == (model.graph.input, model.graph.output)
    assert recorded(after)["b1"][0] not in ("n", None)


def test_recorded_names_follow_the_dims_in_branches_too(program: Program) -> None:
    model = parse(f"""{HEAD} g (float[n,4] a, float[n,4] b, bool c) => (float[n,4] x, float[n,4] y)
    <float[n,4] a1, float[n,4] b1> {{
      {hidden("a")} a1 = Sin(a_seen) x = Cos(a1) b1 = Sin(b)
      y = If<then_branch = yes () => (float[n,4] p) <float[n,4] h> {{ h = Cos(b1) p = Neg(h) }},
             else_branch = no () => (float[n,4] q) {{ q = Abs(b1) }}>(c)
    }}""")
    shapes = recorded(optimize_checked(program, model, []).model)
    assert {shapes[name][0] for name in ("a", "a1", "x")} == {"n"}
    assert {shapes[name][0] for name in ("b", "b1", "h", "p", "q", "y")} == {"n_2"}


def test_operands_of_a_residual_add_do_not_pass_for_equal(program: Program) -> None:
    """The runtime would make a skip norm, which returns one row where a has one."""
    model = parse(f"""{HEAD} g (float[n,2,4] a, float[n,2,4] b) => (float[n,2,4] y)
    <float[4] gamma = {{1, 2, 3, 4}}, float[4] beta = {{4, 3, 2, 1}}> {{
      {hidden("a")} s = Add(a_seen, b) h = LayerNormalization(s, gamma, beta) y = Neg(h)
    }}""")
    optimize_checked(program, model, [feed(a=[1, 2, 4], b=[3, 2, 4])])


def test_ids_keep_their_name_even_where_they_never_meet(program: Program) -> None:
    model = parse(f"""{HEAD} g (int64[n] a, int64[n] b) => (float[n,2] y)
    <float[3,2] table = {{1, 2, 3, 4, 5, 6}}, int64[1] axis = {{0}}> {{
      {hidden("a")} a1 = Gather(table, a_seen) a2 = Softmax(a1) u = ReduceSum(a2, axis)
      {hidden("b")} b1 = Gather(table, b_seen) b2 = Mul(b1, u) b3 = Softmax(b2) b4 = Softmax(b3)
      y = Neg(b4)
    }}""")
    few, many = np.array([1]), np.array([0, 1, 2, 1])
    after = optimize_checked(program, model, [{"a": few, "b": many}, {"a": many, "b": few}]).model
    assert after.graph.input == model.graph.input


def test_caches_keep_their_name(program: Program) -> None:
    model = parse(f"""{HEAD} g (float[n,4] a, float[n,4] b, float[1,4] new)
                            => (float[?,4] x, float[?,4] y) {{
      {hidden("a")} x = Concat<axis = 0>(a_seen, new) y = Concat<axis = 0>(b, new)
    }}""")
    after = optimize_checked(program, model, [feed(a=[2, 4], b=[5, 4], new=[1, 4])]).model
    assert after.graph.input == model.graph.input
