"""The default passes on real exports."""

from functools import partial

import numpy as np
import pytest
from onnx import TensorProto
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from tests.models.catalogue import EXPORTS
from tests.shapes.observe import Observer
from tests.support.promises import check_rest_is_kept, check_valid
from tests.support.runtime import compare_runs, run

# Relative to an output's largest value. Rounding adds up over a whole model.
TOLERANCE = 1e-4
NORMS = {"LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization"}
SKIP_NORMS = {"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"}
FUSED_NORMS = SKIP_NORMS | {"EmbedLayerNormalization"}

pytestmark = pytest.mark.parametrize("export", EXPORTS, ids=str)


def without_padding(output, mask):
    """Of [batch, sequence, ...], or of a cache of [batch, heads, total, size]."""
    if output.ndim == 4:
        return output.transpose(0, 2, 1, 3)[mask == 1]
    return output[mask[:, -output.shape[1] :] == 1]


def check_equal_outputs(export, after, tolerance=TOLERANCE):
    before, feeds = export.model(), export.feeds()
    compare_runs(before, after, feeds, partial(compare_outputs, export, before, feeds, tolerance))


def compare_outputs(export, before, feeds, tolerance, wanted, found):
    for feed, wants, gots in zip(feeds, wanted, found, strict=True):
        for value, want, got in zip(before.graph.output, wants, gots, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype), value.name
            assert np.isfinite(got).all(), value.name
            if export.padding_is_free:
                want, got = (without_padding(x, feed["attention_mask"]) for x in (want, got))
            allowed = tolerance * np.abs(want).max()
            np.testing.assert_allclose(got, want, rtol=0, atol=allowed, err_msg=value.name)


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_all_attention_is_fused(program, export, target):
    report = program.optimize(export.path, target=target).report
    assert report["counters"]["attention"] == report["ops"]["before"]["Softmax"]
    assert "Softmax" not in report["ops"]["after"]


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_outputs_stay_equal(program, export, target):
    before = export.model()
    after = program.optimize(export.path, target=target).model
    assert len(after.graph.node) < len(before.graph.node)
    check_rest_is_kept(before, after)
    check_valid(after, target)
    check_equal_outputs(export, after)


def test_a_second_run_is_idle(program, export):
    first = program.optimize(export.path)
    second = program.optimize(first.data)
    assert second.fused == {}
    assert second.data == first.data


def residual_adds(model, feeds):
    """The Adds before a norm whose operands are activations of one shape in every run."""
    observer = Observer(model, set())
    runs = [observer.run(feed).outer for feed in feeds]
    normed = {node.input[0] for node in model.graph.node if node.op_type in NORMS}
    return [
        node.output[0]
        for node in model.graph.node
        if node.op_type == "Add" and node.output[0] in normed
        if all(name in runs[0] for name in node.input)
        if all(seen[node.input[0]].shape == seen[node.input[1]].shape for seen in runs)
    ]


def test_every_residual_add_before_a_norm_is_fused(program, export):
    # Counted with the norms alone fused, as a norm that stayed spelled out would hide its Add.
    norms_only = program.optimize(export.path, passes="cleanup,layer_norm,rms_norm").model
    residuals = residual_adds(norms_only, export.feeds())
    after = program.optimize(export.path, passes="default,skip_layer_norm").model
    assert residual_adds(after, export.feeds()) == []
    assert not any(node.op_type == "ReduceMean" for node in after.graph.node)
    assert sum(node.op_type in FUSED_NORMS for node in after.graph.node) >= len(residuals) > 0


def test_ids_masks_and_caches_keep_their_axis_names(program, export):
    before, after = export.model().graph, program.optimize(export.path).model.graph
    for old, new in zip(before.input, after.input, strict=True):
        if old.type.tensor_type.elem_type == TensorProto.INT64 or old.name.startswith("past"):
            assert new == old


def test_positions_and_token_types_may_have_one_row(program, export):
    before, shared = export.model(), ("position_ids", "token_type_ids")
    feeds = [
        {name: rows[:1] if name in shared else rows for name, rows in feed.items()}
        for feed in export.feeds()
    ]
    if not any(name in feeds[0] for name in shared):
        pytest.skip("it has neither input")
    try:
        run(before, feeds)
    except Fail:
        pytest.skip("the original wants a row for each sample")
    compare = partial(compare_outputs, export, before, feeds, TOLERANCE)
    compare_runs(before, program.optimize(export.path).model, feeds, compare)
