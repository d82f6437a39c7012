"""Make sets of inputs from a graph. The same model always gets the same sets."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.flow import Flow
from onnxfuse.worker.roles import Input, Role
from onnxfuse.worker.sizes import Layout, Shape, Shapes, Sizes
from onnxfuse.worker.trial import Array, Trial

LOW_DEVIATION = 1e-3  # A variance of 1e-6 is near a norm's usual epsilon.
MAX_ELEMENTS = 2**28
BLANK = "blank"  # As padding: the last sample has no real token, and the others no padding.

Runs = Callable[[Trial], bool]  # Runs the original on a set, and tells whether it could.


@dataclass(frozen=True)
class Plan:
    sizes: Sizes
    padding: str | None = None
    deviation: float = 1.0
    switch: bool = False
    fill: float | None = None  # Hides a key in an additive mask. None means the lowest number.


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
        self.inputs = [value for value in inputs if not value.has_default]
        self.roles = {value.role for value in self.inputs}
        self.layout = Layout(self.inputs, flow)
        self.assume = assume

    def usual_sets(self) -> Iterator[Iterator[Trial]]:
        """For each set, candidates to try until the original runs on one."""
        for seed, plan in enumerate(PLANS + (CACHE_PLANS if Role.CACHE in self.roles else [])):
            if plan.padding and Role.MASK not in self.roles:
                continue
            if plan.padding == "left" and "right_padding" in self.assume:
                continue
            yield self.candidates(plan, seed)

    def candidates(self, plan: Plan, seed: int) -> Iterator[Trial]:
        return (self.trial(fitted, shapes, seed) for fitted, shapes in self.fittings(plan))

    def fittings(self, plan: Plan) -> Iterator[tuple[Plan, Shapes]]:
        """The plan with the sizes that the model declares, then with others."""
        wanted = replace(plan.sizes, batch=1) if "batch_1" in self.assume else plan.sizes
        tried = []
        for sizes in map(self.layout.settle, wanted.fallbacks()):
            shapes = self.layout.shapes(sizes)
            if shapes in tried:
                continue
            tried.append(shapes)
            if sum(map(math.prod, shapes.values())) <= MAX_ELEMENTS:
                yield replace(plan, sizes=sizes), shapes
            elif len(tried) == 1:
                raise UnverifiableError("The model's inputs are too large to generate.")

    def trial(self, plan: Plan, shapes: Shapes, seed: int) -> Trial:
        if Role.CACHE in self.roles:
            plan = replace(plan, switch=plan.sizes.past > 0)
        random = np.random.default_rng(seed)
        feed = {}
        for value in self.inputs:
            if value.dtype is None:
                raise UnverifiableError(f"No values can be generated for input {value.name}.")
            arrays = [
                np.array(self._values(value, shapes, plan, random), value.dtype, order="C")
                for _ in range(2 if value.is_sequence else 1)
            ]
            feed[value.name] = arrays if value.is_sequence else arrays[0]
        return Trial(self._name(plan, shapes), feed)

    def _values(
        self, value: Input, shapes: Shapes, plan: Plan, random: np.random.Generator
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
        if value.role == Role.RATE:
            return random.uniform(0.8, 1.25, shape)
        floats = random.standard_normal(shape, np.float32) * plan.deviation
        if value.is_additive and plan.padding == BLANK:
            return np.where(_mask(shape, plan), floats, plan.fill or np.finfo(value.dtype).min)
        return floats

    def _positions(self, shape: Shape, shapes: Shapes, plan: Plan) -> Array:
        """Each token's count of real tokens before it."""
        if len(shape) < 2:
            return plan.sizes.past + np.arange(math.prod(shape)).reshape(shape)
        whole = (shape[-2], plan.sizes.past + shape[-1])
        is_masked = any(shapes[v.name] == whole for v in self.inputs if v.role == Role.MASK)
        real = _mask(whole, plan) if is_masked else np.ones(whole, bool)
        return np.broadcast_to(np.maximum(real.cumsum(1) - 1, 0)[:, plan.sizes.past :], shape)

    def _name(self, plan: Plan, shapes: Shapes) -> str:
        sizes = plan.sizes
        parts = []
        if self.layout.shapes(replace(sizes, batch=sizes.batch + 1)) != shapes:
            parts.append(f"batch {sizes.batch}")
        if image := next((v for v in self.inputs if v.role == Role.IMAGE), None):
            shape = shapes[image.name]
            parts.append("size " + "x".join(map(str, shape[2:] or shape[-1:])))
        elif self.layout.shapes(replace(sizes, length=sizes.length + 1)) != shapes:
            parts.append(f"length {sizes.length}")
        if Role.CACHE in self.roles:
            parts.append(f"cache of {sizes.past}" if sizes.past else "empty cache")
        if plan.padding:
            parts.append("no visible key" if plan.padding == BLANK else f"padded {plan.padding}")
        if plan.fill:
            parts.append(f"hidden by {plan.fill}")
        if Role.SWITCH in self.roles:
            parts.append("switches on" if plan.switch else "switches off")
        has_floats = any(v.dtype is not None and v.dtype.kind == "f" for v in self.inputs)
        if plan.deviation != 1 and has_floats:
            parts.append("low variance")
        return ", ".join(parts) or "declared sizes"


def first_that_runs(candidates: Iterable[Trial], runs: Runs) -> Trial:
    """If none does, the first, with the reason."""
    first = None
    for trial in candidates:
        first = first or trial
        if not trial.skipped and runs(trial):
            return trial
    assert first is not None
    return first


def _mask(shape: Shape, plan: Plan) -> Array:
    """True for real tokens. Rows differ in their padding, and the first of several has none."""
    real = np.ones(shape, bool)
    if plan.padding == BLANK:
        real[-1:] = False
        return real
    rows, columns = shape[0], shape[-1]
    for row in range(rows if plan.padding else 0):
        count = min((row if rows > 1 else 1) * max(columns // 3, 1), columns - 1)
        if plan.padding == "left":
            real[row, ..., :count] = False
        else:
            real[row, ..., columns - count :] = False
    return real
