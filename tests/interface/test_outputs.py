"""The option `outputs`."""

import pytest
from numpy.testing import assert_allclose

from tests.e2e.service import run
from tests.interface.models import encoder, model_of, text
from tests.interface.running import outputs_of


@pytest.mark.parametrize("passes", ["[]", "default"])
@pytest.mark.parametrize(
    ("names", "kept", "weights"),
    [
        ("hidden", ["hidden"], {"table", "places", "w"}),
        ("logits, hidden", ["hidden", "logits"], {"table", "places", "w", "head"}),
        ("logits,logits", ["logits"], {"table", "places", "w", "head"}),
    ],
)
def test_the_others_go_with_all_that_only_they_need(program, passes, names, kept, weights):
    result = program.optimize(encoder(), outputs=names, passes=passes)
    graph = result.model.graph
    assert {each.name for each in graph.initializer if len(each.dims) == 2} == weights
    assert ("ReduceSum" in result.report["ops"]["after"]) == ("logits" in kept)
    assert [each.name for each in graph.input] == ["ids", "mask"]
    assert "notes" not in result.report
    wanted, found = (outputs_of(model, text(2, 5)) for model in (encoder(), result.model))
    assert list(found) == kept
    for name in kept:
        assert_allclose(found[name], wanted[name], atol=1e-4)


def test_an_unknown_name_gets_the_real_ones(program):
    message = program.refusal(encoder(), outputs="logits,full")
    assert '"full", which is no output of the model; it has hidden, pooled, logits' in message


def test_a_long_list_of_real_names_says_how_many_are_left(program):
    names = [f"output_{index}" for index in range(100)]
    signature = f"(float[2] x) => ({', '.join(f'float[2] {name}' for name in names)})"
    model = model_of(signature, "\n".join(f"{name} = Neg(x)" for name in names))
    assert "output_15 and 84 more" in program.refusal(model, outputs="y")


def test_naming_every_output_is_noted(program):
    result = program.optimize(encoder(), outputs="hidden,pooled,logits", passes="[]")
    assert result.model == encoder()
    assert [note["option"] for note in result.report["notes"]] == ["outputs"]


def test_no_output_at_all_is_wrong_usage():
    done = run("optimize", "in.onnx", "-o", "out.onnx", "--outputs", "[]")
    assert (done.returncode, "at least one name" in done.stderr) == (2, True)


def test_an_opset_of_the_future_is_refused(program):
    model = encoder()
    model.opset_import[0].version = 99
    assert "inputs and outputs cannot be changed" in program.refusal(model, outputs="hidden")
