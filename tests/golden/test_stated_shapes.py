"""Where the runtime's inference no longer finds a shape that it needs, the result states it."""

import numpy as np
import pytest

from tests.support.feeds import make_feeds
from tests.support.models import graphs, parse
from tests.support.promises import optimize_checked

# The runtime gives a carried value no shape. Only the idle Reshape tells it the rank of y.
SCAN = """<ir_version: 8, opset_import: ["" : 17]>
g (float[3,2,4] x) => (float[] last, float[] all)
<int64 trips = {2}, bool go = {1}, int64[2] dims = {2, 4}> {
  last, all = Loop<body = outer (int64 i, bool going, float[] rows)
                                => (bool on, float[] next, float[] ys) {
    ys = Scan<num_scan_inputs = 1, body = inner (float[] row) => (float$DIMS y) {
      same = Reshape(row, dims)
      y = Relu(same)
    }>(rows)
    next = Neg(rows)
    on = Identity(going)
  }>(trips, go, x)
}"""


def scan_output(model):
    [output] = next(graph for graph in graphs(model.graph) if graph.name == "inner").output
    return output.type.tensor_type


def test_an_output_of_a_scans_body_gets_its_rank(program):
    model = parse(SCAN.replace("$DIMS", "[]"))
    result = optimize_checked(program, model, make_feeds(model))
    assert "Reshape" not in result.report["ops"]["after"]
    assert len(scan_output(result.model).shape.dim) == 2


@pytest.mark.parametrize(("dims", "passes"), [("[2,N]", "default"), ("[]", "gelu")])
def test_a_declared_shape_and_an_untouched_model_stay(program, dims, passes):
    model = parse(SCAN.replace("$DIMS", dims))
    result = optimize_checked(program, model, make_feeds(model), passes=passes)
    assert bool(result.fused) == (passes == "default")
    assert scan_output(result.model) == scan_output(model)


STACKED = """<ir_version: 8, opset_import: ["" : 17]>
g (float[2,4] x) => (float[] ys)
<int64 trips = {$TRIPS}, bool go = {1}, int64[2] dims = {2, 4}> {
  last, rows = Loop<body = outer (int64 i, bool going, float[] state)
                                 => (bool on, float[] next, float[] row) {
    same = Reshape(state, dims)
    row = Abs(same)
    next = Neg(state)
    on = Identity(going)
  }>(trips, go, x)
  ys = Scan<num_scan_inputs = 1, body = inner (float[] each) => (float[] y) {
    y = Relu(each)
  }>(rows)
}"""


def test_a_rank_is_followed_only_through_a_loop_that_starts(program):
    model = parse(STACKED.replace("$TRIPS", "2"))
    result = optimize_checked(program, model, make_feeds(model))
    assert len(scan_output(result.model).shape.dim) == 2
    never = parse(STACKED.replace("$TRIPS", "0"))
    assert program.optimize(never).model == never


def with_any_trips(dims):
    """The runtime takes the rank of y from the Reshape, but the Loop may never start."""
    text = STACKED.replace("int64 trips = {$TRIPS}, ", "").replace("] x)", "] x, int64 trips)")
    model = parse(text.replace("float[] y)", f"float{dims} y)"))
    return model, [feed | {"trips": np.array(2)} for feed in make_feeds(model)]


@pytest.mark.parametrize("passes", ["default", "default,float16"])
def test_a_rank_without_proof_holds_back_every_pass(program, passes):
    model, feeds = with_any_trips("[]")
    result = optimize_checked(program, model, feeds, passes=passes)
    assert result.model == model
    held = {entry["pass"] for entry in result.report["declined"] if "rank of y" in entry["message"]}
    assert held == set(result.report["counters"]) - {"inline_functions"}
    assert program.refuses(model, passes=passes, require="gelu")


def test_a_declared_shape_needs_no_proof(program):
    result = optimize_checked(program, *with_any_trips("[A,B]"))
    assert "Reshape" not in result.report["ops"]["after"]
