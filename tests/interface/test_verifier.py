"""The verifier follows `outputs`, `token`, `shapes` and the promise `padding_unread`."""

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.e2e.verifying import PYTHON
from tests.interface.models import ZOO, dims, encoder, text
from tests.verify.calling import sets_that_ran, skipped_sets, verify_command

DECODER = ZOO / "qwen2.ts-sdpa-17.onnx"
# Like one with zeros as padding, it spreads one row of ids over a larger mask.
WHOLE = encoder(hidden="Add(masked, dropped)")
UNREAD = "--assume=padding_unread"


@pytest.fixture
def judge(tmp_path):
    def answer(original, result, *flags):
        onnx.save(original, tmp_path / "a.onnx")
        onnx.save(result, tmp_path / "b.onnx")
        return verify_command(tmp_path / "a.onnx", tmp_path / "b.onnx", *flags)

    return answer


def differing(answer):
    return {o["name"] for each in answer["sets"] for o in each["outputs"] if not o["ok"]}


def test_only_kept_outputs_are_compared(program, judge):
    result = program.optimize(encoder(), outputs="pooled").model
    assert judge(encoder(), result, "--outputs=pooled")["verdict"] == "verified"
    assert differing(judge(encoder(), result, "--outputs=pooled,hidden")) == {"hidden"}
    assert "it has hidden, pooled, logits" in judge(encoder(), result, "--outputs=y")["reason"]


def test_the_same_token_is_compared(program, judge):
    result = program.optimize(encoder(), token="last").model
    assert judge(encoder(), result, "--token=last")["verdict"] == "verified"
    assert differing(judge(encoder(), result, "--token=first")) == {"hidden"}
    assert differing(judge(encoder(), result)) == {"hidden"}


def test_only_the_fixed_sizes_are_run(program, judge, tmp_path):
    result = program.optimize(encoder(), shapes="ids=2x9").model
    assert judge(encoder(), result, "--shapes=ids=2x9")["verdict"] == "verified"
    assert judge(encoder(), result)["verdict"] == "mismatch"
    assert "no input or dim" in judge(encoder(), result, "--shapes=n=2")["reason"]
    sets = {"fits": text(2, 9), "longer": text(2, 10)}
    np.savez(tmp_path / "i.npz", **{f"{s}/{n}": sets[s][n] for s in sets for n in sets[s]})
    answer = judge(encoder(), result, "--shapes=ids=2x9", "--verify-inputs", tmp_path / "i.npz")
    assert (answer["verdict"], sets_that_ran(answer)) == ("verified", ["fits"])
    assert "shapes rules out" in skipped_sets(answer)["longer"]


def test_a_fixed_mask_spans_the_cache_and_the_new_tokens(program):
    inputs = {each.name: dims(each) for each in onnx.load(DECODER).graph.input}
    flags = {"token": "last", "shapes": f"{inputs['attention_mask'][1]}=12"}
    result = program.optimize(DECODER, **flags, verify_tolerance="1e-4", verify_python=PYTHON[1])
    assert result.report["verification"]["verdict"] == "verified"
    ran = sets_that_ran(result.report["verification"])
    assert {"batch 2, length 7, cache of 5", "batch 1, length 12, empty cache"} <= set(ran)


# At a length of 6 the pooled output has the very shape of the mask.
@pytest.mark.parametrize("flags", [[], ["--shapes=sequence=6"]])
def test_padded_tokens_are_excused_and_nothing_else(judge, flags):
    zeroed = encoder(hidden="Identity(masked)")
    assert differing(judge(WHOLE, zeroed, *flags)) == {"hidden"}
    assert judge(WHOLE, zeroed, UNREAD, *flags)["verdict"] == "verified"
    assert differing(judge(WHOLE, encoder(hidden="Neg(masked)"), UNREAD, *flags)) == {"hidden"}
    unmasked_sum = encoder(hidden="Add(masked, dropped)", pooled="full")
    assert differing(judge(unmasked_sum, zeroed, UNREAD, *flags)) == {"pooled", "logits"}


@pytest.mark.parametrize("token", ["first", "last"])
def test_a_kept_token_may_be_padded(program, judge, token):
    zeroed = program.optimize(encoder(hidden="Identity(masked)"), token=token).model
    assert differing(judge(WHOLE, zeroed, f"--token={token}")) == {"hidden"}
    assert judge(WHOLE, zeroed, f"--token={token}", UNREAD)["verdict"] == "verified"


def with_cache_scaled(by_padding):
    """The decoder, whose last present cache is 0 at its padded positions, or else at the others."""
    model = onnx.load(DECODER)
    graph, make = model.graph, helper.make_node
    name = graph.output[-1].name
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = ["whole" if each == name else each for each in names]
    graph.node.extend(
        [
            make("Constant", [], ["axes"], value_ints=[1, 3]),
            make("Cast", ["attention_mask"], ["real"], to=onnx.TensorProto.BOOL),
            make("Identity" if by_padding else "Not", ["real"], ["stays"]),
            make("Cast", ["stays"], ["factor"], to=onnx.TensorProto.FLOAT),
            make("Unsqueeze", ["factor", "axes"], ["spread"]),
            make("Mul", ["whole", "spread"], [name]),
        ]
    )
    return model, name


def test_padded_positions_of_a_cache_are_excused(judge, tmp_path):
    original = onnx.load(DECODER)
    mask = np.array([[1, 1, 1, 1, 1, 1, 1], [0, 1, 1, 1, 1, 0, 1]])
    feed = {"input_ids": np.full((2, 3), 5), "position_ids": np.full((2, 3), 4)}
    for value in original.graph.input:
        if len(shape := dims(value)) == 4:
            feed[value.name] = np.ones((2, shape[1], 4, shape[3]), np.float32)
    np.savez(tmp_path / "i.npz", attention_mask=mask, **feed)
    given = ("--verify-inputs", tmp_path / "i.npz")
    zeroed, name = with_cache_scaled(by_padding=True)
    assert differing(judge(original, zeroed, *given)) == {name}
    assert judge(original, zeroed, UNREAD, *given)["verdict"] == "verified"
    wrong, _ = with_cache_scaled(by_padding=False)
    assert differing(judge(original, wrong, UNREAD, *given)) == {name}
