"""The option `plan`, in the real runtime."""

import json

import numpy as np
import pytest

from tests.models.catalogue import EXPORTS
from tests.quantize.judge import check_no_pair_saturates, count, drift, reasons, save_samples
from tests.quantize.nets import WIDTH, Net, encoder
from tests.support.promises import check_node_counts, check_rest_is_kept, check_valid

EVERY = "default,int8,int8_weights,int4_weights"


def planned(program, net, plan, limit, feeds=None, **options):
    model = net.model()
    result = program.optimize(model, plan=plan, **options)
    check_rest_is_kept(model, result.model)
    check_node_counts(model, result)
    check_valid(result.model, result.report["target"])
    check_no_pair_saturates(result.model)
    assert drift(model, result, feeds or [net.feed()]) <= limit
    return result


def test_each_site_gets_its_own_letter(program):
    result = planned(program, encoder(), f"{EVERY},precisions:tfw2tbn", 0.2)
    assert [count(result, op) for op in ("MatMulInteger", "MatMulIntegerToFloat")] == [2, 1]
    assert count(result, "MatMulNBits") == 2
    assert [result.fused[name] for name in ("int8", "int8_weights", "int4_weights")] == [4, 1, 1]
    assert reasons(result, "int4_weights") == ["the plan keeps it in float"]


@pytest.mark.parametrize("target", ["cpu", "onnx"])
def test_one_scale_for_the_tensor_takes_empty_and_zero_inputs(program, target):
    net = Net()
    x = net.norm(net.rows(), loud=5)
    net.finish(net.op("Add", net.linear(x, bias=True), net.linear(x))).finish(net.linear("x"))
    feeds = [net.feed(), net.feed(B=0), net.feed(S=0), {"x": np.zeros((1, 2, WIDTH), np.float32)}]
    result = planned(program, net, "default,int8,precisions:w0", 0.045, feeds, target=target)
    assert (count(result, "DynamicQuantizeLinear"), count(result, "MatMulInteger")) == (2, 3)


def test_all_in_float_is_exact(program):
    result = planned(program, encoder(), "default,int8,precisions:f0", 1e-5)
    assert result.report["exact"]


def test_a_letter_that_a_site_cannot_take_is_declined(program):
    net = Net()
    net.finish(net.linear(net.rows(), WIDTH, 32))
    result = planned(program, net, "int8,precisions:t", 1e-5)
    assert reasons(result, "int8") == ["a weight of 96 x 32 is too small to gain"]
    result = program.optimize(net.model(), plan="int8_weights,precisions:b", runtime="1.20")
    assert "needs runtime=1.22" in reasons(result, "int8_weights")[0]


def test_four_bits_that_the_standard_cannot_pack_are_declined(program):
    net = Net(opset=21)
    net.finish(net.linear(net.rows(97), 97, 97))
    result = program.optimize(net.model(), plan="int4_weights,precisions:n", target="onnx")
    assert reasons(result, "int4_weights") == [
        "4 bits need an even count of numbers, and IR version 4"
    ]


def test_quantize_keep_wins_and_keeps_its_place_in_the_count(program):
    result = planned(
        program, encoder(), "default,int8,precisions:t7", 0.045, quantize_keep="Gather"
    )
    assert result.fused["int8"] == 6


def convolutions():
    net = Net()
    x = net.given("x", "B", 8, 6, 6)

    def convolve(x):
        return net.op("Relu", net.op("Conv", x, net.matrix(8, 8, 3, 3), pads=[1] * 4))

    pooled = net.op("MaxPool", convolve(x), kernel_shape=[2, 2], strides=[2, 2])
    x = convolve(net.op("Add", convolve(pooled), pooled))
    return net.finish(net.linear(net.reshape(x, 0, 72), 72, 128), 2)


