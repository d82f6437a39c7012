"""The option `shapes`."""

import onnx
import pytest
from numpy.testing import assert_allclose

from tests.e2e.service import run
from tests.interface.models import ZOO, dims, encoder, model_of, text
from tests.interface.running import outputs_of


@pytest.mark.parametrize("passes", ["[]", "default"])
@pytest.mark.parametrize("shapes", ["batch=2,sequence=16", "ids=2x16", "mask=2x16,batch=2"])
def test_sizes_are_fixed_and_declared(program, shapes, passes):
    result = program.optimize(encoder(), shapes=shapes, passes=passes)
    graph = result.model.graph
    onnx.checker.check_model(result.model, full_check=True)
    assert [dims(each) for each in graph.input] == [[2, 16], [2, 16]]
    assert [dims(each) for each in graph.output] == [[2, 16, 6], [2, 6], [2, 2]]
    assert ("Shape" in result.report["ops"]["after"]) == (passes == "[]")
    wanted, found = (outputs_of(model, text(2, 16)) for model in (encoder(), result.model))
    for name in wanted:
        assert_allclose(found[name], wanted[name], atol=1e-4, strict=True)


def test_other_dims_stay_dynamic(program):
    result = program.optimize(encoder(), shapes="sequence=4").model
    assert dims(result.graph.output[0]) == ["batch", 4, 6]
    assert outputs_of(result, text(3, 4))["hidden"].shape == (3, 4, 6)


def test_an_input_of_unknown_rank_gets_one(program):
    model = model_of("(float x) => (float y)", "y = Neg(x)")
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.ClearField("shape")
    graph = program.optimize(model, shapes="x=2x0x3").model.graph
    assert dims(graph.input[0]) == dims(graph.output[0]) == [2, 0, 3]


def test_sizes_that_the_model_has_already_are_noted(program):
    first = program.optimize(encoder(), shapes="ids=2x4")
    again = program.optimize(first.data, shapes="ids=2x4")
    assert again.data == first.data
    assert [note["option"] for note in again.report["notes"]] == ["shapes"]


SPELLINGS = [
    "ids=2x4,batch=2",
    " ids = 2 X 4 ; batch = 2, ",
    "ids=2\N{MULTIPLICATION SIGN}4 batch=2",
    "ids=2*4\r\nbatch=02\r\n",
    "ids=2,4,batch=2",
    "ids:2x4,batch: 2",
    "ids=[2, 4], batch=2",
    "'ids'=(2,4),\"batch=2\"",
    '{"ids": [2, 4], "batch": 2}',
    '{"ids": "2x4", "batch": "2"}',
    '{"ids": ["2", "4"], "batch": 2}',
    '["ids=2x4", "batch=2"]',
]


@pytest.mark.parametrize("shapes", SPELLINGS)
def test_spellings(program, shapes):
    assert program.optimize(encoder(), shapes=shapes).report["shapes"] == ["ids=2x4", "batch=2"]


def test_names_as_exporters_write_them(program):
    model = model_of("(float[a, b, c, d] x) => (float[?, ?, ?, ?] y)", "y = Neg(x)")
    names = ["past + 1", "0", "input:0", "x1"]
    for dim, name in zip(model.graph.input[0].type.tensor_type.shape.dim, names, strict=True):
        dim.dim_param = name
    result = program.optimize(model, shapes="past + 1=2,0=3,input:0=4 x1=5")
    assert dims(result.model.graph.output[0]) == [2, 3, 4, 5]


@pytest.mark.parametrize(
    "shapes",
    [
        *(
            "batch",
            "batch=",
            "=1",
            "1x3",
            "batch=-1",
            "batch=1.5",
            "batch=one",
            "ids=2x",
            "ids=2x?",
        ),
        *("batch=1e3", "batch=2147483648", f"batch={'9' * 30}", "ids=2 4", '{"batch": null}'),
        *("ids=16,000", "sequence=1,024"),
    ],
)
def test_what_is_no_size_is_wrong_usage(shapes):
    done = run("optimize", "in.onnx", "-o", "out.onnx", "--shapes", shapes)
    assert (done.returncode, "as in batch=1" in done.stderr) == (2, True)


def test_one_name_takes_one_value():
    done = run("optimize", "in.onnx", "-o", "out.onnx", "--shapes=batch=1", "--shapes=batch=2")
    assert (done.returncode, "both batch=1 and batch=2" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ("seq=4", "dims: batch, sequence; inputs: ids, mask"),
        ("ids=4", "has rank 2"),
        ("batch=1x2", "takes one size"),
        ("batch=1,ids=2x4", "two sizes, in batch=1 and in ids=2x4"),
        ("ids=2x4,mask=2x5", "broadcast a length of 4 against one of 5"),
        ("sequence=17", "position 16 of a table whose length is 16"),
        ("sequence=100000", "position 99999 of a table whose length is 16"),
    ],
)
def test_contradictions(program, shapes, words):
    assert words in program.refusal(encoder(), shapes=shapes)


def test_a_promise_can_contradict(program):
    assert "batch_1" in program.refusal(encoder(), shapes="batch=2", assume="batch_1")


def test_only_kept_outputs_can_contradict(program):
    result = program.optimize(encoder(), shapes="ids=2x4,mask=2x5", outputs="hidden")
    assert dims(result.model.graph.output[0]) == [2, 4, 6]


@pytest.mark.parametrize(
    ("body", "fits", "fails", "words"),
    [
        ("y = Neg(x)", "x=1x2x3", "x=1x2x4", "fixes axis 2 of that input at 3"),
        ("y = MatMul(z, w)", "z=1x2x6", "z=1x2x5", "rows of length 5 by columns of length 6"),
        ("y = Concat<axis = 0>(x, z)", "x=1x2x3,z=4x2x3", "x=1x2x3,z=4x2x5", "size 3 to one of"),
        ("y = Conv(z, x)", "x=1x2x3,z=1x2x9", "x=1x2x3,z=1x4x9", "gets 4 channels"),
        ("s = Shape(z) y = Expand(x, s)", "x=1x2x3,z=4x2x3", "x=2x2x3,z=4x2x3", "length of 2"),
        ("s = Shape(z) y = Reshape(x, s)", "x=1x2x3,z=6x1x1", "x=1x2x3,z=7x1x1", "put 6 elem"),
    ],
)
def test_nodes_that_cannot_run(program, body, fits, fails, words):
    model = model_of("(float[?, ?, 3] x, float[?, ?, ?] z) => (float[?, ?, ?] y)", body)
    assert "" not in dims(program.optimize(model, shapes=fits).model.graph.output[0])
    assert words in program.refusal(model, shapes=fails)


def test_a_shared_name_with_two_sizes_settles_no_third_input(program):
    model = model_of("(float[n] a, float[n] b, float[n] c) => (float[n] y)", "y = Neg(c)")
    assert "must give c too" in program.refusal(model, shapes="a=1,b=2")


@pytest.mark.parametrize("name", ["bert.ts-eager-14", "distilbert.dynamo-eager-18"])
def test_exports_fold_their_shapes_up_to_their_last_position(program, name):
    result = program.optimize(ZOO / f"{name}.onnx", shapes="input_ids=2x8")
    assert "Shape" not in result.report["ops"]["after"]
    assert all(isinstance(d, int) for output in result.model.graph.output for d in dims(output))
    assert "cannot run" in program.refusal(ZOO / f"{name}.onnx", shapes="input_ids=2x5000")
