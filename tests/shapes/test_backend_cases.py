"""Claims about the onnx package's node cases, which use every standard operator."""

import os
import warnings
from contextlib import suppress

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.shapes.claims import infer
from tests.shapes.observe import NUMPY_TYPES, Observer
from tests.support.models import copy_of
from tests.support.releases import REFUSALS

SHAPE_LIKE_SIZE = 8
# An operator has several cases in a row, so a sample still meets most operators.
STRIDE = 1 if os.environ.get("ONNXFUSE_ALL_CASES") else 4


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.case import node

    with warnings.catch_warnings(action="ignore"):
        found = sorted(node.collect_testcases(), key=lambda case: case.name)[::STRIDE]
    return [(case.name, case.model, inputs) for case in found if (inputs := tensors_of(case))]


def tensors_of(case):
    """The case's inputs by name, unless one is a sequence or an optional."""
    tensors = {}
    for value, data in zip(case.model.graph.input, case.data_sets[0][0], strict=True):
        if not value.type.HasField("tensor_type"):
            return None
        is_proto = isinstance(data, onnx.TensorProto)
        tensors[value.name] = data if is_proto else numpy_helper.from_array(np.asarray(data))
    return tensors


def is_shape_like(position, tensor):
    return position > 0 and len(tensor.dims) <= 1 and np.prod(tensor.dims) <= SHAPE_LIKE_SIZE


def with_constants(model, tensors, is_constant):
    """The model with some inputs as initializers, and a feed for the others."""
    model, feed = copy_of(model), {}
    model.ir_version = max(model.ir_version, 4)
    for position, value in enumerate(list(model.graph.input)):
        tensor = tensors[value.name]
        if is_constant(position, tensor) or tensor.data_type not in NUMPY_TYPES:
            model.graph.input.remove(value)
            model.graph.initializer.append(tensor)
            model.graph.initializer[-1].name = value.name
        else:
            feed[value.name] = numpy_helper.to_array(tensor).copy()
    return model, feed


def all_constant(model, tensors):
    """Shows wrong elements, as small values are then computed."""
    model, feed = with_constants(model, tensors, lambda *_: True)
    return model, [feed]


def symbolic(model, tensors):
    """Each dim has a name of its own, so every equality must be learned."""
    model, feed = with_constants(model, tensors, is_shape_like)
    for value in model.graph.input:
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if dim.dim_value:
                dim.dim_param = f"{value.name}_{axis}"
    return model, [feed, resized(feed, lambda n: n + (n > 1)), resized(feed, lambda n: 2 * n)]


def resized(feed, grow):
    return {name: np.resize(x, [grow(n) for n in x.shape]) for name, x in feed.items()}


def observe(claims, feeds):
    """No run if the runtime lacks the operator. Sizes at which the model fails prove nothing."""
    runs = []
    with suppress(*REFUSALS):
        observer = Observer(claims.model, claims.shaped())
        for feed in feeds:
            with suppress(*REFUSALS):
                runs.append(observer.run(feed))
    return runs


def test_claims_hold(tmp_path, cases):
    """One test, as collecting the cases takes seconds in each process that needs them."""
    for variant, least_known in ((all_constant, 0.62), (symbolic, 0.57)):
        known = 0
        for name, original, tensors in cases:
            print(variant.__name__, name)  # The last line names the case that failed.
            model, feeds = variant(original, tensors)
            claims = infer(model, tmp_path)
            runs = observe(claims, feeds)
            for run in runs:
                claims.check(run)
            known += bool(runs) and not claims.open_values()
        print(f"{variant.__name__}: {known} of {len(cases)} ran and are fully known")
        assert known >= least_known * len(cases)
