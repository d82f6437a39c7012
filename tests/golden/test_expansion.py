"""The stand-ins for GPU kernels compute what those do, and refuse what those refuse."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument

from tests.support.expansion import ContractError
from tests.support.feeds import make_feeds
from tests.support.models import parse
from tests.support.runtime import run

HEADER = '<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>'
QORDERED = """g (int8[1,1,2] a, int8[1,1,3] c) => (int8[] y)
    <float sa = {0.5}, int8[2,3] w = {1, 2, 3, 4, 5, 6}, float[3] sw = {1, 2, 4}, float sy = {0.25},
     float[3] bias = {1, 0, -1}, float sc = {2}> {
    y = com.microsoft.QOrderedMatMul<order_A = 1, order_B = 0, order_Y = 1>
        (a, sa, w, sw, sy, bias, c, sc) }"""
GEMM = """g (float[3,2] x, float[2,4] w, float[4] bias) => (float[] y) {
    y = com.microsoft.GemmFastGelu(x, w, bias) }"""


def test_qordered_matmul_reads_its_weight_by_column():
    feed = {"a": np.int8([[[2, -4]]]), "c": np.int8([[[1, 2, 100]]])}
    [[y]] = run(parse(HEADER + QORDERED), [feed])
    # [1, -2] times the columns [1, 2], [6, 8] and [20, 24]. The last result saturates.
    assert y.tolist() == [[[(-3 + 1 + 2) * 4, (-10 + 0 + 4) * 4, 127]]]


@pytest.mark.parametrize(
    ("graph", "old", "new", "message"),
    [
        (QORDERED, "order_B = 0", "order_B = 1", "only B is column-major"),
        (QORDERED, "float sa", "float[1] sa", "scale_A must be positive and of rank 0"),
        (QORDERED, "{0.25}", "{-0.25}", "scale_Y must be positive"),
        (QORDERED, "c) =>", "c, float sc) =>", "scale_C must be a constant"),
        (QORDERED, "int8[2,3] w", "uint8[2,3] w", "B must be int8"),
        (QORDERED, "float[3] sw", "float[1,3] sw", "scale_B must be a scalar or per column"),
        (QORDERED, "float[3] bias", "float[1,3] bias", "bias must be per column"),
        (QORDERED, "int8[1,1,2] a", "uint8[1,1,2] a", "bound to different types"),
        (QORDERED, "int8[1,1,2] a", "int8[1,1,1,2] a", "must have (rank 2 or 3|Y's batch)"),
        (QORDERED, "int8[1,1,2] a", "int8[1,5,2] a", "C must have Y's rows"),
        (QORDERED, "int8[1,1,3] c", "int8[2,1,3] c", "C must have Y's batch"),
        (GEMM, "float[3,2] x", "float[2] x", "X must not be a vector"),
        (GEMM, "float[2,4] w", "float[1,2,4] w", "W must be a matrix"),
        (GEMM, "float[4] bias", "float[1,4] bias", "expected to have 1 dimension"),
    ],
    ids=lambda value: value.split("microsoft.")[-1][:14],
)
def test_a_broken_contract_is_refused(graph, old, new, message):
    model = parse(HEADER + graph.replace(old, new))
    with pytest.raises((ContractError, Fail, InvalidArgument), match=message):
        run(model, make_feeds(model)[:1])
