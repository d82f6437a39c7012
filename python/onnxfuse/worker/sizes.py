"""Give every dynamic dim a size, so that the inputs of one set fit each other."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from onnxfuse.worker.flow import Flow
from onnxfuse.worker.roles import Dim, Input, Role, dims_fixed_by_weights

Shape = tuple[int, ...]
Shapes = dict[str, Shape]

MAX_IMAGE_SIDE = 256
MAX_SIGNAL_STRIDE = 4096
USUAL_IMAGE_SIDE = 224


class Axis(NamedTuple):
    input: str
    position: int


@dataclass(frozen=True)
class Sizes:
    batch: int
    length: int  # Of the new tokens.
    past: int = 0
    other: int = 0  # Of any further sequence, such as an encoder's. 0 means as `length`.
    side: int = 0  # Of an image. 0 means a few strides.
    masks_span_cache: bool | None = None  # None means as the names of their dims suggest.

    def fallbacks(self) -> Iterator["Sizes"]:
        """These sizes, then others for a model that is stricter than it declares."""
        for batch in (self.batch, 1):
            first = replace(self, batch=batch)
            for length in (self.length, min(self.length, 4), 1):
                for spans in (None, True, False):
                    yield replace(first, length=length, masks_span_cache=spans)
            yield replace(first, other=0)
            for size in (16, 64):
                yield replace(first, length=size, other=0, side=size)
            yield replace(first, side=USUAL_IMAGE_SIDE)


class Layout:
    """Which dims are the batch, the new tokens, the cache and so on."""

    def __init__(self, inputs: list[Input], flow: Flow) -> None:
        self._inputs = inputs
        self._dims = {value.name: _named_dims(value) for value in inputs}
        self._fixed = {
            self._dims[value.name][axis]: size
            for value in inputs
            for axis, size in dims_fixed_by_weights(value, flow).items()
            if value.dims
        }
        self._pasts = [self._dims[v.name][v.cache_axis] for v in inputs if v.role == Role.CACHE]
        symbols = [dim for dims in self._dims.values() for dim in dims if isinstance(dim, str)]
        self._batches = {dim for dim in symbols if "batch" in dim.lower()} or {
            dims[0] for dims in self._dims.values() if len(dims) > 1 and isinstance(dims[0], str)
        }
        self._length = self._find_length()

    def _find_length(self) -> Dim | None:
        for role in (Role.IDS, Role.POSITIONS, Role.DATA, Role.MASK):
            for value in self._inputs:
                dims = self._dims[value.name]
                if value.role == role and len(dims) > 1:
                    free = [d for d in dims if isinstance(d, str) and d not in self._batches]
                    return free[0] if free else dims[1]
        return None

    def settle(self, sizes: Sizes) -> Sizes:
        """The sizes, corrected for those that the model fixes."""
        past = self._pasts[0] if self._pasts else 0
        settled = replace(
            sizes,
            length=self._length if isinstance(self._length, int) else sizes.length,
            past=past if isinstance(past, int) else sizes.past,
        )
        return self._within_mask(settled) if self._pasts else settled

    def _within_mask(self, sizes: Sizes) -> Sizes:
        """A mask of a fixed length has a column for the cache and for each new token."""
        masks = [self._dims[v.name][-1] for v in self._inputs if v.role == Role.MASK]
        total = masks[0] if len(masks) == 1 else None
        if not isinstance(total, int) or sizes.masks_span_cache is False:
            return sizes
        if isinstance(self._length, str) and sizes.past < total:
            return replace(sizes, length=total - sizes.past)
        if isinstance(self._pasts[0], str) and sizes.length <= total:
            return replace(sizes, past=total - sizes.length)
        return sizes

    def is_batch(self, name: str) -> bool:
        return name in self._batches

    def axes_by_name(self) -> dict[str, list[Axis]]:
        """The axes that can have any size. Batches count as one name, as they get one size."""
        axes: dict[str, list[Axis]] = {}
        for name, dims in self._dims.items():
            for position, dim in enumerate(dims):
                if isinstance(dim, str) and dim not in self._fixed:
                    shared = min(self._batches) if dim in self._batches else dim
                    axes.setdefault(shared, []).append(Axis(name, position))
        return axes

    def size_apart(self, axis: Axis, size: int) -> int:
        """Another size above 1. A shorter one fits every table of positions."""
        value = next(each for each in self._inputs if each.name == axis.input)
        if value.role == Role.IMAGE and axis.position >= 2:
            return size + min(value.stride, size)
        return size - 2 if size > 3 else 3 if size == 2 else 2

    def shapes(self, sizes: Sizes, empty: str | None = None) -> Shapes:
        """The dims named `empty` are 0."""
        if empty is not None:
            sizes = replace(
                sizes,
                batch=0 if empty in self._batches else sizes.batch,
                length=0 if empty == self._length else sizes.length,
                past=0 if empty in self._pasts else sizes.past,
                other=sizes.other or sizes.length,
            )
        known: dict[Dim | None, int] = {self._length: sizes.length}
        for value in self._inputs:
            if value.role == Role.IMAGE:
                known |= self._image_sides(value, sizes)
        known |= dict.fromkeys(self._pasts, sizes.past)
        known |= dict.fromkeys(self._batches, sizes.batch)
        known |= self._fixed.items()
        if empty is not None:
            known[empty] = 0
        shapes = {}
        for value in self._inputs:
            dims = self._dims[value.name]
            shape = [_size(dim, known, sizes.other or sizes.length) for dim in dims]
            if value.role == Role.MASK and self._spans_cache(dims[-1], sizes):
                shape[-1] = sizes.past + sizes.length
            shapes[value.name] = tuple(shape)
        return shapes

    def _image_sides(self, value: Input, sizes: Sizes) -> dict[Dim | None, int]:
        """Multiples of the total stride, so that a UNet's skip connections meet."""
        dims = self._dims[value.name]
        is_signal = len(dims) <= 3
        stride = min(value.stride, MAX_SIGNAL_STRIDE if is_signal else MAX_IMAGE_SIDE)
        steps = sizes.length + 2 if is_signal else max(8 // stride, 1) + sizes.length % 3
        spatial = dims[-1:] if is_signal else dims[2:]
        return {dim: sizes.side or stride * (steps + index) for index, dim in enumerate(spatial)}

    def _spans_cache(self, dim: Dim, sizes: Sizes) -> bool:
        if isinstance(dim, int) or not self._pasts:
            return False
        shared = any(dim in self._dims[v.name] for v in self._inputs if v.role != Role.MASK)
        if sizes.masks_span_cache is None:
            return not shared
        return sizes.masks_span_cache and (not shared or dim in (self._length, *self._pasts))


def _named_dims(value: Input) -> list[Dim]:
    """Unnamed dims on one axis are taken to be equal."""
    dims = ["", ""] if value.dims is None else value.dims
    return [
        dim if dim != "" else "batch" if axis == 0 and len(dims) > 1 else f"axis {axis}"
        for axis, dim in enumerate(dims)
    ]


def _size(dim: Dim, known: dict[Dim | None, int], other: int) -> int:
    """A dim's name may be a sum of products, as in `past + 2*length`."""
    if isinstance(dim, int):
        return dim
    if dim in known:
        return known[dim]
    terms = [[factor.strip() for factor in term.split("*")] for term in dim.split("+")]
    return sum(
        math.prod(int(f) if f.isdecimal() else known.get(f, other) for f in term) for term in terms
    )
