"""Join parts into one graph, feeding each with what the earlier ones computed."""

from random import Random
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from tests.differential import padding
from tests.differential.parts import KINDS, Part, chain
from tests.differential.reference import REFUSALS
from tests.differential.values import defined, rename
from tests.golden import chains
from tests.support.feeds import Feed, make_feeds
from tests.support.releases import loads_opset, oldest_ir_version
from tests.support.runtime import run

Sizes = dict[str, int]
Samples = list[NDArray[Any]]  # Of one value, at each size.

OPSETS = (11, 12, 13, 13, 14, 15, 17, 17, 18, 18, 19, 20, 21, 21, 23, 23)
MORE_SIZES = ({"B": 1, "S": 4, "P": 2}, {"B": 2, "S": 1, "P": 3}, {"B": 4, "S": 4, "P": 4})


class Composition:
    def __init__(self, random: Random) -> None:
        self.random, self.opset = random, random.choice([n for n in OPSETS if loads_opset(n)])
        self.numbers = np.random.default_rng(random.getrandbits(32))
        self.parts: list[Part] = []
        self.feeds: list[Feed] = [{}, {}]
        self.results: dict[str, Samples] = {}
        self.model = helper.make_model(
            helper.make_graph([], "composed", [], []),
            opset_imports=[helper.make_opsetid("", self.opset)],
            ir_version=oldest_ir_version(self.opset),
        )
        kinds = random.choices(list(KINDS), list(KINDS.values()), k=random.choice([1, 2, 2, 3]))
        # A chain is known to be valid only at its own sizes.
        others = chains.SIZES[1:] + (() if chain in kinds else MORE_SIZES)
        self.sizes = [chains.SIZES[0], random.choice(others)]
        self.is_static = random.random() < 0.12
        if self.is_static:
            self.sizes = [random.choice(self.sizes)] * 2
        for kind in kinds:
            while not self._add(kind(random, self.opset)):
                pass

    def _add(self, part: Part) -> bool:
        """False for a part that does not run, as some flaws and opsets make it invalid."""
        graph, prefix = part.model.graph, "abc"[len(self.parts)]
        feeds = make_feeds(part.model, [self._given(graph, sizes) for sizes in self.sizes])
        try:
            runs = run(part.model, feeds)
        except REFUSALS:
            return False
        rename(graph, {name: f"{prefix}_{name}" for name in defined(graph)})
        for value in graph.input:
            self._supply(value, [feed.get(value.name[2:]) for feed in feeds])
        for index, value in enumerate(graph.output):
            self.results[value.name] = [outputs[index] for outputs in runs]
        self._append(part.model)
        self.parts.append(part)
        return True

    def _given(self, graph: onnx.GraphProto, sizes: Sizes) -> dict[str, Any]:
        """The sizes that the part has a name for, and an attention block's mask."""
        dims = {dim.dim_param for each in graph.input for dim in each.type.tensor_type.shape.dim}
        names = {value.name for value in graph.input}
        keys = sizes["S"] + sizes["P"] * ("past_key" in names)
        sizes = sizes | {"L": 4, "M": 4 if "memory" in names else keys, "C": sizes["B"]}
        sizes |= {"H": sizes["S"] + 1, "W": 2}
        given: dict[str, Any] = {name: sizes[name] for name in dims if name}
        for value in graph.input:
            if value.name == "mask":
                shape = [given.get(d.dim_param, 1) for d in value.type.tensor_type.shape.dim]
                visible = self.numbers.random(shape) < 0.7
                visible[..., 0] = True
                dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
                given["mask"] = padding.as_mask(visible, dtype, self.random.choice(padding.FILLS))
        return given

    def _supply(self, value: onnx.ValueInfoProto, samples: list[Any]) -> None:
        """Connects an input of a part to an earlier value, or makes it an input of the whole."""
        is_default = samples[0] is None
        is_data = not is_default and not padding.is_mask(value.name)
        if is_data and samples[0].dtype == np.float32 and self.random.random() < 0.85:
            for source in self._sources():
                if self._connect(source, value.name, samples):
                    return
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if self.is_static and dim.dim_param:
                dim.dim_value = samples[0].shape[axis]
            elif dim.dim_param == "M":
                dim.dim_param = f"{value.name}_length"
        self.model.graph.input.append(value)
        for feed, sample in zip(self.feeds, samples, strict=True):
            if sample is not None:
                feed[value.name] = sample
        if is_data and self.random.random() < 0.15:
            self.results[value.name] = samples

    def _sources(self) -> list[str]:
        """Of moderate size, and in a random order."""
        names = [
            name
            for name, samples in self.results.items()
            if all(x.dtype == np.float32 and x.size and 0.1 < np.abs(x).max() < 30 for x in samples)
        ]
        return self.random.sample(names, min(len(names), 2))

    def _connect(self, source: str, name: str, wanted: Samples) -> bool:
        pairs = [(a.shape, b.shape) for a, b in zip(self.results[source], wanted, strict=True)]
        (have, want), graph = pairs[0], self.model.graph
        if all(a == b for a, b in pairs):
            graph.node.append(helper.make_node("Identity", [source], [name], name="link"))
        elif have and want and all(a[:-1] == b[:-1] for a, b in pairs) and _last_is_fixed(pairs):
            weight = self.numbers.normal(0, have[-1] ** -0.5, (have[-1], want[-1]))
            self._link("MatMul", source, weight.astype(np.float32), name)
        elif want and all(b[1:] == want[1:] and np.prod(a) == np.prod(b) > 0 for a, b in pairs):
            self._link("Reshape", source, np.array([-1, *want[1:]]), name)
        else:
            return False
        kept = [value for value in graph.output if value.name != source]
        if self.random.random() < 0.8:
            graph.ClearField("output")
            graph.output.extend(kept)
        return True

    def _link(self, op_type: str, source: str, operand: NDArray[Any], name: str) -> None:
        graph = self.model.graph
        graph.initializer.append(numpy_helper.from_array(operand, f"{name}_link"))
        graph.node.append(helper.make_node(op_type, [source, f"{name}_link"], [name]))

    def _append(self, part: onnx.ModelProto) -> None:
        graph = self.model.graph
        links = [node for node in graph.node if node.name == "link"]
        rename(part.graph, {node.output[0]: node.input[0] for node in links})
        for node in links:
            graph.node.remove(node)
        graph.node.extend(part.graph.node)
        graph.initializer.extend(part.graph.initializer)
        graph.output.extend(part.graph.output)
        if not self.model.functions:
            self.model.functions.extend(part.functions)
        domains = {each.domain for each in self.model.opset_import}
        needed = {node.domain for node in part.graph.node} - domains
        self.model.opset_import.extend(helper.make_opsetid(each, 1) for each in sorted(needed))


def _last_is_fixed(pairs: list[tuple[tuple[int, ...], tuple[int, ...]]]) -> bool:
    return len({(have[-1], want[-1]) for have, want in pairs}) == 1
