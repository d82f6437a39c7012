"""What the text cases cannot show of float16: every operator, the fewest Casts, stored bytes."""

import warnings
from collections import Counter
from itertools import product
from random import Random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.format.test_kept_data import save_apart
from tests.shapes.observe import NUMPY_TYPES
from tests.shapes.test_backend_cases import STRIDE, tensors_of
from tests.support.feeds import make_feeds
from tests.support.models import copy_of, parse
from tests.support.promises import check_second_run_is_idle, optimize_checked
from tests.support.releases import REFUSALS
from tests.support.runtime import run

HEADER = '<ir_version: 8, opset_import: ["" : 17]>'


def between_half_nodes(model):
    """An Einsum that copies each float32 input and output, and that the pass always converts."""
    model = copy_of(model)
    graph = model.graph
    inner = list(graph.node)
    before, after = [], []
    for values, copies in ((graph.input, before), (graph.output, after)):
        for value in values:
            if value.type.tensor_type.elem_type == TensorProto.FLOAT:
                ends = [value.name + "/outer", value.name][:: 1 if copies is before else -1]
                copies.append(helper.make_node("Einsum", ends[:1], ends[1:], equation="...->..."))
                value.name += "/outer"
    graph.ClearField("node")
    graph.node.extend([*before, *inner, *after])
    return model


def test_the_standard_operators_stay_valid_and_run(program):
    from onnx.backend.test.case import node

    with warnings.catch_warnings(action="ignore"):
        cases = sorted(node.collect_testcases(), key=lambda case: case.name)[::STRIDE]
    converted = set()
    for case in cases:
        model, tensors = between_half_nodes(case.model), tensors_of(case)
        if not tensors or len(case.model.graph.node) > 1 or len(model.graph.node) == 1:
            continue
        arrays = map(numpy_helper.to_array, tensors.values())
        feed = {value.name: array for value, array in zip(model.graph.input, arrays, strict=True)}
        if any(tensor.data_type not in NUMPY_TYPES for tensor in tensors.values()):
            continue
        try:
            onnx.checker.check_model(model, full_check=True)
            (wants,) = run(model, [feed])
        except (
            *REFUSALS,
            RuntimeError,
            onnx.checker.ValidationError,
            onnx.shape_inference.InferenceError,
        ):
            continue
        result = program.optimize(model, passes="float16")
        onnx.checker.check_model(result.model, full_check=True)
        check_second_run_is_idle(program, result, {"passes": "float16"})
        (gots,) = run(result.model, [feed])
        for want, got in zip(wants, gots, strict=True):
            if isinstance(want, np.ndarray):
                assert got.dtype == want.dtype, case.name
                if result.fused["float16"] == len(model.graph.node) and want.dtype == np.float32:
                    allowed = 2e-2 * np.abs(want[np.isfinite(want)]).max(initial=0)
                    np.testing.assert_allclose(got, want, atol=allowed, err_msg=case.name)
        if result.fused["float16"] == len(model.graph.node):
            converted.add(case.model.graph.node[0].op_type)
    assert len(converted) > 40


def random_graph(seed):
    """Nodes as (type, inputs). MatMul is always half, and Relu is to be kept."""
    random = Random(seed)
    nodes: list[tuple[str, list[int]]] = []
    for index in range(1, 13):
        op = random.choice(["MatMul", "Relu", "Add", "Sub", "Max", "Tanh"])
        inputs = [random.randrange(max(0, index - 4), index) for _ in range(2)]
        nodes.append((op, inputs[:1] if op in ("Relu", "Tanh") else inputs))
    read = {value for _, inputs in nodes for value in inputs}
    return nodes, [index for index in range(1, 13) if index not in read]


