"""The onnx package's node tests, set back to the oldest opset that runs them, and raised again."""

import warnings

import numpy as np
import onnx
import pytest

from tests.opset.raising import at_opset
from tests.support.models import copy_of
from tests.support.runtime import run

SHARDS = 4
RANDOM = ("bernoulli", "training_dropout", "random", "multinomial")
NO_KERNEL_AT_22 = ("GlobalLpPool", "RoiAlign")
DIVIDING = ("Div", "Mod", "Pow", "Range")  # Small floats become a divisor of 0.


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.case import node

    with warnings.catch_warnings(action="ignore"):
        found = node.collect_testcases()
    return [case for case in found if not any(word in case.name for word in RANDOM)]


def feed_of(case):
    inputs = case.data_sets[0][0]
    if "expanded" in case.name or not all(isinstance(x, np.ndarray | np.generic) for x in inputs):
        return None
    return {v.name: np.asarray(x) for v, x in zip(case.model.graph.input, inputs, strict=False)}


def oldest_that_runs(original, feed, checks=True):
    for opset in range(11, 23):
        model = at_opset(original, opset)
        model.ir_version = min(model.ir_version, 11)
        try:
            if checks:
                onnx.checker.check_model(model, full_check=True)
            return model, run(model, [feed])[0]
        except Exception:  # The checker and the runtime raise many kinds.
            continue
    return None, None


@pytest.mark.parametrize("shard", range(SHARDS))
def test_outputs_stay_the_same(program, cases, shard):
    compared = 0
    for case in cases[shard::SHARDS]:
        if (feed := feed_of(case)) is None:
            continue
        model, wanted = oldest_that_runs(case.model, feed)
        if model is None:
            continue
        print(case.name)  # The last line names the case that failed.
        if model.graph.node[0].op_type in NO_KERNEL_AT_22:
            assert "no kernel" in program.refusal(model, opset="22")
            opset = "21"
        else:
            opset = "23"
        raised = program.optimize(model, opset=opset, passes="[]").model
        onnx.checker.check_model(raised, full_check=True)
        for want, got in zip(wanted, run(raised, [feed])[0], strict=True):
            if isinstance(want, np.ndarray) and want.dtype.kind == "f":
                np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, strict=True)
            else:
                np.testing.assert_equal(got, want)
        compared += 1
    assert compared > 200


def retyped(original, feed, dtype):
    model = copy_of(original)
    for value in [*model.graph.input, *model.graph.output]:
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            value.type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    with warnings.catch_warnings(action="ignore"):
        return model, {k: x.astype(dtype) if x.dtype == np.float32 else x for k, x in feed.items()}


@pytest.mark.parametrize("dtype", ["float16", "float64", "int32", "int64"])
def test_another_type_still_runs_or_is_refused(program, cases, dtype):
    """One case of each operator. The runtime takes some models that the checker does not."""
    raised, refused = set(), set()
    for case in cases:
        op, feed = case.model.graph.node[0].op_type, feed_of(case)
        if op in raised | refused or not any(x.dtype == np.float32 for x in (feed or {}).values()):
            continue
        if dtype.startswith("int") and op in DIVIDING:
            continue
        model, feed = retyped(case.model, feed, dtype)
        model, _ = oldest_that_runs(model, feed, checks=False)
        if model is None:
            continue
        print(case.name)
        options = {"opset": "23", "passes": "[]"}
        if program.refuses(model, **options):
            assert f"{op} node" in program.refusal(model, **options)
            refused.add(op)
        else:
            run(program.optimize(model, **options).model, [feed])
            raised.add(op)
    assert len(raised) > 40
    assert len(refused) < 15
