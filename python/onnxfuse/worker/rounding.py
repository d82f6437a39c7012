"""Take the rounding of activations out of a quantized model.

A quantizer turns a difference in the last bit into a whole step, and each layer adds to that, so
the outputs cannot tell a right rewrite from a wrong one. Without the rounding they can. Scales,
weights and saturation still take part.
"""

from collections import Counter
from collections.abc import Iterator

import onnx
from onnx import NodeProto, TensorProto, helper

from onnxfuse.worker.flow import Flow, subgraphs

PREFIX = "onnxfuse.unrounded/"
FLOAT_FORMS = {"MatMulInteger": "MatMul", "ConvInteger": "Conv"}
QUANTIZERS = {
    *("QuantizeLinear", "DynamicQuantizeLinear"),
    *("DynamicQuantizeMatMul", "DynamicQuantizeLSTM"),
}


def rounds_activations(flow: Flow) -> bool:
    return any(_quantizers(flow))


def keeps_rounding(flow: Flow) -> bool:
    """Whether `remove_rounding` leaves some."""
    return any(
        not (_is_dynamic_product(reader, flow) or _ends_a_pair(reader, flow))
        for node in _quantizers(flow)
        for reader, _ in flow.uses[node.output[0]]
    )


def _quantizers(flow: Flow) -> Iterator[NodeProto]:
    return (n for n in flow.nodes if n.op_type in QUANTIZERS and flow.constant(n.input[0]) is None)


def removable_roundings(flow: Flow) -> Counter[tuple[object, ...]]:
    """By reader, scales and zero points. Models that differ in these differ by more than a bit."""
    found: Counter[tuple[object, ...]] = Counter()
    for node in flow.nodes:
        if _is_dynamic_product(node, flow):
            found[(node.op_type,)] += 1
        elif _ends_a_pair(node, flow):
            found[node.op_type, _grid(flow.producers[node.input[0]], flow), _grid(node, flow)] += 1
    return found


def _grid(node: NodeProto, flow: Flow) -> tuple[float | None, float | None]:
    """The scale and zero point of a QuantizeLinear or DequantizeLinear."""
    has_zero_point = len(node.input) > 2 and node.input[2]
    return flow.scalar(node.input[1]), flow.scalar(node.input[2]) if has_zero_point else 0


def remove_rounding(model: onnx.ModelProto) -> None:
    _edit(model.graph, Flow(model.graph))


def _edit(graph: onnx.GraphProto, flow: Flow) -> None:
    del graph.value_info[:]  # Integer products become floats.
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        for body in subgraphs(node):
            _edit(body, flow)
        if _is_dynamic_product(node, flow):
            replacement = list(_product_in_float(node, flow))
        elif _ends_a_pair(node, flow):
            replacement = list(_pair_with_its_remainder(node, flow))
        else:
            continue
        del graph.node[index]
        for offset, added in enumerate(replacement):
            graph.node.insert(index + offset, added)


def _zero_point(product: NodeProto, slot: int) -> str:
    return product.input[slot + 2] if slot + 2 < len(product.input) else ""


def _dynamic_quantizer(product: NodeProto, slot: int, flow: Flow) -> NodeProto | None:
    """The node that gives an operand and its zero point."""
    node = flow.producers.get(product.input[slot])
    if node is None or node.op_type != "DynamicQuantizeLinear":
        return None
    return node if node.output[::2] == [product.input[slot], _zero_point(product, slot)] else None


def _is_dynamic_product(node: NodeProto, flow: Flow) -> bool:
    return (
        node.op_type in FLOAT_FORMS
        and _dynamic_quantizer(node, 0, flow) is not None
        and all(reader.op_type == "Cast" for reader, _ in flow.uses[node.output[0]])
    )


def _product_in_float(node: NodeProto, flow: Flow) -> Iterator[NodeProto]:
    operands = [f"{PREFIX}{node.output[0]}/{slot}" for slot in (0, 1)]
    for slot, operand in enumerate(operands):
        yield from _centred(node, slot, operand, flow)
    product = helper.make_node(FLOAT_FORMS[node.op_type], operands, node.output)
    product.attribute.extend(node.attribute)
    yield product


def _centred(product: NodeProto, slot: int, name: str, flow: Flow) -> Iterator[NodeProto]:
    """An operand less its zero point, in float32."""
    make = helper.make_node
    if quantizer := _dynamic_quantizer(product, slot, flow):
        yield make("Div", [quantizer.input[0], quantizer.output[1]], [name])
    elif zero_point := _zero_point(product, slot):
        stored, zero = f"{name}/stored", f"{name}/zero"
        yield make("Cast", [product.input[slot]], [stored], to=TensorProto.FLOAT)
        yield make("Cast", [zero_point], [zero], to=TensorProto.FLOAT)
        yield make("Sub", [stored, zero], [name])
    else:
        yield make("Cast", [product.input[slot]], [name], to=TensorProto.FLOAT)


def _ends_a_pair(node: NodeProto, flow: Flow) -> bool:
    """Whether it undoes the quantization of an activation that has one scale."""
    if node.op_type != "DequantizeLinear":
        return False
    quantizer = flow.producers.get(node.input[0])
    return (
        quantizer is not None
        and quantizer.op_type == "QuantizeLinear"
        and flow.constant(quantizer.input[0]) is None
        and None not in (*_grid(quantizer, flow), *_grid(node, flow))
    )


def _pair_with_its_remainder(node: NodeProto, flow: Flow) -> Iterator[NodeProto]:
    """Adds back what the pair took, up to one step: more than that is saturation, or a fault."""
    make = helper.make_node
    exact, step = flow.producers[node.input[0]].input[:2]
    rounded, lost, floor, capped, kept = (f"{PREFIX}{node.output[0]}/{n}" for n in range(5))
    restored = make(node.op_type, node.input, [rounded], domain=node.domain)
    restored.attribute.extend(node.attribute)
    yield restored
    yield make("Sub", [exact, rounded], [lost])
    yield make("Neg", [step], [floor])
    yield make("Min", [lost, step], [capped])
    yield make("Max", [capped, floor], [kept])
    yield make("Add", [rounded, kept], node.output)