def fewest_casts(nodes, outputs):
    def casts(widths):
        ends = [{width} for width in (32, *widths)]
        for width, (_, inputs) in zip(widths, nodes, strict=True):
            for value in inputs:
                ends[value].add(width)
        for value in outputs:
            ends[value].add(32)
        return sum(len(each) - 1 for each in ends)

    choices = ({"MatMul": [16], "Relu": [32]}.get(op, [16, 32]) for op, _ in nodes)
    return min(map(casts, product(*choices)))


@pytest.mark.parametrize("seed", range(40))
def test_no_other_choice_needs_fewer_casts(program, seed):
    nodes, outputs = random_graph(seed)
    body = "\n".join(
        f"v{index} = {op}({', '.join(f'v{value}' for value in inputs)})"
        for index, (op, inputs) in enumerate(nodes, 1)
    )
    results = ", ".join(f"float[2,2] v{index}" for index in outputs)
    model = parse(f"{HEADER} g (float[2,2] v0) => ({results}) {{ {body} }}")

    result = optimize_checked(program, model, [], passes="float16", float16_keep="Relu")

    casts = Counter(node.op_type for node in result.model.graph.node)["Cast"]
    assert casts == fewest_casts(nodes, outputs)


def with_weight(weight):
    rows, columns = weight.shape
    model = parse(
        f"{HEADER} g (float[B,{rows}] x) => (float[B,{columns}] y) {{ y = MatMul(x, w) }}"
    )
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    return model


def test_a_weight_keeps_its_name_and_rounds_as_numpy_does(program):
    random = np.random.default_rng(0)
    weight = random.normal(size=(301, 257)) * 10.0 ** random.integers(-9, 4, (301, 257))
    model = with_weight(weight.astype(np.float32))

    result = optimize_checked(program, model, make_feeds(model), passes="float16")

    (stored,) = result.model.graph.initializer
    assert stored.name == "w"
    assert stored.raw_data == weight.astype(np.float32).astype(np.float16).tobytes()


def test_one_number_out_of_range_keeps_a_large_weight_wide(program):
    weight = np.ones((301, 257), np.float32)
    weight[-1, -1] = -7e4
    model = with_weight(weight)

    result = program.optimize(model, passes="float16")

    assert result.model == model
    (decline,) = result.report["declined"]
    assert decline["message"] == "w holds -70000, and float16 ends at 65504"


def test_weights_that_stay_in_their_data_file_are_a_decline(program, tmp_path):
    path = save_apart(tmp_path, size_threshold=1024)

    result = program.optimize(path, external_data="keep", passes="float16")

    assert [each["code"] for each in result.report["declined"]] == ["data_not_sent"]
    assert result.model == onnx.load(path, load_external_data=False)


def halved_and_checked(program, model):
    result = program.optimize(model, passes="float16")
    onnx.checker.check_model(result.model, full_check=True)
    assert result.model.graph.input == model.graph.input
    assert not result.report["declined"]
    feeds = make_feeds(model)
    for wanted, found in zip(run(model, feeds)[0], run(result.model, feeds)[0], strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-2, atol=1e-2)
    return result


@pytest.mark.parametrize(("opset", "mask_type"), [(9, "float"), (10, "bool")])
def test_the_mask_of_a_dropout_has_the_type_of_its_opset(program, opset, mask_type):
    model = parse(f"""<ir_version: 5, opset_import: ["" : {opset}]>
        g (float[2,2] x) => (float[2,2] y, {mask_type}[2,2] mask) {{
            a = MatMul(x, x) b, mask = Dropout(a) y = MatMul(b, x) }}""")
    assert halved_and_checked(program, model).report["counters"]["float16"] == 3


def test_the_listed_weights_of_ir_version_3_are_converted(program):
    model = parse("""<ir_version: 3, opset_import: ["" : 9]>
        g (float[B,2] x, float[2,2] w) => (float[B,2] y) <float[2,2] w = {0.5, -1, 0.25, 2}> {
            y = MatMul(x, w) }""")
    assert halved_and_checked(program, model).report["counters"]["float16"] == 1
