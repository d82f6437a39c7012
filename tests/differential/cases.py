"""Turn a seed into a model, its inputs and the options to optimize it with."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from random import Random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper, shape_inference

from tests.differential.compose import Composition
from tests.differential.mutations import mutate
from tests.differential.nesting import nest
from tests.differential.reference import HALF, SINGLE, Precision
from tests.differential.values import element_types, opset_of, tensors
from tests.models.catalogue import EXPORTS
from tests.support.feeds import Feed
from tests.support.models import copy_of, graphs, nodes

EXPORT_EVERY = 20
INT8 = ["qordered_attention", "qordered_matmul", "qordered_gelu", "qordered_layer_norm"]
OPT_IN = {
    "cpu": ["freeze_initializers", "skip_layer_norm", "embed_layer_norm"],
    "cuda": ["freeze_initializers", *INT8],
    "rocm": ["freeze_initializers", "insert_transpose"],
    "onnx": ["freeze_initializers"],
}
# One of these may be left out, so that the others meet what it would have removed.
TIDYING = ("cleanup", "constant_fold", "shape_fold", "merge_chains", "transpose")


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: list[Feed]
    options: dict[str, str]
    story: list[str]
    precision: Precision = SINGLE


def is_export(seed: int) -> bool:
    return seed % EXPORT_EVERY == 0


def make_case(seed: int, attempt: int) -> Case:
    random = Random(f"{seed} {attempt}")
    case = _mutated_export(random) if is_export(seed) else _composed(random)
    if "freeze_initializers" in case.options["passes"]:
        frozen = {tensor.name for tensor in case.model.graph.initializer}
        case.feeds = [{k: x for k, x in feed.items() if k not in frozen} for feed in case.feeds]
    return case


@cache
def _export(index: int) -> tuple[onnx.ModelProto, list[Feed]]:
    """Where padding on the left would mask whole rows, it gives way to real tokens."""
    export = EXPORTS[index]
    feeds = export.feeds()
    if export.padding_is_free:
        for feed in feeds:
            feed["attention_mask"][:, 0] = 1
    return export.model(), feeds


def _mutated_export(random: Random) -> Case:
    index = random.randrange(len(EXPORTS))
    original, feeds = _export(index)
    model, feeds = copy_of(original), [dict(feeds[0]), dict(random.choice(feeds[1:]))]
    story = [str(EXPORTS[index])]
    story += [mutate(random, model.graph) for _ in range(random.choice([1, 2, 3]))]
    if random.random() < 0.1:
        story.append(nest(random, model, feeds, "n0"))
    return Case(model, feeds, _options(random, model, []), story)


def _composed(random: Random) -> Case:
    c = Composition(random)
    wishes = [part.target for part in c.parts if part.target != "cpu"]
    story = [part.name for part in c.parts]
    case = Case(c.model, c.feeds, _options(random, c.model, wishes), story)
    story += [mutate(random, c.model.graph) for _ in range(random.choice([0, 0, 0, 1, 1, 2]))]
    if TensorProto.FLOAT16 in element_types(c.model.graph).values():
        case.precision = HALF
    if not wishes and random.random() < 0.15:
        _retype(case, random.choice([TensorProto.FLOAT16] * 3 + [TensorProto.DOUBLE]))
    for level in range(random.choice([0, 0, 0, 0, 1, 1, 2])):
        story.append(nest(random, c.model, c.feeds, f"n{level}"))
    _redeclare(random, case)
    if case.options["target"] != "onnx" and _cannot_be_raised(case.model):
        case.options.pop("opset", None)
    return case


def _cannot_be_raised(model: onnx.ModelProto) -> bool:
    """The optimizer rightly refuses to take these activations in float64 past opset 18."""
    everything = [*nodes(model.graph), *(n for f in model.functions for n in nodes(f))]
    is_wide = any(x.type.tensor_type.elem_type == TensorProto.DOUBLE for x in model.graph.input)
    return is_wide and any(node.op_type in ("Softsign", "LeakyRelu") for node in everything)


def _retype(case: Case, element: int) -> None:
    """Every float32 becomes this type."""
    dtype = helper.tensor_dtype_to_np_dtype(element)
    for graph in graphs(case.model.graph):
        for value in (*graph.input, *graph.output):
            if value.type.tensor_type.elem_type == TensorProto.FLOAT:
                value.type.tensor_type.elem_type = element
        for tensor in tensors(graph).values():
            if tensor.data_type == TensorProto.FLOAT:
                array, most = numpy_helper.to_array(tensor), float(np.finfo(dtype).max)
                array = np.clip(array.astype(np.float64), -most, most).astype(dtype)
                tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
        for attribute in (each for node in graph.node for each in node.attribute):
            if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
                attribute.i = element
    for feed in case.feeds:
        feed |= {name: x.astype(dtype) for name, x in feed.items() if x.dtype == np.float32}
    case.story.append(f"in {dtype}")
    if element == TensorProto.FLOAT16:
        case.precision = HALF


def _redeclare(random: Random, case: Case) -> None:
    """The model says less about one input, or more about its inner values."""
    inputs, chance = case.model.graph.input, random.random()
    if chance < 0.1 and inputs:
        tensor = random.choice(inputs).type.tensor_type
        if all(dim.dim_param != "past" for dim in tensor.shape.dim):
            for dim in tensor.shape.dim:
                if random.random() < 0.5 and (dim.dim_param or dim.dim_value):
                    dim.Clear()
    elif chance < 0.25:
        with suppress(shape_inference.InferenceError):  # The runtime will refuse it too.
            case.model = shape_inference.infer_shapes(case.model)
            case.story.append("annotated")


def _options(random: Random, model: onnx.ModelProto, wishes: list[str]) -> dict[str, str]:
    target = random.choice(["cpu"] * 6 + ["cuda", "cuda", "onnx", "onnx", "rocm"] + wishes * 30)
    passes = ["default"]
    if random.random() < (0.7 if wishes else 0.35):
        passes += [name for name in OPT_IN[target] if random.random() < 0.7]
    if random.random() < 0.15:
        passes.append(f"-{random.choice(TIDYING)}")
    options = {"target": target, "passes": ",".join(passes)}
    if random.random() < (0.6 if target == "onnx" else 0.1):
        options["opset"] = str(random.choice([23, random.randint(opset_of(model), 23)]))
    return options
