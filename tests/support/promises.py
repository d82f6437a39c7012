"""What must hold for every result, whichever passes made it."""

from collections import Counter

import onnx

from tests.support.feeds import Feed
from tests.support.models import copy_of, nodes
from tests.support.program import Program, Result
from tests.support.runtime import check_same_outputs

# ONNX Runtime has these in the default domain at any opset, which onnx.checker rejects.
RUNTIME_NORMS = ("LayerNormalization", "SimplifiedLayerNormalization")
# Only these may earn a result the wider tolerance.
QUANTIZING_PASSES = {"int8", "int8_weights", "int4_weights", "int8_static"}
LOSSY_PASSES = {"gelu_approximation", "float16", *QUANTIZING_PASSES}


def optimize_checked(
    program: Program, model: onnx.ModelProto, feeds: list[Feed], **options: str
) -> Result:
    """Optimize and check every promise. Without feeds, the models are not run."""
    result = program.optimize(model, **options)
    if "freeze_initializers" in result.report["passes"]:
        check_rest_is_kept(_frozen(model), result.model)
        inputs = {value.name for value in result.model.graph.input}
        feeds = [{name: feed[name] for name in feed.keys() & inputs} for feed in feeds]
    else:
        check_rest_is_kept(model, result.model)
    check_node_counts(model, result)
    assert result.report["exact"] == LOSSY_PASSES.isdisjoint(result.fused)
    if result.model != model:
        check_valid(result.model, result.report["target"])
        if feeds:
            check_same_outputs(model, result.model, feeds, result.report["exact"])
        check_second_run_is_idle(program, result, options)
    return result


def _frozen(model: onnx.ModelProto) -> onnx.ModelProto:
    """With the interface that freeze_initializers must leave."""
    frozen = copy_of(model)
    if model.ir_version >= 4:
        weights = {tensor.name for tensor in model.graph.initializer}
        weights |= {tensor.values.name for tensor in model.graph.sparse_initializer}
        del frozen.graph.input[:]
        frozen.graph.input.extend(value for value in model.graph.input if value.name not in weights)
    return frozen


def check_rest_is_kept(before: onnx.ModelProto, after: onnx.ModelProto) -> None:
    assert _without_body(_with_names_of(before, after)) == _without_body(before)
    kept = len(before.opset_import)
    assert after.opset_import[:kept] == before.opset_import[:]
    needed = {node.domain for node in nodes(after.graph)}
    needed -= {entry.domain for entry in before.opset_import} | {"", "ai.onnx"}
    assert sorted(entry.domain for entry in after.opset_import[kept:]) == sorted(needed)


def _with_names_of(before: onnx.ModelProto, after: onnx.ModelProto) -> onnx.ModelProto:
    """Undo the one change that an interface may see: a new name for an axis that shared one."""
    uses = Counter(dim.dim_param for value in before.graph.input for dim in _dims(value))
    restored = copy_of(after)
    for side in ("input", "output"):
        values = zip(getattr(before.graph, side), getattr(restored.graph, side), strict=True)
        for old, new in (pair for a, b in values for pair in zip(_dims(a), _dims(b), strict=True)):
            if old.dim_param and new.dim_param and uses[old.dim_param] > 1:
                new.dim_param = old.dim_param
    return restored


def _dims(value: onnx.ValueInfoProto) -> list[onnx.TensorShapeProto.Dimension]:
    return list(value.type.tensor_type.shape.dim)


def _without_body(model: onnx.ModelProto) -> onnx.ModelProto:
    rest = copy_of(model)
    del rest.opset_import[:]
    graph = rest.graph
    del graph.node[:], graph.initializer[:], graph.sparse_initializer[:], graph.value_info[:]
    return rest


def check_node_counts(before: onnx.ModelProto, result: Result) -> None:
    for side, model in (("before", before), ("after", result.model)):
        ops = Counter(_op_name(node) for node in nodes(model.graph))
        assert result.report["ops"][side] == dict(ops)
        assert result.report["nodes"][side] == ops.total()


def _op_name(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def check_valid(model: onnx.ModelProto, target: str) -> None:
    if target == "onnx":
        assert "com.microsoft" not in {node.domain for node in nodes(model.graph)}
        onnx.checker.check_model(model, full_check=True)
        return
    disguised = copy_of(model)
    disguised.opset_import.add(domain="runtime", version=1)
    for node in nodes(disguised.graph):
        if node.op_type in RUNTIME_NORMS:
            node.domain = "runtime"
    # The checker wants a shape on the graph's inputs and outputs; the runtime does not.
    for value in (*disguised.graph.input, *disguised.graph.output):
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.shape.SetInParent()
    onnx.checker.check_model(disguised)


def check_second_run_is_idle(program: Program, first: Result, options: dict[str, str]) -> None:
    second = program.optimize(first.data, **options)
    assert second.fused == {}
    assert second.data == first.data
