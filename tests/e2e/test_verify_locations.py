"""Wherever a runtime may find a tensor, its data must lie in the model's folder."""

import pytest
from onnx import AttributeProto, TensorProto, helper

from tests.e2e.models import gelu_model
from tests.e2e.service import serving
from tests.e2e.verifying import PYTHON
from tests.verify.calling import verify_command


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data"), *PYTHON) as running:
        yield running


def function(model):
    return model.functions.add(name="f", domain="local", output=["c"])


def attribute(model, kind):
    node = function(model).node.add(op_type="Constant", output=["c"])
    return node.attribute.add(name="value", type=kind)


def sparse_indices(model):
    sparse = model.graph.sparse_initializer.add()
    sparse.values.CopyFrom(helper.make_tensor("sparse", TensorProto.FLOAT, [1], [1.0]))
    return sparse.indices


PLACES = {
    "constant": lambda m: attribute(m, AttributeProto.TENSOR).t,
    "tensors": lambda m: attribute(m, AttributeProto.TENSORS).tensors.add(),
    "subgraph": lambda m: attribute(m, AttributeProto.GRAPH).g.initializer.add(),
    "subgraphs": lambda m: attribute(m, AttributeProto.GRAPHS).graphs.add().initializer.add(),
    "sparse": lambda m: attribute(m, AttributeProto.SPARSE_TENSOR).sparse_tensor.values,
    "sparses": lambda m: attribute(m, AttributeProto.SPARSE_TENSORS).sparse_tensors.add().indices,
    "default": lambda m: function(m).attribute_proto.add(name="a", type=AttributeProto.TENSOR).t,
    "sparse values": lambda m: m.graph.sparse_initializer.add().values,
    "sparse indices": sparse_indices,
}


def reason_for(service, place, *locations):
    model = gelu_model()
    tensor = PLACES[place](model)
    tensor.name, tensor.data_type = "t", TensorProto.FLOAT
    tensor.data_location = TensorProto.EXTERNAL
    for location in locations:
        tensor.external_data.add(key="location", value=location)
    report = service.report(model.SerializeToString(), verify="true", external_data="keep")
    assert report["verification"]["verdict"] == "not_verified"
    return report["verification"]["reason"]


@pytest.mark.parametrize("place", PLACES)
def test_every_place(service, place):
    assert "outside the model's folder" in reason_for(service, place, "../progress")


@pytest.mark.parametrize("locations", [("../progress", "inside"), ("inside", "../progress")])
def test_every_location_of_a_tensor(service, locations):
    assert "outside the model's folder" in reason_for(service, "constant", *locations)


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("*/_ORT_MEM_ADDR_/*", "outside the model's folder"),
        ("inside\0/../../progress", "has a NUL"),
        ("a/" * 513, "more than 1024 bytes"),
    ],
    ids=["address", "NUL", "long"],
)
def test_locations_that_are_no_file(service, location, words):
    assert words in reason_for(service, "constant", location)


@pytest.mark.parametrize("graph", ["initialization", "algorithm"])
def test_training_graphs_are_looked_at_too(tmp_path, graph):
    """No job takes such a model, but the tolerance shows that its tensor was seen."""
    model = gelu_model()
    getattr(model.training_info.add(), graph).initializer.add(data_type=TensorProto.FLOAT16)
    path = tmp_path / "m.onnx"
    path.write_bytes(model.SerializeToString())
    assert verify_command(path, path)["tolerance"] == 1e-2
