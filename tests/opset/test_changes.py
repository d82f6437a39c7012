"""Each operator that changed between opsets 11 and 23 keeps its meaning, or is refused by name."""

import re
from collections import defaultdict
from itertools import pairwise

import numpy as np
import onnx
import pytest

from tests.opset.raising import raise_checked
from tests.support.feeds import make_feeds
from tests.support.models import nodes, parse
from tests.support.program import ROOT

X = "float[B,4,6] x"
IMAGE = "float[1,4,5,5] x"
REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]

# The opset, the inputs, the outputs, and the body with its constants.
CASES = {
    "dropout": (11, X, "float[B,4,6] y", "{ y, unread = Dropout<ratio=0.3>(x) }"),
    **{
        f"{op}{axis}": (11, X, "float[B,4,6] y", f"{{ y = {op}{axis}(x) }}")
        for op in ("Softmax", "LogSoftmax", "Hardmax")
        for axis in ("", "<axis=0>", "<axis=-2>", "<axis=2>", "<axis=-1>")
    },
    **{
        f"reduce_{op}": (
            12,
            X,
            "float[B,6] y, float[1,1,1] z",
            f"{{ a = Abs(x) y = Reduce{op}<axes=[-2], keepdims=0>(a) z = Reduce{op}(a) }}",
        )
        for op in REDUCTIONS
    },
    "squeezes": (
        11,
        X,
        "float[B,4,1,6] y, float[4,6] z",
        """{ u = Unsqueeze<axes=[0,-2]>(x) y = Squeeze<axes=[0]>(u)
             m = ReduceMax<axes=[0]>(x) z = Squeeze(m) }""",
    ),
    "split_sizes": (
        11,
        X,
        "float[B,1,6] y, float[B,3,6] z",
        "{ y, z = Split<axis=1, split=[1,3]>(x) }",
    ),
    "split_equal": (11, X, "float[B,4,3] y, float[B,4,3] z", "{ y, z = Split<axis=-1>(x) }"),
    "resize_sizes": (
        11,
        IMAGE,
        "float[1,4,7,9] y",
        "<float[0] none = {}, int64[4] to = {1,4,7,9}> { y = Resize(x, none, none, to) }",
    ),
    "resize_scales": (
        11,
        IMAGE,
        "float[1,4,10,10] y",
        "<float[0] none = {}, float[4] by = {1,1,2,2}> { y = Resize(x, none, by) }",
    ),
    "batch_norm": (
        11,
        X,
        "float[B,4,6] y",
        "<float[4] v = {1,2,3,4}> { y = BatchNormalization(x, v, v, v, v) }",
    ),
    "roi_align": (
        11,
        IMAGE,
        "float[1,4,2,2] y",
        """<float[1,4] box = {0.5,1,3,3.5}, int64[1] image = {0}>
           { y = RoiAlign<output_height=2, output_width=2>(x, box, image) }""",
    ),
    **{
        f"grid_sample_{mode}": (
            16,
            f"{IMAGE}, float[1,3,3,2] grid",
            "float[1,4,3,3] y",
            f'{{ y = GridSample<mode="{mode}">(x, grid) }}',
        )
        for mode in ("bilinear", "bicubic", "nearest")
    },
    **{
        f"dft{axis}": (17, "float[1,4,8,1] x", "float[1,4,8,2] y", f"{{ y = DFT{axis}(x) }}")
        for axis in ("", "<axis=2>")
    },
    "group_norm": (
        18,
        X,
        "float[B,4,6] y",
        """<float[2] scale = {2,3}, float[2] bias = {-1,1}>
           { y = GroupNormalization<num_groups=2>(x, scale, bias) }""",
    ),
    **{
        f"average_pool_{ceil}_{pad}": (
            11,
            IMAGE,
            "float[1,4,H,W] y",
            f"""{{ y = AveragePool<kernel_shape=[3,2], strides=[3,2], pads=[1,0,1,0],
                                  ceil_mode={ceil}, count_include_pad={pad}>(x) }}""",
        )
        for ceil in (0, 1)
        for pad in (0, 1)
    },
    "in_branches": (
        11,
        f"{X}, bool c",
        "float[B,4,6] y",
        """{ y = If(c) <then_branch = t () => (float[B,4,6] a) { a = Softmax(x) },
                        else_branch = e () => (float[B,4,6] b) { m = ReduceMax<axes=[1]>(x)
                                                                 b = Sub(x, m) }> }""",
    ),
}

REFUSED = {
    "Dropout": (11, X, "bool[B,4,6] y", "{ same, y = Dropout(x) }", "mask is read"),
    "Erf": (11, "int32[2] x", "int32[2] y", "{ y = Erf(x) }", "no integers"),
    "Affine": (11, X, "float[B,4,6] y", "{ y = Affine(x) }", "no such operator"),
    "RoiAlign": (*CASES["roi_align"], "no kernel for it after opset 21"),
    "Squeeze": (11, X, "float[4,6] y", "{ y = Squeeze<axes=0>(x) }", "cannot be read"),
    "Resize": (
        11,
        IMAGE,
        "float[1,4,10,10] y",
        """<float[0] none = {}, float[4] by = {1,1,2,2}>
           { y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn">(x, none, by) }""",
        "tf_half_pixel_for_nn",
    ),
    "BatchNormalization": (
        11,
        X,
        "float[4] y",
        "<float[4] v = {1,2,3,4}> { n, y, a, b, c = BatchNormalization(x, v, v, v, v) }",
        "training outputs",
    ),
}


def model_of(opset, inputs, outputs, body, ir_version=8):
    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}]>'
    return parse(f"{header} g ({inputs}) => ({outputs}) {body}")


