"""The option float16_io."""

import json
import sys

import numpy as np
import pytest
from onnx import TensorProto

from tests.e2e.service import run as run_command
from tests.models.catalogue import EXPORTS
from tests.support.feeds import make_feeds
from tests.support.models import parse
from tests.support.promises import check_second_run_is_idle, check_valid
from tests.support.runtime import run

HALF, WIDE = TensorProto.FLOAT16, TensorProto.FLOAT
OPTIONS = {"passes": "default,float16", "options": '{"float16_io": true}'}
HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
DECODER = next(each for each in EXPORTS if str(each).startswith("llama"))


def types_of(model):
    ports = (*model.graph.input, *model.graph.output)
    return {value.name: value.type.tensor_type.elem_type for value in ports}


def halved(program, model, feeds=None, **options):
    """Checks that the names stay and the numbers stay close."""
    result = program.optimize(model, **OPTIONS | options)
    check_valid(result.model, "cpu")
    check_second_run_is_idle(program, result, OPTIONS | options)
    types = types_of(result.model)
    assert list(types) == list(types_of(model))
    feeds = feeds or make_feeds(model)
    with np.errstate(over="ignore"):
        narrow = [
            {name: x.astype(np.float16) if types[name] == HALF else x for name, x in feed.items()}
            for feed in feeds
        ]
    for rewrites in (False, True):
        for wants, gots in zip(run(model, feeds), run(result.model, narrow, rewrites), strict=True):
            for want, got in zip(wants, gots, strict=True):
                allowed = 1e-2 * np.abs(want).max()
                np.testing.assert_allclose(got, want, rtol=0, atol=allowed)
    return result


def test_a_product_needs_no_cast(program):
    model = parse(f"""{HEADER} g (float[B,4] x, float[4,4] w) => (float[B,4] y, int64[2] dims) {{
        y = MatMul(x, w)
        dims = Shape(x)
    }}""")
    result = halved(program, model, passes="float16")
    assert result.report["ops"]["after"] == {"MatMul": 1, "Shape": 1}
    assert types_of(result.model) == {"x": HALF, "w": HALF, "y": HALF, "dims": TensorProto.INT64}
    assert result.report["float16_io"] is True


def test_outputs_that_no_node_of_their_own_computes(program):
    model = parse(f"""{HEADER}
    g (float[B,4] x, float16[B,4] h, float[2] unused)
        => (float[B,4] x, float[2] c, float[B,4] wide, float[B,4] y, float[B,4] y, float[B,4] z)
    <float[2] c = {{1, 2}}> {{
        wide = Cast<to = 1>(h)
        y = Sin(wide)
        z = Add(y, x)
    }}""")
    assert set(types_of(halved(program, model, passes="float16").model).values()) == {HALF}


def test_what_needs_its_digits_or_its_range_stays_and_is_named(program):
    model = parse(f"""{HEADER}
    g (float[B,4] x, float[B,1] time, float[4] bias) => (float[B,4] y, float[B,4] large)
    <float[4] bias = {{1, 2, 3, 4}}, float huge = {{1e9}}> {{
        wave = Sin(time)
        y = Sum(x, wave, bias)
        large = Mul(x, huge)
    }}""")
    result = halved(program, model)
    assert types_of(result.model) == {
        "x": HALF,
        "time": WIDE,
        "bias": WIDE,
        "y": HALF,
        "large": WIDE,
    }
    assert [each["message"] for each in result.report["declined"] if not each["node"]][-3:] == [
        line.split("): ")[1] for line in PORT_LINES
    ]


PORT_LINES = [
    "(type): time stays float32, since it becomes an angle or an index, which needs every digit",
    "(type): bias stays float32, since it has a default value",
    "(type): large stays float32, since its numbers may not fit float16",
]


def test_a_mask_whose_fill_overflows_in_the_callers_cast_gives_no_nan(program):
    model = parse(f"""{HEADER} g (float[2,3] x, float[3,3] w, float[2,3] mask) => (float[2,3] y) {{
        scores = MatMul(x, w)
        masked = Add(scores, mask)
        y = Softmax(masked)
    }}""")
    lowest = np.finfo(np.float32).min
    given = {"x": np.zeros((2, 3)), "mask": [[0, lowest, 0], [lowest] * 3]}
    assert types_of(halved(program, model, make_feeds(model, [given])).model)["mask"] == HALF


def test_a_decoder_keeps_its_caches_in_float16(program):
    feeds = [feed for feed in DECODER.feeds() if feed["attention_mask"].all()]
    result = halved(program, DECODER.model(), feeds)
    assert WIDE not in types_of(result.model).values()


def test_it_needs_the_pass(program, tmp_path):
    done = run_command("optimize", DECODER.path, "-o", tmp_path / "out.onnx", "--float16-io")
    assert done.returncode == 2
    assert '"float16_io" needs the pass "float16"' in done.stderr


@pytest.mark.parametrize(("flags", "verdict"), [(["--float16-io"], "verified"), ([], "mismatch")])
def test_the_verifier_takes_float16_only_if_told(program, tmp_path, flags, verdict):
    model = parse(
        f"{HEADER} g (float[B,4] x, float[4,4] w) => (float[B,4] y) {{ y = MatMul(x, w) }}"
    )
    (tmp_path / "a.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "b.onnx").write_bytes(program.optimize(model, **OPTIONS).data)
    pair = [tmp_path / "a.onnx", tmp_path / "b.onnx"]
    done = run_command("verify", *pair, "--json", "--verify-python", sys.executable, *flags)
    assert json.loads(done.stdout)["verdict"] == verdict
