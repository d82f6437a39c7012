"""Whole searches in the real runtime. Which candidate wins depends on the machine; these do not."""

import numpy as np
import pytest
from onnx import numpy_helper

from tests.models.catalogue import EXPORTS
from tests.quantize.judge import drift, save_samples
from tests.quantize.nets import Net, encoder
from tests.support.models import parse

FEW = {"passes": "cleanup,-int8_weights,-int4_weights,-int8_static"}


def chosen_in(result):
    [chosen] = [each for each in result.report["tuning"]["candidates"] if each["chosen"]]
    return chosen


def one_loud_product():
    """The third reads one channel so large that rounding loses all the others."""
    net = Net()
    x = net.rows(256)
    for layer in range(4):
        weight = net.numbers.normal(0, 1 / 16, (256, 256))
        if layer == 2:
            x = net.op("Add", x, net.stored(np.eye(256)[0] * 3e3))
            weight[0] = 0
        x = net.op("MatMul", x, net.stored(weight))
    return net.finish(x)


def test_the_result_keeps_the_budget_and_each_plan_makes_its_candidate(program, tmp_path):
    net = one_loud_product()
    samples = save_samples(tmp_path, [net.feed(seed, B=4, S=32) for seed in range(6)])
    result = program.optimize(net.model(), samples=samples, max_drift="0.04", **FEW)
    tuning, chosen = result.report["tuning"], chosen_in(result)
    assert drift(net.model(), result, [net.feed(99, B=4, S=32)]) <= 0.042
    assert tuning["samples"] == {
        "source": "given",
        "are_real": True,
        "examples": {"calibration": 12, "search": 16, "held_out": 8},
    }
    assert (tuning["timing"]["shapes"], tuning["is_complete"]) == ({"x": [4, 32, 256]}, True)
    assert chosen["speedup"] >= tuning["candidates"][0]["speedup"]
    assert program.optimize(net.model(), plan=chosen["plan"], samples=samples).data == result.data
    held_out = [net.feed(seed, B=4, S=32) for seed in (1, 4)]
    both = {"x": np.concatenate([feed["x"] for feed in held_out])}
    for each in tuning["candidates"][1:4]:
        again = program.optimize(net.model(), plan=each["plan"], samples=samples)
        assert len(again.data) == each["bytes"]
        assert drift(net.model(), again, [both]) == pytest.approx(each["drift"], rel=0.05)
        assert not each["fits"]


def test_a_budget_of_zero_needs_no_split_and_stays_exact(program, tmp_path):
    net = encoder()
    samples = save_samples(tmp_path, [net.feed(B=1)])
    result = program.optimize(net.model(), samples=samples, max_drift="0", passes="-attention")
    plans = [each["plan"] for each in result.report["tuning"]["candidates"]]
    assert "default,-attention,skip_layer_norm" in plans
    assert all("-attention" in plan and "int" not in plan for plan in plans)
    assert result.report["exact"]
    assert drift(net.model(), result, [net.feed()]) < 1e-4


def test_a_decoder_without_samples_is_timed_as_generation_and_says_so(program):
    [export] = [each for each in EXPORTS if str(each).startswith("llama")]
    options = {
        "passes": "cleanup,-int8_weights,-skip_layer_norm",
        "runtime": "1.20",
        "token": "last",
    }
    result = program.optimize(export.path, max_drift="0.5", drift="kl", **options)
    tuning = result.report["tuning"]
    assert tuning["timing"]["workload"].endswith("32 tokens, then 128 steps")
    assert (tuning["samples"]["source"], tuning["samples"]["are_real"]) == ("none", False)
    assert "not from real data" in tuning["notes"][0]
    used = {name for each in tuning["candidates"] for name in each["precisions"]}
    assert "int4_weights" in used
    assert not used & {"int8_weights", "int8_static"}


def test_decisions_drift_by_the_share_that_differs(program, tmp_path):
    net = Net()
    best = net.op("ArgMax", net.linear(net.rows(), 96, 512), axis=2)
    net.types[best] = np.dtype(np.int64)
    net.finish(best)
    samples = save_samples(tmp_path, [net.feed(seed, S=200) for seed in range(6)])
    result = program.optimize(net.model(), samples=samples, max_drift="1e-5", **FEW)
    default, *lossy = result.report["tuning"]["candidates"]
    assert default["chosen"]
    assert lossy
    assert all(0.003 < each["drift"] < 0.1 for each in lossy)


def with_blind_spots():
    """Both branches name their values alike, and the second is never taken."""
    model = parse("""<ir_version: 8, opset_import: ["" : 17]>
        g (float[B,96] x, bool flag) => (float[B,96] y, float[B,96] drawn, float[B,96] lost) {
            y = If(flag) <
                then_branch = taken () => (float[B,96] t) { h = MatMul(x, a) t = MatMul(h, b) },
                else_branch = idle () => (float[B,96] t) { h = MatMul(x, c) t = MatMul(h, b) }>
            noise = RandomNormalLike(x)
            drawn = MatMul(noise, d)
            p = MatMul(x, e)
            size = Abs(p)
            negative = Neg(size)
            lost = Log(negative)
        }""")
    weights = np.random.default_rng(0).normal(size=(5, 96, 96)).astype(np.float32)
    model.graph.initializer.extend(map(numpy_helper.from_array, weights, "abcde"))
    return model


def test_no_site_is_quantized_on_the_word_of_samples_that_do_not_show_it(program, tmp_path):
    rows = np.random.default_rng(0).normal(size=(12, 96)).astype(np.float32)
    samples = save_samples(tmp_path, [{"x": rows, "flag": np.array(True)}])
    model = with_blind_spots()
    tuning = program.optimize(model, samples=samples, max_drift="1", **FEW).report["tuning"]
    seed = next(each for each in tuning["candidates"] if "int8" in each["precisions"])
    assert seed["precisions"] == {"int8": 3, "float": 3}
    result = program.optimize(model, plan=seed["plan"], samples=samples)
    assert {each.name for each in result.model.graph.initializer} & set("abcde") == set("cde")
    unjudged, tied, idle = tuning["notes"]
    assert "leaves out drawn, lost:" in unjudged
    assert "their own drift is not measured" in tied
    assert idle.endswith("stay in float.")


SCORE = parse("""<ir_version: 8, opset_import: ["" : 17]>
    g (float[B,2] x) => (float[B,1] y) <float[2,1] w = {1, 2}> { y = MatMul(x, w) }""")


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (3, {}, "hold 3 different examples, too few"),
        (9, {"drift": "kl"}, "Output y has one number a row"),
        (9, {"target": "cuda"}, "has no CUDAExecutionProvider"),
    ],
)
def test_what_cannot_be_measured_is_refused(program, tmp_path, rows, options, words):
    samples = save_samples(tmp_path, [{"x": np.arange(2.0 * rows).reshape(rows, 2)}])
    assert words in program.refusal(SCORE, samples=samples, max_drift="0.1", **options)
