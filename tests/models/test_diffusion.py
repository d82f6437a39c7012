"""The channels-last passes on exported UNets, and on weights too large for a text case."""

import numpy as np
import pytest
from onnx import numpy_helper

from tests.models.catalogue import EXPORTS
from tests.support.feeds import make_feeds
from tests.support.models import parse
from tests.support.promises import check_second_run_is_idle, optimize_checked
from tests.support.runtime import run

HEADER = '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>'
UNETS = [export for export in EXPORTS if export.path.name.startswith("unet")]


def with_weights(text, dtype=np.float32, **shapes):
    model = parse(HEADER + text.replace("$T", "float" if dtype == np.float32 else "float16"))
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = random.uniform(-1, 1, shape).astype(dtype)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


@pytest.mark.parametrize("passes", ["default", "default,-skip_group_norm"])
@pytest.mark.parametrize("export", UNETS, ids=str)
def test_a_unet_changes_layout_only_at_its_ends(program, export, passes):
    options = {"target": "cuda", "passes": passes}
    result = program.optimize(export.path, **options)
    graph, ops = result.model.graph, result.report["ops"]

    first, last = (node for node in graph.node if node.op_type == "Transpose")
    assert first.input[0] in {value.name for value in graph.input}
    assert last.output[0] == graph.output[0].name
    assert result.fused["group_norm"] == ops["before"]["InstanceNormalization"]
    assert ops["after"]["com.microsoft.NhwcConv"] == ops["before"]["Conv"]
    assert ("com.microsoft.SkipGroupNorm" in ops["after"]) == (passes == "default")
    check_second_run_is_idle(program, result, options)
    feeds = export.feeds()
    for [want], [got] in zip(run(export.model(), feeds), run(result.model, feeds), strict=True):
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-4 * np.abs(want).max())


RESIDUAL_BLOCK = """g ($T[B,4,H,W] x, $T[B,8] time) => ($T[] y, int64[] dims)
    <int64[3] groups = {0, 2, -1}, $T[2] ones = {1, 1}, $T[2] zeros = {0, 0},
     int64[2] axes = {2, 3}> {
    a = Conv<pads = [1, 1, 1, 1]>(x, w1)
    dims = Shape(a)
    embedding = Unsqueeze(time, axes)
    sum = Add(a, embedding)
    grouped = Reshape(sum, groups)
    unit = InstanceNormalization(grouped, ones, zeros)
    shape = Shape(sum)
    image = Reshape(unit, shape)
    scaled = Mul(image, gamma)
    n = Add(scaled, beta)
    gate = Sigmoid(n)
    silu = Mul(n, gate)
    b = Conv<pads = [1, 1, 1, 1]>(silu, w2)
    residual = Add(a, b)
    y = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(residual, w2) }"""


@pytest.mark.parametrize("passes", ["default", "default,-skip_group_norm"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_block_of_any_height_and_width_stays_channels_last(program, dtype, passes):
    shapes = {"w1": (8, 4, 3, 3), "w2": (8, 8, 3, 3), "gamma": (8, 1, 1), "beta": (8, 1, 1)}
    model = with_weights(RESIDUAL_BLOCK, dtype, **shapes)
    result = optimize_checked(program, model, make_feeds(model), target="cuda", passes=passes)
    assert result.report["ops"]["after"]["Transpose"] == 2
    assert result.fused["group_norm"] == 1
    assert result.fused["nhwc_conv"] == 3
    assert result.report["declined"] == []


HALVES = {
    "split": "left, right = Split<axis = -1>(sum)",
    "slices": "left = Slice(sum, zero, half, last) right = Slice(sum, half, end, last)",
}


@pytest.mark.parametrize("width", [2560, 5120, 6144, 10240, 12288])
@pytest.mark.parametrize("halves", HALVES)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_gated_gelu_of_a_kernels_width_fuses(program, dtype, halves, width):
    model = with_weights(
        f"""g ($T[B,S,{width}] x) => ($T[] y)
        <int64[1] zero = {{0}}, int64[1] half = {{{width // 2}}}, int64[1] end = {{99999}},
         int64[1] last = {{-1}}> {{
        sum = Add(bias, x)
        {HALVES[halves]}
        gate = com.microsoft.Gelu(right)
        y = Mul(left, gate) }}""",
        dtype,
        bias=width,
    )
    result = optimize_checked(program, model, make_feeds(model), target="cuda")
    assert result.report["ops"]["after"] == {"com.microsoft.BiasSplitGelu": 1}


@pytest.mark.parametrize("shape", [(701, 67, 3, 3), (5, 20011, 3, 2), (9, 1, 3, 3), (9, 7, 1, 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_weight_is_rearranged_across_blocks(program, dtype, shape):
    model = with_weights(
        f"""g ($T[1,4,4,{shape[1]}] x) => ($T[] y) {{
        image = Transpose<perm = [0, 3, 1, 2]>(x)
        y = Conv(image, w) }}""",
        dtype,
        w=shape,
    )
    [got] = program.optimize(model, target="cuda").model.graph.initializer
    want = numpy_helper.to_array(model.graph.initializer[0]).transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(numpy_helper.to_array(got), want, strict=True)


def test_a_long_chain_settles_in_one_run(program):
    steps = "".join(
        f"c{i} = Conv(x{i}, w) r{i} = Relu(c{i}) x{i + 1} = Add(x{i}, r{i}) " for i in range(100)
    )
    model = with_weights(
        f"g (float[1,2,3,3] x0) => (float[] y) {{ {steps} y = Conv(x100, w) }}", w=(2, 2, 1, 1)
    )
    result = optimize_checked(program, model, [], target="cuda")
    assert result.report["ops"]["after"]["Transpose"] == 2
    assert len(result.model.graph.initializer) == 1
