"""What was asked for and did nothing is in the report."""

import json

import pytest

from tests.models.catalogue import EXPORTS
from tests.support.models import parse

BERT, LLAMA = (
    next(each.path for each in EXPORTS if str(each).startswith(name)) for name in ("bert", "llama")
)


def needs(report):
    return {
        each["pass"]: each["message"].removeprefix("it works on what ").split(" writes")[0]
        for each in report["declined"]
        if each["message"].endswith("not among the passes")
    }


def notes(report):
    return [(each["option"], each["message"]) for each in report.get("notes", [])]


@pytest.mark.parametrize(
    ("passes", "expected"),
    [
        ("skip_layer_norm", {"skip_layer_norm": "layer_norm or rms_norm"}),
        ("bias_gelu", {"bias_gelu": "gelu or fast_gelu"}),
        ("fast_gelu,bias_gelu", {"bias_gelu": "gelu"}),
        ("default,-gelu,-fast_gelu", {"bias_gelu": "gelu or fast_gelu"}),
        ("layer_norm,bias_skip_layer_norm", {"bias_skip_layer_norm": "skip_layer_norm"}),
        ("gelu,bias_gelu", {}),
        ("default,-unpad", {}),
        ("default", {}),
    ],
)
def test_a_pass_says_which_other_it_needs(program, passes, expected):
    assert needs(program.optimize(BERT, passes=passes).report) == expected


def test_a_pass_whose_work_was_done_earlier_needs_none(program):
    fused = program.optimize(BERT).data
    assert needs(program.optimize(fused, passes="bias_gelu", require="bias_gelu").report) == {}


def test_a_lossy_pass_without_default_is_noted(program):
    assert notes(program.optimize(BERT, passes="cleanup,float16").report) == [
        ("passes", "no fusion ran, as the list lacks default; default,float16 runs them too")
    ]
    assert notes(program.optimize(BERT, passes="default,float16").report) == []


@pytest.mark.parametrize(
    ("model", "options", "idle"),
    [
        (LLAMA, {"assume": "right_padding,batch_1"}, []),
        (LLAMA, {"assume": "right_padding,batch_1,padding_unread"}, ["padding_unread"]),
        (LLAMA, {"assume": "batch_1"}, ["batch_1"]),
        (BERT, {"assume": "padding_unread"}, []),
        (BERT, {"assume": "right_padding,batch_1", "passes": "gelu"}, ["right_padding", "batch_1"]),
    ],
)
def test_an_assumption_that_changed_nothing_is_noted(program, model, options, idle):
    result = program.optimize(model, **options)
    assert notes(result.report) == [
        ("assume", f"{name} changed nothing, so you need not promise it") for name in idle
    ]
    needed = [name for name in options["assume"].split(",") if name not in idle]
    assert program.optimize(model, **options | {"assume": json.dumps(needed)}).data == result.data
    for name in needed:
        fewer = json.dumps([each for each in needed if each != name])
        assert program.optimize(model, **options | {"assume": fewer}).data != result.data


@pytest.mark.parametrize("passes", ["default", "quick_gelu"])
def test_an_assumption_is_judged_after_raising_the_opset_inlined_the_calls(program, passes):
    model = parse("""<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
        g (float[B,3] x) => (float[B,3] y) { y = local.silu(x) }
        <domain: "local", opset_import: ["" : 17]>
        silu (x) => (y) {
            gate = Sigmoid(x)
            y = Mul(x, gate)
        }""")
    report = program.optimize(model, passes=passes, opset="23", assume="batch_1").report
    assert notes(report) == [("assume", "batch_1 changed nothing, so you need not promise it")]
