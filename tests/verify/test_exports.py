"""Generated inputs pass right results of real exports, and catch wrong ones."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime.transformers import optimizer

from tests.models.catalogue import EXPORTS
from tests.verify.calling import failed_sets, skipped_sets, usual, verify, verify_command

ZOO = Path(__file__).parents[1] / "models/zoo"
BERT = ZOO / "bert.ts-eager-14.onnx"
GPT2 = ZOO / "gpt2.ts-eager-14.onnx"


@pytest.fixture
def result(tmp_path):
    return tmp_path / "result.onnx"


def catch(original, model, result):
    onnx.save(model, result)
    answer = verify_command(original, result)
    assert answer["verdict"] == "mismatch"
    assert "differs by" in answer["reason"]
    return answer


@pytest.mark.parametrize("export", EXPORTS, ids=str)
def test_a_default_result_verifies(export, program, result):
    result.write_bytes(program.optimize(export.path).data)
    answer = verify(export.path, result)
    assert (answer["verdict"], answer["reason"]) == ("verified", None)
    assert not usual(skipped_sets(answer))
    names = " ".join(each["name"] for each in answer["sets"])
    inputs = " ".join(value.name for value in export.model().graph.input)
    assert ("padded left" in names) == ("mask" in inputs)
    assert ("no visible key" in names) == ("mask" in inputs)
    assert ("cache of" in names) == ("empty cache" in names) == ("past" in inputs)


def test_a_dropped_epsilon_is_caught(program, result):
    original = ZOO / "llama.dynamo-sdpa-20.onnx"
    model = program.optimize(original).model
    next(a for n in model.graph.node for a in n.attribute if a.name == "epsilon").f = 0
    catch(original, model, result)


def test_a_swapped_weight_is_caught(result):
    model = onnx.load(BERT)
    square = {t.name for t in model.graph.initializer if list(t.dims) == [64, 64]}
    one, other = [n for n in model.graph.node if n.op_type == "MatMul" and n.input[1] in square][:2]
    one.input[1], other.input[1] = other.input[1], one.input[1]
    catch(BERT, model, result)


def test_a_wrong_attention_scale_is_caught(program, result):
    model = program.optimize(BERT).model
    next(a for n in model.graph.node for a in n.attribute if a.name == "scale").f *= 2**0.5
    catch(BERT, model, result)


def test_the_runtimes_own_optimizer_is_wrong_for_left_padding(result):
    model = optimizer.optimize_model(
        str(BERT), "bert", num_heads=4, hidden_size=64, opt_level=0
    ).model
    onnx.save(model, result)
    answer = verify(BERT, result)
    assert answer["verdict"] == "mismatch"
    assert usual(failed_sets(answer)) == ["batch 2, length 7, padded left"]
    assert not usual(failed_sets(verify(BERT, result, assume=["right_padding"])))


def test_only_fully_masked_rows_are_excused(program, result):
    result.write_bytes(program.optimize(GPT2, passes="default,float16").data)
    answer = verify_command(GPT2, result)
    assert (answer["verdict"], answer["tolerance"]) == ("verified", 1e-2)
    notes = {s["name"]: each["note"] for s in answer["sets"] for each in s["outputs"][:1]}
    excused = {name: note.split() for name, note in notes.items() if "padding" in (note or "")}
    assert usual(excused) == ["batch 2, length 7, empty cache, padded left"]
    for name, words in excused.items():
        tokens = 7 if "no visible key" in name else 2
        assert int(words[0]) * 14 == int(words[2]) * tokens


def test_a_result_is_held_to_its_promises_only(program, result):
    result.write_bytes(program.optimize(GPT2, assume="right_padding").data)
    assert verify(GPT2, result, assume=["right_padding"])["verdict"] == "verified"

    # A causal model needs no mask under that promise.
    model = onnx.load(GPT2)
    for node in model.graph.node:
        node.input[:] = ["ones" if name == "attention_mask" else name for name in node.input]
    model.graph.initializer.append(numpy_helper.from_array(np.array(1), "one"))
    model.graph.node.insert(0, onnx.helper.make_node("Max", ["attention_mask", "one"], ["ones"]))
    onnx.save(model, result)
    assert verify(GPT2, result, assume=["right_padding"])["verdict"] == "verified"
    assert verify(GPT2, result)["verdict"] == "mismatch"


def test_an_error_at_padded_positions_that_see_keys_is_caught(result):
    model = onnx.load(BERT)
    output = model.graph.output[0]
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = ["whole" if name == output.name else name for name in names]
    model.graph.initializer.append(numpy_helper.from_array(np.array([2]), "last"))
    model.graph.node.extend(
        [
            onnx.helper.make_node("Unsqueeze", ["attention_mask", "last"], ["column"]),
            onnx.helper.make_node("Cast", ["column"], ["kept"], to=onnx.TensorProto.FLOAT),
            onnx.helper.make_node("Mul", ["whole", "kept"], [output.name]),
        ]
    )
    onnx.save(model, result)
    answer = verify(BERT, result)
    assert answer["verdict"] == "mismatch"
    assert [name.split()[-1] for name in usual(failed_sets(answer))] == ["right", "left"]


def test_the_callers_sets_are_run_and_timed():
    answer = verify_command(BERT, BERT, "--verify-inputs", ZOO / "bert.npz", "--verify-timing")
    assert (answer["verdict"], answer["inputs"]) == ("verified", "given")
    with np.load(ZOO / "bert.npz") as arrays:
        assert {s["name"] for s in answer["sets"]} == {key.split("/")[0] for key in arrays}
    timing = answer["timing"]
    assert timing["speedup"] == pytest.approx(timing["original_ms"] / timing["result_ms"])
