"""The onnx package's node tests, set back to the oldest opset that runs them, and raised again."""

import warnings

import numpy as np
import onnx
import pytest

from tests.opset.raising import at_opset
from tests.support.runtime import run

SHARDS = 4
RANDOM = ("bernoulli", "training_dropout", "random", "multinomial")
NO_KERNEL_AT_22 = ("GlobalLpPool", "RoiAlign")


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.case import node

    with warnings.catch_warnings(action="ignore"):
        found = node.collect_testcases()
    return [case for case in found if not any(word in case.name for word in RANDOM)]


def oldest_that_runs(case, feed):
    for opset in range(11, 23):
        model = at_opset(case.model, opset)
        model.ir_version = min(model.ir_version, 11)
        try:
            onnx.checker.check_model(model, full_check=True)
            return model, run(model, [feed])[0]
        except Exception:  # The checker and the runtime raise many kinds.
            continue
    return None, None


@pytest.mark.parametrize("shard", range(SHARDS))
def test_outputs_stay_the_same(program, cases, shard):
    compared = 0
    for case in cases[shard::SHARDS]:
        inputs = case.data_sets[0][0]
        if "expanded" in case.name or not all(
            isinstance(x, np.ndarray | np.generic) for x in inputs
        ):
            continue
        feed = {v.name: np.asarray(x) for v, x in zip(case.model.graph.input, inputs, strict=False)}
        model, wanted = oldest_that_runs(case, feed)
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