@pytest.mark.parametrize(
    ("write", "letters"),
    [(encoder, each) for each in ("nfstwbn", "fnnfsft", "twfbfns")]
    + [(convolutions, each) for each in ("fsst", "sfsf", "ssfs")],
)
def test_any_mixture_is_calibrated(program, tmp_path, write, letters):
    net = write()
    samples = save_samples(tmp_path, [net.feed(seed, B=8) for seed in range(12)])
    plan = f"{EVERY},int8_static,precisions:{letters},calibrated"
    result = planned(program, net, plan, 0.15, samples=samples)
    assert sum(result.fused.get(name, 0) for name in plan.split(",")) == len(
        letters.replace("f", "")
    )


def test_only_a_calibrated_plan_reads_the_samples_and_never_those_held_out(program, tmp_path):
    net, plan = encoder(), "default,int8,precisions:t7"

    def made(plan, seeds):
        samples = save_samples(tmp_path, [net.feed(seed) for seed in seeds])
        return program.optimize(net.model(), plan=plan, samples=samples)

    plain = made(plan, range(6))
    assert plain.data == program.optimize(net.model(), plan=plan).data
    assert "the plan was made without them" in plain.report["notes"][0]["message"]
    calibrated = made(f"{plan},calibrated", range(6)).data
    assert calibrated != plain.data
    assert made(f"{plan},calibrated", [0, 11, 12, 3, 14, 5]).data == calibrated
    assert made(f"{plan},calibrated", [10, 1, 2, 3, 4, 5]).data != calibrated


@pytest.mark.parametrize(
    ("export", "options", "usual"),
    [
        ("bert.ts-eager-14", {}, "Attention"),
        ("llama.dynamo-sdpa-20", {"assume": "right_padding,batch_1"}, "GroupQueryAttention"),
    ],
)
def test_the_other_form_of_attention(program, export, options, usual):
    [found] = [each for each in EXPORTS if str(each) == export]
    layers = count(program.optimize(found.path, **options), usual)
    result = program.optimize(found.path, plan="default,attention:multi_head", **options)
    assert (count(result, usual), count(result, "MultiHeadAttention")) == (0, layers)
    feeds = [{name: value[:1] for name, value in feed.items()} for feed in found.feeds()]
    unpadded = [feed for feed in feeds if feed["attention_mask"].all()]
    assert unpadded
    assert drift(found.model(), result, unpadded) < 1e-4


@pytest.mark.parametrize(("letters", "words"), [("t6", "fewer"), ("t7f", "more")])
def test_a_plan_for_another_model_is_refused(program, letters, words):
    message = program.refusal(encoder().model(), plan=f"default,int8,precisions:{letters}")
    assert f"precisions for {words} than this model's 7 sites" in message


def test_an_input_example_calibrates_as_its_arrays_do(program, tmp_path):
    net, plan = encoder(), "default,int8,precisions:t7,calibrated"
    feed = net.feed(B=12)
    example = tmp_path / "input_example.json"
    example.write_text(json.dumps({name: value.tolist() for name, value in feed.items()}))
    results = (
        program.optimize(net.model(), plan=plan, samples=samples).data
        for samples in (str(example), save_samples(tmp_path, [feed]))
    )
    assert len(set(results)) == 1


def test_a_plan_from_a_file_as_people_save_it(program, tmp_path):
    model, plan = encoder().model(), "default,int8,precisions:t3f4"
    (tmp_path / "plan.txt").write_bytes(f'\ufeff"{plan}"\r\n'.replace(",", ", ").encode())
    saved = program.optimize(model, plan=f"@{tmp_path / 'plan.txt'}")
    assert saved.data == program.optimize(model, plan=plan).data


def test_a_channel_that_is_faint_in_a_few_tokens_does_not_take_all_the_errors(program, tmp_path):
    net = Net()
    net.finish(net.linear(net.rows()))
    feeds = [net.feed(seed, B=1, S=1) for seed in range(8)]
    for feed in feeds:
        feed["x"][..., 5::8] *= 1e-3
    samples = save_samples(tmp_path, feeds)
    planned(program, net, "int4_weights,precisions:n,calibrated", 0.12, samples=samples)
