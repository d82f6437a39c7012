"""A run that its limit of rounds ends says so, and one that settles does not."""

import numpy as np
import onnxruntime

from tests.support.models import parse

MESSAGE = (
    "conv_fold was still rewriting when the run reached its limit of rounds; "
    "optimizing the result again may find more"
)


def padded_conv(pads):
    """A sweep takes only the nearest Pad into the Conv, so the model needs one for each."""
    chain = " ".join(f"x{i + 1} = Pad(x{i}, widths)" for i in range(pads))
    return parse(f"""<ir_version: 8, opset_import: ["" : 17]>
    g (float[1,1,4] x0) => (float[1,1,{3 + pads}] y)
    <int64[6] widths = {{0,0,1,0,0,0}}, float[1,1,2] w = {{2, 3}}> {{
      {chain}
      y = Conv(x{pads}, w)
    }}""")


def operators(result):
    return [node.op_type for node in result.model.graph.node]


def run(data):
    x = np.arange(1, 5, dtype=np.float32).reshape(1, 1, 4)
    return onnxruntime.InferenceSession(data).run(None, {"x0": x})[0]


def test_a_run_that_is_cut_short_names_the_pass(program):
    model = padded_conv(70)
    first = program.optimize(model)
    assert [(d["pass"], d["code"], d["message"]) for d in first.report["declined"]] == [
        ("conv_fold", "unexpected_op", MESSAGE)
    ]
    assert "Pad" in operators(first)
    np.testing.assert_array_equal(run(first.data), run(model.SerializeToString()))

    second = program.optimize(first.data)
    assert operators(second) == ["Conv"]
    assert second.report["declined"] == []


def test_a_run_that_settles_in_its_last_round_says_nothing(program):
    result = program.optimize(padded_conv(56))
    assert operators(result) == ["Conv"]
    assert result.report["declined"] == []


def test_a_required_pass_that_is_cut_short_fails_the_job(program):
    assert program.refuses(padded_conv(70), require="conv_fold")
    assert not program.refuses(padded_conv(56), require="conv_fold")