@pytest.mark.parametrize("name", CASES)
def test_a_raised_operator_computes_the_same(program, name):
    model = model_of(*CASES[name])
    for opset in (13, 18, 23):
        if opset > CASES[name][0] and (name, opset) != ("roi_align", 23):
            raise_checked(program, model, make_feeds(model), opset)


@pytest.mark.parametrize("op", REFUSED)
def test_what_cannot_be_converted_is_named(program, op):
    *parts, cause = REFUSED[op]
    message = program.refusal(model_of(*parts), opset="23")
    assert re.search(rf"{op} node '\w+' cannot be raised to opset 23: .*{cause}", message)


@pytest.mark.parametrize(
    "op",
    [
        "Elu",
        "HardSigmoid",
        "HardSwish",
        "LeakyRelu",
        "Mish",
        "Selu",
        "Softplus",
        "Softsign",
        "ThresholdedRelu",
    ],
)
def test_an_activation_is_raised_only_in_a_type_that_still_runs(program, op):
    wide, narrow = (
        model_of(18, f"{each}[B,4] x", f"{each}[B,4] y", f"{{ y = {op}(x) }}")
        for each in ("double", "float")
    )
    assert "in float64 after opset 18" in program.refusal(wide, opset="19")
    assert program.optimize(wide, opset="19", target="onnx").report["opset"]["after"] == 19
    raise_checked(program, narrow, make_feeds(narrow), 19)


@pytest.mark.parametrize(
    ("opset", "call", "refused", "raised", "cause"),
    [
        (18, "PRelu(x, x)", "double", "float", "in float64"),
        (18, "PRelu(x, x)", "int32", "float16", "on these integers"),
        (18, "Relu(x)", "int64", "int32", "on these integers"),
        (18, "Relu(x)", "int64", "double", "on these integers"),
        (11, "MeanVarianceNormalization<axes=[1]>(x)", "float16", "float", "float32 only"),
        (17, "MeanVarianceNormalization<axes=[1]>(x)", "float16", "float", "float32 only"),
    ],
)
def test_a_type_that_would_stop_running_is_refused(program, opset, call, refused, raised, cause):
    lost, kept = (
        model_of(opset, f"{each}[B,4] x", f"{each}[B,4] y", f"{{ y = {call} }}")
        for each in (refused, raised)
    )
    assert cause in program.refusal(lost, opset="19")
    raise_checked(program, kept, make_feeds(kept), 19)


def test_another_runtime_may_have_the_kernel(program):
    result = program.optimize(model_of(*CASES["roi_align"]), opset="23", target="onnx")
    onnx.checker.check_model(result.model, full_check=True)


def test_a_softmax_over_the_last_axis_stays_one_node(program):
    model = model_of(*CASES["Softmax<axis=2>"])
    result = raise_checked(program, model, make_feeds(model), 13)
    assert [node.op_type for node in nodes(result.model.graph)] == ["Softmax"]


@pytest.mark.parametrize("opset", [13, 14])
@pytest.mark.parametrize("passes", ["[]", "default"])
@pytest.mark.parametrize("axis", [0, 1, -2])
def test_a_flattened_softmax_takes_empty_tensors(program, axis, passes, opset):
    body = f"""<int64[3] starts = {{1, 1, 1}}, int64[3] ends = {{9, 9, 9}}>
        {{ rest = Slice(x, starts, ends) y = Softmax<axis={axis}>(rest) }}"""
    model = model_of(11, "float[A,B,C] x", "float[D,E,F] y", body)
    shapes = [(3, 4, 5), (1, 4, 5), (3, 1, 5), (3, 4, 1), (1, 4, 1)]
    feeds = [{"x": np.random.default_rng(0).random(shape, np.float32)} for shape in shapes]
    raise_checked(program, model, feeds, opset, passes=passes)


def test_ir_version_3_gets_constant_nodes(program):
    model = model_of(*CASES["split_sizes"], ir_version=3)
    assert not raise_checked(program, model, make_feeds(model), 23).model.graph.initializer


def test_the_same_opset_changes_nothing(program):
    model = model_of(*CASES["squeezes"])
    assert program.optimize(model, opset="11", passes="[]").model == model


@pytest.mark.parametrize(("has", "words"), [(10, "only 11 or later"), (18, "never lowered to 17")])
def test_an_opset_out_of_reach(program, has, words):
    model = model_of(has, X, "float[B,4,6] y", "{ y = Relu(x) }")
    assert words in program.refusal(model, opset="17")


def schemas_by_name():
    found = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain == "" and schema.since_version <= 23:
            found[schema.name].append(schema)
    return {name: sorted(each, key=lambda s: s.since_version) for name, each in found.items()}


def test_every_attribute_that_left_or_changed_its_default_is_converted():
    table = (ROOT / "optimizer/opset/changes.c").read_text()
    converted = {(op, int(opset)) for op, opset in re.findall(r'\{"(\w+)", (\d+),', table)}
    changed = {
        (name, new.since_version)
        for name, schemas in schemas_by_name().items()
        for old, new in pairwise(schemas)
        for key, attribute in old.attributes.items()
        if new.since_version > 11
        and (
            key not in new.attributes
            or new.attributes[key].default_value != attribute.default_value
        )
    }
    assert len(changed) > 15
    assert changed <= converted


def test_every_standard_operator_is_known(program):
    graph = onnx.helper.make_graph([], "g", [], [])
    for name, schemas in schemas_by_name().items():
        if name not in ("Upsample", "Scatter") and schemas[0].since_version <= 22:
            graph.node.append(onnx.helper.make_node(name, [], []))
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 22)])
    assert program.optimize(model, opset="23", passes="[]").report["nodes"]["after"] > 180
