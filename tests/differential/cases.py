"""Turn a seed into a model, its inputs and the options to optimize it with."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from random import Random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper, shape_inference

from tests.differential.compose import Composition
from tests.differential.mutations import mutate
from tests.differential.nesting import nest
from tests.differential.parts import Part
from tests.differential.reference import HALF, SINGLE, Precision
from tests.differential.unusual import share_a_name, unusual_feeds
from tests.differential.values import element_types, opset_of, tensors
from tests.models.catalogue import EXPORTS
from tests.support.feeds import Feed
from tests.support.models import copy_of, graphs, nodes
from tests.support.promises import LOSSY_PASSES
from tests.support.releases import INSTALLED, loads_opset, release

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
RUNTIMES = (
    "1.17",
    "1.18",
    "1.19",
    "1.20",
    "1.20.1",
    "1.21.1",
    "1.22",
    "1.23",
    "1.24",
    "1.25",
    "1.29",
)


@dataclass
class Case:
    model: onnx.ModelProto
    feeds: list[Feed]
    options: dict[str, str]
    story: list[str]
    precision: Precision = SINGLE
    unusual: list[Feed] = field(default_factory=list)  # The original may refuse these.


def is_export(seed: int) -> bool:
    return seed % EXPORT_EVERY == 0


def make_case(seed: int, attempt: int) -> Case:
    random = Random(f"{seed} {attempt}")
    case = _mutated_export(random) if is_export(seed) else _composed(random)
    if "freeze_initializers" in case.options["passes"]:
        frozen = {tensor.name for tensor in case.model.graph.initializer}
        for feed in (*case.feeds, *case.unusual):
            for name in frozen:
                feed.pop(name, None)
    return case


@cache
def _export(index: int) -> tuple[onnx.ModelProto, list[Feed]]:
    return EXPORTS[index].model(), EXPORTS[index].feeds()


def _mutated_export(random: Random) -> Case:
    index = random.randrange(len(EXPORTS))
    original, feeds = _export(index)
    model, feeds = copy_of(original), [dict(feeds[0]), dict(random.choice(feeds[1:]))]
    story = [str(EXPORTS[index])]
    story += [mutate(random, model.graph) for _ in range(random.choice([1, 2, 3]))]
    if random.random() < 0.1:
        story.append(nest(random, model, feeds, "n0"))
    case = Case(model, feeds, _options(random, model, []), story)
    _add_unusual(random, case)
    return case


def _add_unusual(random: Random, case: Case) -> None:
    """The feeds come first, while the names still tell which axes belong together."""
    graph = case.model.graph
    case.unusual = unusual_feeds(random, graph, case.feeds)
    case.story += [share_a_name(random, graph) for _ in range(random.choice([0, 0, 0, 1, 1, 2]))]


def _composed(random: Random) -> Case:
    c = Composition(random)
    wishes = [part.target for part in c.parts if part.target != "cpu"]
    story = [part.name for part in c.parts]
    case = Case(c.model, c.feeds, _options(random, c.model, wishes), story)
    if random.random() < (0.3 if wishes else 0.1):
        _keep_to_one_part(case, max(c.parts, key=lambda part: part.target != "cpu"))
    story += [mutate(random, c.model.graph) for _ in range(random.choice([0, 0, 0, 1, 1, 2]))]
    if TensorProto.FLOAT16 in element_types(c.model.graph).values():
        case.precision = HALF
    if not wishes and random.random() < 0.15:
        _retype(case, random.choice([TensorProto.FLOAT16] * 3 + [TensorProto.DOUBLE]))
    for level in range(random.choice([0, 0, 0, 0, 1, 1, 2])):
        story.append(nest(random, c.model, c.feeds, f"n{level}"))
    _add_unusual(random, case)
    _redeclare(random, case)
    if case.options["target"] != "onnx" and _cannot_be_raised(case.model):
        case.options.pop("opset", None)
    return case


def _keep_to_one_part(case: Case, part: Part) -> None:
    """Its passes alone, since among the defaults another may always get there first."""
    if part.passes and LOSSY_PASSES.isdisjoint(part.passes.split(",")):
        case.options |= {"target": part.target, "passes": part.passes}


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
        with np.errstate(over="ignore"):  # A mask's fill may become minus infinity.
            feed |= {name: x.astype(dtype) for name, x in feed.items() if x.dtype == np.float32}
    case.story.append(f"in {dtype}")
    if element == TensorProto.FLOAT16:
        case.precision = HALF


def _redeclare(random: Random, case: Case) -> None:
    """The model says less about one input, or more about its inner values."""
    inputs, chance = case.model.graph.input, random.random()
    if chance < 0.1 and inputs:
        for dim in random.choice(inputs).type.tensor_type.shape.dim:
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
        opsets = [n for n in range(opset_of(model), 24) if loads_opset(n)] or [opset_of(model)]
        options["opset"] = str(random.choice([opsets[-1], random.choice(opsets)]))
    # The optimizer refuses an opset that the release does not load, with all its kernels.
    oldest = release("1.25" if int(options.get("opset", 0)) > 20 else "1.17")
    runtimes = [name for name in RUNTIMES if oldest <= release(name) <= INSTALLED]
    if runtimes and random.random() < 0.4:
        options["runtime"] = random.choice([runtimes[-1], random.choice(runtimes)])
    return options
