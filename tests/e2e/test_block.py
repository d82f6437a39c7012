"""The block that a job offers for drawing is one whole layer, before and after."""

from collections import Counter

import onnx
import pytest

from tests.bench.synthetic import transformer
from tests.e2e.jobs import ended, job_of, submit
from tests.e2e.models import GELU
from tests.e2e.service import detail
from tests.models.catalogue import EXPORTS


def block_of(service, model, **fields):
    job_id = ended(service, submit(service, model, **fields))["id"]
    return service.request("GET", f"/jobs/{job_id}/block")


@pytest.mark.parametrize("export", [e for e in EXPORTS if "unet" not in str(e)], ids=str)
def test_a_transformer_shows_one_layer(service, export):
    block = block_of(service, export.path.read_bytes()).json()
    before, after = (Counter(node["op"] for node in block[side]) for side in ("before", "after"))
    softmaxes = sum(node.op_type == "Softmax" for node in export.model().graph.node)
    assert block["repeats"] == 2
    assert before["Softmax"] == softmaxes // 2
    assert sum(count for op, count in after.items() if "Attention" in op) == softmaxes // 2
    for nodes in (block["before"], block["after"]):
        assert all(source < i for i, node in enumerate(nodes) for source in node["inputs"])
    replaced = {
        block["before"][index]["op"]
        for node in block["after"]
        if "Attention" in node["op"]
        for index in node["replaces"]
    }
    assert "Softmax" in replaced
    assert not replaced & {"Erf", "Tanh", "LayerNormalization"}


def test_a_small_model_comes_whole(service):
    response = service.post(data=GELU, headers={"Accept": "application/json"})
    block = service.request("GET", f"/jobs/{response.headers['X-Job-Id']}/block").json()
    assert block["repeats"] == 1
    for side, ops in response.json()["ops"].items():
        assert len(block[side]) == sum(ops.values())
    assert any(node["is_new"] and "Gelu" in node["op"] for node in block["after"])


def test_a_node_has_its_shapes_and_what_it_replaced(service):
    block = block_of(service, GELU, passes="gelu").json()
    (gelu,) = (node for node in block["after"] if node["is_new"])
    replaced = sorted(block["before"][index]["op"] for index in gelu["replaces"])
    assert replaced == ["Add", "Div", "Erf", "Mul", "Mul"]
    report = service.post(data=GELU, headers={"Accept": "application/json"}).json()
    declared = service.request("POST", "/inspect", data=GELU).json()
    assert report["interface"] == {key: declared[key] for key in ("inputs", "outputs")} | {
        "left_out": 0
    }
    (source,) = declared["inputs"]
    for port in gelu["reads"] + gelu["writes"]:
        assert (port["type"], port["dims"]) == (source["type"], source["dims"])


def test_a_large_model_that_repeats_nothing(service):
    names = [f"y{i}" for i in range(700)]
    tensor = onnx.helper.make_tensor_value_info
    nodes = [onnx.helper.make_node("Relu", ["x"], [name]) for name in names]
    graph = onnx.helper.make_graph(
        nodes, "g", [tensor("x", 1, [1])], [tensor(n, 1, [1]) for n in names]
    )
    model = onnx.helper.make_model(graph).SerializeToString()
    detail(block_of(service, model, passes="[]"), 404, "no_result")
    interface = service.post(data=model, headers={"Accept": "application/json"}).json()["interface"]
    assert (len(interface["outputs"]), interface["left_out"]) == (256, 444)


def test_a_job_has_the_name_of_its_file(service):
    assert job_of(service, service.optimize().headers["X-Job-Id"])["name"] == "model.onnx"
    raw = service.post(data=GELU)
    assert job_of(service, raw.headers["X-Job-Id"])["name"] is None


@pytest.mark.parametrize(
    ("nodes", "fields"), [(600, {"token": "first"}), (6000, {"passes": "cleanup"})]
)
def test_every_layer_is_counted(service, nodes, fields):
    model = transformer(nodes)
    layers = sum(node.op_type == "Softmax" for node in model.graph.node)
    assert block_of(service, model.SerializeToString(), **fields).json()["repeats"] == layers


def readers_of_x(inputs):
    """As many nodes as can be drawn, each of which reads x as often as is shown."""
    nodes = [
        onnx.helper.make_node(f"Own{i}", ["x"] * 16, [f"y{i}"], domain="own", note="\x01" * 80)
        for i in range(600)
    ]
    declared = [onnx.helper.make_tensor_value_info(key, 1, dims) for key, dims in inputs.items()]
    outputs = [onnx.helper.make_tensor_value_info(node.output[0], 1, None) for node in nodes]
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("own", 1)]
    graph = onnx.helper.make_graph(nodes, "g", declared, outputs)
    return onnx.helper.make_model(graph, ir_version=8, opset_imports=opsets).SerializeToString()


def test_a_small_model_cannot_give_a_large_block(service):
    response = block_of(service, readers_of_x({"x": [f"{i:\x01<160}" for i in range(12)]}))
    assert len(response.content) < 4 << 20
    first, *_, last = response.json()["after"]
    assert len(first["reads"]) == 16
    assert (last["op"], "reads" in last) == ("Own599", False)


def test_a_huge_rank_is_neither_listed_nor_searched_for_names(service):
    axes = [f"d{i}" for i in range(12)]
    model = readers_of_x({f"w{i}": ["a"] * 12_000 for i in range(7)} | {"x": axes})
    job_id = ended(service, submit(service, model))["id"]
    inputs = service.request("GET", f"/jobs/{job_id}/report").json()["interface"]["inputs"]
    assert [port["dims"] for port in inputs] == [None] * 7 + [axes]
    block = service.request("GET", f"/jobs/{job_id}/block").json()
    assert block["after"][0]["reads"][0]["dims"] == axes
