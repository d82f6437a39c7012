"""Local functions are inlined where that opens a fusion, and always when the opset is raised."""

import pytest

from tests.opset.raising import raise_checked
from tests.support.feeds import make_feeds
from tests.support.models import nodes, parse
from tests.support.promises import optimize_checked

HEADER = '<ir_version: 10, opset_import: ["" : 17, "lib" : 1]>'
FUNCTION = '<domain: "lib", opset_import: ["" : 17, "lib" : 1]>'
SILU = "silu (x) => (y) { s = Sigmoid(x) y = Mul(x, s) }"


def model_of(body, *functions, outputs="float[B,4] y", inputs="float[B,4] x"):
    definitions = "".join(f"\n{FUNCTION} {each}" for each in functions)
    return parse(f"{HEADER} g ({inputs}) => ({outputs}) {{ {body} }}{definitions}")


def types_after(program, model):
    result = optimize_checked(program, model, make_feeds(model))
    return [node.op_type for node in nodes(result.model.graph)]


def test_only_the_call_that_opens_a_fusion_is_inlined(program):
    model = model_of("a = lib.silu(x) y = lib.bend(a)", SILU, "bend (x) => (y) { y = Sin(x) }")
    assert types_after(program, model) == ["QuickGelu", "bend"]


def test_a_fusion_may_span_calls_within_calls(program):
    model = model_of(
        "y = lib.outer(x)",
        "outer (x) => (y) { s = lib.gate(x) y = lib.times(x, s) }",
        "gate (x) => (y) { y = Sigmoid(x) }",
        "times (a, b) => (y) { y = Mul(a, b) }",
    )
    assert types_after(program, model) == ["QuickGelu"]


def test_a_call_that_only_hides_a_shape_is_inlined_too(program):
    model = model_of(
        """a = lib.bend(x) b = Constant<value = float[4] {1,2,3,4}>()
           s = Add(a, b) y = com.microsoft.Gelu(s)""",
        "bend (x) => (y) { y = Sin(x) }",
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    assert types_after(program, model)[-1] == "BiasGelu"


def test_attributes_come_from_the_call_or_its_defaults(program):
    scaled = """scaled <alpha: float = 1.5, slope> (x) => (y) {
        k = Constant<value_float: float = @alpha>() t = Mul(x, k) s = Sigmoid(t) q = Mul(x, s)
        y = LeakyRelu<alpha: float = @slope>(q) }"""
    model = model_of("a = lib.scaled(x) y = lib.scaled<alpha = 0.5, slope = 0.3>(a)", scaled)
    assert types_after(program, model) == ["QuickGelu", "LeakyRelu"] * 2


def test_omitted_inputs_and_unread_outputs(program):
    clipped = """clipped (x, low, high) => (y, other) {
        s = Sigmoid(x) q = Mul(x, s) y = Clip(q, low, high) other = Exp(x) }"""
    model = model_of(
        "top = Constant<value_float = 0.5>() y, unread = lib.clipped(x, , top)", clipped
    )
    assert [op for op in types_after(program, model) if op != "Constant"] == ["QuickGelu", "Clip"]


def test_calls_in_branches_and_branches_in_calls(program):
    choose = """choose (c, x) => (y) { y = If(c) <
        then_branch = t () => (float[B,4] a) { a = lib.silu(x) },
        else_branch = e () => (float[B,4] a) { a = Neg(x) }> }"""
    model = model_of(
        "a = lib.choose(c, x) y = lib.choose(c, a)", choose, SILU, inputs="float[B,4] x, bool c"
    )
    assert types_after(program, model).count("QuickGelu") == 2


def test_the_overload_selects_the_function(program):
    model = model_of("a = lib.silu(x) y = lib.silu(a)", SILU, "silu (x) => (y) { y = Sin(x) }")
    model.functions[1].overload = model.graph.node[1].overload = "other"
    assert types_after(program, model) == ["QuickGelu", "silu"]


def test_the_model_imports_what_an_inlined_body_needs(program):
    model = model_of("y = lib.silu(x)", SILU)
    del model.opset_import[0]
    model.graph.node.add(op_type="fast", domain="lib", input=["x"], output=["z"])
    model.graph.output.add(name="z", type=model.graph.output[0].type)
    fast = model_of("", "fast (x) => (y) { y = com.microsoft.FastGelu(x) }").functions[0]
    fast.opset_import.add(domain="com.microsoft", version=1)
    model.functions.append(fast)
    imports = {(each.domain, each.version) for each in program.optimize(model).model.opset_import}
    assert imports == {("lib", 1), ("", 17), ("com.microsoft", 1)}


def test_raising_the_opset_dissolves_functions(program):
    mean = "mean <axes> (x) => (y) { m = ReduceMean<axes: ints = @axes>(x) y = Sub(x, m) }"
    model = model_of("y = lib.mean<axes = [1]>(x)", mean, SILU)
    assert not raise_checked(program, model, make_feeds(model), 23).model.functions


DOUBLING = [f"f{i} (x) => (y) {{ a = lib.f{i + 1}(x) y = lib.f{i + 1}(a) }}" for i in range(30)]


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        (["f0 (x) => (y) { y = lib.f0(x) }"], "calls itself"),
        (["f0 (x) => (y) { z = Relu(x) }"], "output 'y' of function 'f0' is undefined"),
        (["f0 (x) => (y) { y = Relu(z) }"], "undefined value 'z'"),
        (["f0 (x) => (y) { y = Relu(x) }"] * 2, "is defined twice"),
        (["f0 () => (y) { y = Constant<value_float = 1.0>() }"], "more inputs"),
        ([*DOUBLING, "f30 (x) => (y) { y = Relu(x) }"], "expand to more than"),
    ],
)
def test_a_function_that_cannot_be_inlined_stays_and_is_reported(program, functions, words):
    model = model_of("y = lib.f0(x)", *functions)
    for function in model.functions:
        function.doc_string = "." * 4096
    result = program.optimize(model)
    assert result.model == model
    assert words in result.report["declined"][0]["message"]
    assert words in program.refusal(model, opset="23")
