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
NORM = """g (float[2,3,5,4] x, float[4] gamma, float[4] beta) => (float[] y) {
    y = com.microsoft.GroupNorm<groups = 2, activation = 1>(x, gamma, beta) }"""
HALF_NORM = NORM.replace("float[2,3,5,4]", "float16[2,3,5,4]").replace("float[]", "float16[]")
SKIP = """g (float[2,3,5,4] x, float[4] gamma, float[2,1,1,4] skip, float[4] bias) => (float[] y) {
    y = com.microsoft.SkipGroupNorm<groups = 2, activation = 0>(x, gamma, gamma, skip, bias) }"""
GATE = """g (float[1,2,2560] x, float[2560] bias) => (float[] y) {
    y = com.microsoft.BiasSplitGelu(x, bias) }"""
CONV = """g (float[1,5,5,2] x, float[4,3,3,2] w) => (float[] y) {
    y = com.microsoft.NhwcConv<pads = [1, 1, 1, 1]>(x, w) }"""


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
        (NORM, "groups = 2", "groups = 4", "a group must be even"),
        (NORM, "4]", "1028]", "a group is too large"),
        (NORM, "groups = 2", "groups = 2, channels_last = 0", "channels must be last"),
        (NORM, "groups = 2", "groups = 2, epsilon = -1.0", "epsilon must not be negative"),
        (NORM, "activation = 1", "activation = 2", "activation must be 0 or 1"),
        (NORM, "float[4] gamma", "float[1,4] gamma", "gamma must be a vector"),
        (NORM, "float[4] beta", "float[1] beta", "beta must be a vector"),
        (NORM, "float[2,3,5,4]", "float[2,3,4]", "perm"),
        (NORM, "float[2,3,5,4]", "double[2,3,5,4]", "X must be float32 or float16"),
        (HALF_NORM, "float[4] gamma", "float16[4] gamma", "bound to different types"),
        (SKIP, "[2,1,1,4]", "[1,1,1,4]", "skip must have"),
        (SKIP, "[2,1,1,4]", "[2,5,3,4]", "skip must have"),
        (SKIP, "[2,1,1,4]", "[2,1,4]", "skip must have"),
        (SKIP, "float[2,1,1,4]", "float16[2,1,1,4]", "bound to different types"),
        (SKIP, "float[4] bias", "float[1,4] bias", "bias must be a vector"),
        (GATE, "2560", "1280", "the kernel lacks this width"),
        (GATE, "[1,2,2560]", "[1,1,1,2560]", "X must have rank 3"),
        (GATE, "[2560] bias", "[1] bias", "bias must be a vector"),
        (CONV, "[1, 1, 1, 1]", "[0, 0, 1, 1]", "padding must be even"),
        (CONV, "[4,3,3,2]", "[4,2,3,3]", "channels"),
        (CONV, "float", "double", "X must be float32 or float16"),
    ],
    ids=lambda value: value.split("microsoft.")[-1][:14],
)
def test_a_broken_contract_is_refused(graph, old, new, message):
    model = parse(HEADER + graph.replace(old, new))
    with pytest.raises((ContractError, Fail, InvalidArgument), match=message):
        run(model, make_feeds(model)[:1])
