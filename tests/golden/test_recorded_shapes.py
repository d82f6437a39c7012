"""A changed model records nothing that is false, and the types that ONNX cannot infer."""

import onnx
import pytest
from onnx import TensorProto, helper

from tests.support.feeds import make_feeds
from tests.support.models import graphs, parse
from tests.support.program import Program
from tests.support.promises import optimize_checked
from tests.support.runtime import check_same_outputs, run

Dims = list[int | str | None]
HEAD = '<ir_version: 8, opset_import: ["" : 17, "custom" : 1]>'


def recorded(model: onnx.ModelProto) -> dict[str, Dims]:
    return {
        value.name: [
            dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None
            for dim in value.type.tensor_type.shape.dim
        ]
        for graph in graphs(model.graph)
        for value in (*graph.input, *graph.output, *graph.value_info)
    }


def chain(hint: str, output: str = "[N,4]") -> onnx.ModelProto:
    """The Identity is there for a pass to remove."""
    return parse(f"""{HEAD} g (float[N,4] x) => (float{output} y) <float{hint} h> {{
      same = Identity(x)
      h = Relu(same)
      y = Neg(h)
    }}""")


@pytest.mark.parametrize(
    ("hint", "left"),
    [
        ("[N,4]", ["N", 4]),
        ("[2,4]", [None, 4]),
        ("[N,5]", ["N", None]),
        ("[N,4,1]", [None, None]),
        ("[N,N]", ["N", "N_2"]),
    ],
)
def test_only_what_holds_is_left(program: Program, hint: str, left: Dims) -> None:
    right = chain("[N,4]")
    result = optimize_checked(program, chain(hint), [])
    assert recorded(result.model)["h"] == left
    check_same_outputs(right, result.model, make_feeds(right))


def test_an_untouched_model_keeps_its_stale_shapes(program: Program) -> None:
    model = chain("[2,4]")
    assert program.optimize(model, passes="gelu").data == model.SerializeToString()


@pytest.mark.parametrize(
    ("output", "left"), [("[2,4]", [2, 4]), ("[N,5]", ["N", None]), ("[4]", [None, None])]
)
def test_an_output_that_nothing_reads_changes_only_if_it_cannot_be_right(
    program: Program, output: str, left: Dims
) -> None:
    assert recorded(program.optimize(chain("[N,4]", output)).model)["y"] == left


def test_a_stale_output_does_not_mislead_its_readers(program: Program) -> None:
    """Without the Identity, Shape reads the output, and the runtime would fold it to [2, 4]."""
    model = parse(f"""{HEAD} g (float[N,4] x) => (float[2,4] y, int64[2] dims) {{
      h = Relu(x)
      y = Identity(h)
      dims = Shape(h)
    }}""")
    after = program.optimize(model, passes="cleanup").model
    assert recorded(after)["y"] == [None, 4]
    [(_, dims)] = run(after, make_feeds(model, [{"N": 3}]), rewrites=True)
    assert dims.tolist() == [3, 4]


@pytest.mark.parametrize(
    ("rows", "before", "behind", "left"),
    [
        ("N", "[N,4]", "[M,8]", ["M", 8]),
        ("N", "[2,4]", "[M,8]", ["M", None]),
        ("N", "[N,4]", "[2,8]", [None, None]),
        ("N", "[N,4]", "[N,8]", [None, 8]),
        ("2", "[2,4]", "[2,8]", [2, 8]),
        ("3", "[2,4]", "[2,8]", [None, None]),
    ],
)
def test_a_shape_without_proof_stays_unless_it_is_in_doubt(
    program: Program, rows: str, before: str, behind: str, left: Dims
) -> None:
    model = parse(f"""{HEAD} g (float[{rows},4] x) => (float[] y)
    <float{before} a, float{behind} b> {{
      same = Identity(x)
      a = Relu(same)
      b = custom.Unknown(a)
      y = Neg(b)
    }}""")
    assert recorded(program.optimize(model).model)["b"] == left


def test_a_branch_loses_its_stale_shapes_too(program: Program) -> None:
    model = parse(f"""{HEAD} g (float[N,4] x, bool c) => (float[N,4] y) {{
      same = Identity(x)
      y = If<then_branch = yes () => (float[2,4] a) <float[2,4] h> {{ h = Relu(same) a = Neg(h) }},
             else_branch = no () => (float[2,4] b) {{ b = Abs(same) }}>(c)
    }}""")
    shapes = recorded(program.optimize(model).model)
    assert shapes["h"] == shapes["a"] == shapes["b"] == [None, 4]


def test_the_rest_of_a_corrected_record_survives(program: Program) -> None:
    model = chain("[2,4]")
    [hint] = model.graph.value_info
    hint.doc_string = "hidden"
    hint.type.denotation = "TENSOR"
    hint.type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    [after] = program.optimize(model).model.graph.value_info
    hint.type.tensor_type.shape.dim[0].ClearField("dim_value")
    assert after == hint


SILU = "s = Sigmoid(x) h = Mul(x, s) $OUT = Neg(h)"


@pytest.mark.parametrize(
    "body",
    [
        SILU.replace("$OUT", "y"),
        f"""y = If<then_branch = yes () => (float[N,4] a) {{ {SILU.replace("$OUT", "a")} }},
                   else_branch = no () => (float[N,4] b) {{ b = Abs(x) }}>(c)""",
    ],
    ids=["main", "branch"],
)
def test_a_runtime_operator_gets_its_type(program: Program, body: str) -> None:
    model = parse(f"{HEAD} g (float[N,4] x, bool c) => (float[N,4] y) {{ {body} }}")
    result = optimize_checked(program, model, make_feeds(model))
    hints = [hint for graph in graphs(result.model.graph) for hint in graph.value_info]
    assert hints == [helper.make_tensor_value_info("h", TensorProto.FLOAT, None)]
