"""The option `token`."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from tests.interface.models import ZOO, dims, encoder, model_of, text
from tests.interface.running import outputs_of

COLUMNS = {"first": slice(0, 1), "last": slice(-1, None)}


@pytest.mark.parametrize("passes", ["[]", "default"])
@pytest.mark.parametrize("token", COLUMNS)
def test_readers_inside_the_graph_still_get_every_token(program, token, passes):
    model = encoder(pooled="hidden")
    result = program.optimize(model, token=token, passes=passes)
    onnx.checker.check_model(result.model, full_check=True)
    assert dims(result.model.graph.output[0]) == ["batch", 1, 6]
    for feed in (text(2, 5), text(1, 1)):
        wanted, found = (outputs_of(each, feed) for each in (model, result.model))
        wanted["hidden"] = wanted["hidden"][:, COLUMNS[token]]
        for name in wanted:
            assert_allclose(found[name], wanted[name], atol=1e-4, strict=True)
    again = program.optimize(result.data, token=token, passes=passes)
    assert again.data == result.data
    assert "one token already" in again.report["notes"][0]["message"]


@pytest.mark.parametrize("opset", [9, 17])
def test_an_output_that_is_listed_twice_and_has_no_shape(program, opset):
    model = model_of("(float[b, s, 6] x) => (float y, float y)", "y = Neg(x)", opset)
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    result = program.optimize(model, token="last").model
    assert [dims(output)[1] for output in result.graph.output] == [1, 1]
    x = np.arange(36, dtype=np.float32).reshape(2, 3, 6)
    assert_allclose(outputs_of(result, {"x": x})["y"], -x[:, -1:], strict=True)


NO_SEQUENCES = {
    "cache": ("[batch, total, 6]", "other = Concat<axis = 1>(past, y)", "is a cache"),
    "keys": (
        "[batch, sequence, 6]",
        "other = Neg(x) turned = Transpose<perm = [0, 2, 1]>(other) scores = MatMul(x, turned)",
        "is a cache",
    ),
    "channels": ("[batch, 6, sequence]", "other = Transpose<perm = [0, 2, 1]>(y)", "neither"),
    "time first": ("[sequence, batch, 6]", "other = Transpose<perm = [1, 0, 2]>(y)", "the batch"),
    "unnamed time first": ("[?, ?, 6]", "other = Transpose<perm = [1, 0, 2]>(y)", "neither"),
}


@pytest.mark.parametrize("kind", NO_SEQUENCES)
def test_an_axis_that_is_no_sequence_stays_whole(program, kind):
    shape, body, reason = NO_SEQUENCES[kind]
    model = model_of(
        "(float[batch, sequence, 6] x, float[batch, before, 6] past)"
        f" => (float[batch, sequence, 6] y, float{shape} other)",
        f"y = MatMul(x, w) {body}",
    )
    result = program.optimize(model, token="last")
    (note,) = result.report["notes"]
    assert note["message"].startswith("other stays whole")
    assert reason in note["message"]
    random = np.random.default_rng(0)
    feed = {n: random.standard_normal((2, s, 6), np.float32) for n, s in (("x", 3), ("past", 4))}
    wanted, found = (outputs_of(each, feed) for each in (model, result.model))
    assert_allclose(found["y"], wanted["y"][:, -1:], atol=1e-5, strict=True)
    assert_allclose(found["other"], wanted["other"], atol=1e-5, strict=True)
    assert reason in program.refusal(model, token="last", outputs="other")


def test_a_model_without_tokens_is_refused(program):
    assert "no output has three axes" in program.refusal(encoder(), token="last", outputs="pooled")


@pytest.mark.parametrize("path", sorted(ZOO.glob("*.onnx")), ids=lambda path: path.stem)
def test_exports_cut_their_tokens_and_keep_their_caches(program, path):
    before = {output.name: dims(output) for output in onnx.load(path).graph.output}
    if not any(len(shape) == 3 for shape in before.values()):
        assert "three axes" in program.refusal(path, token="last")
        return
    result = program.optimize(path, token="last")
    assert "notes" not in result.report
    for output in result.model.graph.output:
        assert (dims(output)[1:2] == [1]) == (
            len(before[output.name]) == 3 or before[output.name][1:2] == [1]
        )
