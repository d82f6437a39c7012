"""Make sets of inputs from a graph. The same model always gets the same sets."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from flow import Flow
from roles import Input, Role
from sizes import Layout, Shape, Sizes
from trial import Array, Trial, UnverifiableError

LOW_DEVIATION = 1e-3  # A variance of 1e-6 is near a norm's usual epsilon.
MAX_ELEMENTS = 2**28


@dataclass(frozen=True)
class Plan:
    sizes: Sizes
    padding: str | None = None
    deviation: float = 1.0
    switch: bool = False


# Lengths avoid the usual head counts and each other, so that a confused axis shows.
PLANS = [
    Plan(Sizes(1, 5, other=3)),
    Plan(Sizes(3, 19, other=11), switch=True),
    Plan(Sizes(2, 7, other=9), "right"),
    Plan(Sizes(2, 7, other=9), "left", switch=True),
    Plan(Sizes(2, 6, other=5), deviation=LOW_DEVIATION),
    Plan(Sizes(1, 1, other=5)),
]
CACHE_PLANS = [
    Plan(Sizes(1, 1, past=9, other=5)),
    Plan(Sizes(2, 3, past=5, other=7)),
    Plan(Sizes(2, 3, past=5, other=7), "right"),
    Plan(Sizes(3, 1, past=10, other=7), "left"),
]


class Generator:
    def __init__(self, inputs: list[Input], flow: Flow, assume: Collection[str]) -> None:
        self._inputs = [value for value in inputs if not value.has_default]
        self._roles = {value.role for value in self._inputs}
        self._layout = Layout(self._inputs, flow)
        self._assume = assume

    def sets(self) -> Iterator[Iterator[Trial]]:
        """For each set, candidates to try until the original runs on one."""
        for seed, plan in enumerate(PLANS + (CACHE_PLANS if Role.CACHE in self._roles else [])):
            if plan.padding and Role.MASK not in self._roles:
                continue
            if plan.padding == "left" and "right_padding" in self._assume:
                continue
            if "batch_1" in self._assume:
                plan = replace(plan, sizes=replace(plan.sizes, batch=1))
            yield self._candidates(plan, seed)

    def _candidates(self, plan: Plan, seed: int) -> Iterator[Trial]:
        tried = []
        for sizes in map(self._layout.settle, plan.sizes.fallbacks()):
            shapes = self._layout.shapes(sizes)
            if shapes in tried:
                continue
            tried.append(shapes)
            if sum(map(math.prod, shapes.values())) <= MAX_ELEMENTS:
                yield self._trial(replace(plan, sizes=sizes), shapes, seed)
            elif len(tried) == 1:
                raise UnverifiableError("The model's inputs are too large to generate.")

    def _trial(self, plan: Plan, shapes: dict[str, Shape], seed: int) -> Trial:
        if Role.CACHE in self._roles:
            plan = replace(plan, switch=plan.sizes.past > 0)
        random = np.random.default_rng(seed)
        feed = {}
        for value in self._inputs:
            if value.dtype is None:
                raise UnverifiableError(f"No values can be generated for input {value.name}.")
            arrays = [
                np.array(self._values(value, shapes, plan, random), value.dtype, order="C")
                for _ in range(2 if value.is_sequence else 1)
            ]
            feed[value.name] = arrays if value.is_sequence else arrays[0]
        return Trial(self._name(plan, shapes), feed)

    def _values(
        self, value: Input, shapes: dict[str, Shape], plan: Plan, random: np.random.Generator
    ) -> Array:
        assert value.dtype is not None
        shape = shapes[value.name]
        if value.role == Role.SWITCH:
            return np.full(shape, plan.switch)
        if value.role == Role.MASK:
            return ~_mask(shape, plan) if value.marks_padding else _mask(shape, plan)
        if value.role == Role.POSITIONS:
            return np.minimum(self._positions(shape, shapes, plan), value.rows - 1)
        if value.dtype.kind == "O":
            return random.integers(0, 10, shape).astype(str)
        if value.dtype.kind in "iu":
            is_pixels = value.role == Role.IMAGE
            return random.integers(0, 128 if is_pixels else value.rows, shape)
        return random.standard_normal(shape, np.float32) * plan.deviation

    def _positions(self, shape: Shape, shapes: dict[str, Shape], plan: Plan) -> Array:
        """Each token's count of real tokens before it."""
        if len(shape) < 2:
            return plan.sizes.past + np.arange(math.prod(shape)).reshape(shape)
        whole = (shape[-2], plan.sizes.past + shape[-1])
        is_masked = any(shapes[v.name] == whole for v in self._inputs if v.role == Role.MASK)
        real = _mask(whole, plan) if is_masked else np.ones(whole, bool)
        return np.broadcast_to(np.maximum(real.cumsum(1) - 1, 0)[:, plan.sizes.past :], shape)

    def _name(self, plan: Plan, shapes: dict[str, Shape]) -> str:
        sizes = plan.sizes
        parts = []
        if self._layout.shapes(replace(sizes, batch=sizes.batch + 1)) != shapes:
            parts.append(f"batch {sizes.batch}")
        if image := next((v for v in self._inputs if v.role == Role.IMAGE), None):
            shape = shapes[image.name]
            parts.append("size " + "x".join(map(str, shape[2:] or shape[-1:])))
        elif self._layout.shapes(replace(sizes, length=sizes.length + 1)) != shapes:
            parts.append(f"length {sizes.length}")
        if Role.CACHE in self._roles:
            parts.append(f"cache of {sizes.past}" if sizes.past else "empty cache")
        if plan.padding:
            parts.append(f"padded {plan.padding}")
        if Role.SWITCH in self._roles:
            parts.append("switches on" if plan.switch else "switches off")
        has_floats = any(v.dtype is not None and v.dtype.kind == "f" for v in self._inputs)
        if plan.deviation != 1 and has_floats:
            parts.append("low variance")
        return ", ".join(parts) or "declared sizes"


def _mask(shape: Shape, plan: Plan) -> Array:
    """True for real tokens. Rows differ in their padding, and the first of several has none."""
    real = np.ones(shape, bool)
    rows, columns = shape[0], shape[-1]
    for row in range(rows if plan.padding else 0):
        count = min((row if rows > 1 else 1) * max(columns // 3, 1), columns - 1)
        if plan.padding == "left":
            real[row, ..., :count] = False
        else:
            real[row, ..., columns - count :] = False
    return real
