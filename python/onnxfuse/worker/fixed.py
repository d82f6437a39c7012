"""The option `shapes`: the original gets only inputs of the sizes that results are made for."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.roles import Dim, Input
from onnxfuse.worker.trial import Feed


def with_fixed_sizes(inputs: list[Input], shapes: list[str]) -> list[Input]:
    """A size that is given for an input also fixes the like-named axes of the others."""
    by_name = {value.name: value for value in inputs}
    symbols = {dim for value in inputs for dim in value.dims or [] if isinstance(dim, str)}
    named: dict[Dim, set[int]] = defaultdict(set)
    whole: dict[str, list[Dim]] = {}
    for item in shapes:
        name, _, text = item.rpartition("=")
        sizes = [int(size) for size in text.split("x")]
        if name in symbols and len(sizes) == 1:
            named[name].add(sizes[0])
        elif name in by_name and _fits(by_name[name].dims, sizes):
            whole[name] = [*sizes]
            for dim, size in zip(by_name[name].dims or [], sizes, strict=False):
                named[dim].add(size)
        else:
            raise UnverifiableError(f"The original has no input or dim that {item} fits.")

    def fixed(dim: Dim) -> Dim:
        return min(named[dim]) if dim != "" and len(named[dim]) == 1 else dim

    return [
        replace(v, dims=whole.get(v.name, v.dims and [fixed(dim) for dim in v.dims]))
        for v in inputs
    ]


def broken_size(feed: Feed, inputs: list[Input]) -> str | None:
    for value in inputs:
        array = feed.get(value.name)
        if isinstance(array, np.ndarray) and not _fits(value.dims, list(array.shape)):
            return f"Input {value.name} has shape {list(array.shape)}, which shapes rules out."
    return None


def _fits(dims: list[Dim] | None, sizes: list[int]) -> bool:
    return dims is None or (
        len(dims) == len(sizes)
        and all(isinstance(dim, str) or dim == size for dim, size in zip(dims, sizes, strict=True))
    )
