"""What a model makes of its tokens: heads from [batch, tokens, width] to [batch, width]."""

from collections.abc import Sequence

import numpy as np

from tests.attention.design import LOWEST
from tests.attention.sketch import Sketch

POOLING = ("mean", "mean_by_matmul", "max_by_where", "max_by_term", "max_by_assignment")
FIXED_PLACE = ("first", "first_by_slice", "last", "last_by_slice")
COMPUTED_PLACE = ("end_by_flat_gather", "end_by_gather_nd", "end_by_gather_elements", "last_real")
SELECTING = FIXED_PLACE + COMPUTED_PLACE
# Each of these reads padded tokens.
NEAR_MISSES = (
    "unmasked_mean",
    "unmasked_max",
    "mean_of_padding",
    "mean_by_reversed_mask",
    "mean_by_other_mask",
    "mean_by_leaky_mask",
    "max_by_mild_term",
    "max_of_padding",
    "max_by_assigning_to_real",
)
CLASSES = 5


class Heads:
    """Each name above is a method. `mask` has a column for each token of `states`."""

    def __init__(self, s: Sketch, states: str, width: int, ids: str, mask: str) -> None:
        self.s, self.states, self.width, self.ids, self.mask = s, states, width, ids, mask

    def write(self, names: Sequence[str]) -> None:
        """One output for each head, as `head.NAME`. A selected token is classified."""
        for name in names:
            y = getattr(self, name)()
            self.s.named_output(f"head.{name}", self.classified(y) if name in SELECTING else y, 2)

    def classified(self, token: str) -> str:
        s = self.s
        pooled = s.op("Tanh", s.op("MatMul", token, s.noise(self.width, self.width)))
        return s.op("Gemm", pooled, s.noise(CLASSES, self.width), s.noise(CLASSES), transB=1)

    def over_tokens(self, op_type: str, x: str) -> str:
        if self.s.opset < (13 if op_type == "ReduceSum" else 18):
            return self.s.op(op_type, x, axes=[1], keepdims=0)
        return self.s.op(op_type, x, self.s.ints([1]), keepdims=0)

    def weights(self) -> str:
        return self.s.cast(self.s.unsqueeze(self.mask, -1), self.s.real)

    def padding(self) -> str:
        return self.s.op("Sub", self.s.like(self.states, 1), self.weights())

    def weighted_mean(self, weights: str) -> str:
        s = self.s
        total = self.over_tokens("ReduceSum", s.combine("Mul", self.states, weights))
        count = s.cast(self.over_tokens("ReduceSum", weights), np.float32)
        least = s.constant(max(1e-9, float(np.finfo(s.real).tiny)))
        return s.op("Div", total, s.cast(s.op("Clip", count, least), s.real))

    def mean(self) -> str:
        """As sentence-transformers has it: the mask is expanded to the states, and then cast."""
        s = self.s
        shape = s.op("Shape", self.states, dtype=np.int64)
        return self.weighted_mean(s.cast(s.op("Expand", s.unsqueeze(self.mask, -1), shape), s.real))

    def mean_by_matmul(self) -> str:
        s = self.s
        row = s.cast(s.unsqueeze(self.mask, 1), s.real)
        total = s.with_axes("Squeeze", s.op("MatMul", row, self.states), [1])
        count = self.over_tokens("ReduceSum", self.weights())
        return s.op("Div", total, s.op("Add", count, s.like(count, 1e-3)))

    def max_where(self, kept: str) -> str:
        fill = self.s.like(self.states, max(-1e9, float(np.finfo(self.s.real).min)))
        kept = self.s.cast(kept, np.bool_)
        if self.s.any_of(True, False):
            return self.over_tokens("ReduceMax", self.s.where(kept, self.states, fill))
        dropped = self.s.test("Not", kept)
        return self.over_tokens("ReduceMax", self.s.where(dropped, fill, self.states))

    def max_by_where(self) -> str:
        return self.max_where(self.s.unsqueeze(self.mask, -1))

    def max_by_term(self, fill: float = LOWEST) -> str:
        s = self.s
        fill = max(fill, float(np.finfo(s.real).min))
        term = s.op("Mul", self.padding(), s.like(self.states, fill))
        return self.over_tokens("ReduceMax", s.combine("Add", self.states, term))

    def max_after_assigning(self, value: int) -> str:
        """`states[mask == value] = -1e9`, with the mask expanded: a scatter to listed places."""
        s = self.s
        mask = s.op("Expand", self.weights(), s.op("Shape", self.states, dtype=np.int64))
        chosen = s.test("Equal", s.cast(mask, np.float32), s.constant(value))
        places = s.transpose(s.op("NonZero", chosen, dtype=np.int64), 1, 0)
        fill = s.like(self.states, max(-1e9, float(np.finfo(s.real).min)))
        fills = s.op("Expand", fill, s.dim(places, 0))
        return self.over_tokens("ReduceMax", s.op("ScatterND", self.states, places, fills))

    def max_by_assignment(self) -> str:
        return self.max_after_assigning(0)

    def first(self) -> str:
        return self.s.op("Gather", self.states, self.s.ints(0), axis=1)

    def last(self) -> str:
        return self.s.op("Gather", self.states, self.s.ints(-1), axis=1)

    def first_by_slice(self) -> str:
        return self.s.with_axes("Squeeze", self.s.slice(self.states, 1, 0, 1), [1])

    def last_by_slice(self) -> str:
        return self.s.with_axes("Squeeze", self.s.slice(self.states, 1, -1, 2**63 - 1), [1])

    def end(self) -> str:
        """Where the highest id is, which is how CLIP finds the end of its text."""
        ids = self.s.cast(self.ids, np.int32)
        return self.s.op("ArgMax", ids, axis=-1, keepdims=0, dtype=np.int64)

    def sequences(self) -> str:
        return self.s.range(0, self.s.dim(self.states, 0))

    def end_by_flat_gather(self) -> str:
        """`states[arange(batch), end]` from the TorchScript exporter."""
        s, width = self.s, self.s.dim(self.states, 2)
        places = s.op("Add", self.end(), s.op("Mul", self.sequences(), s.dim(self.states, 1)))
        rows = s.op("Gather", s.op("Flatten", self.states, axis=2), places, axis=0)
        return s.reshape(s.reshape(rows, -1, width), s.op("Shape", places), width)

    def at(self, places: str) -> str:
        s = self.s
        pairs = [s.unsqueeze(each, -1) for each in (self.sequences(), places)]
        return s.op("GatherND", self.states, s.op("Concat", *pairs, axis=-1))

    def end_by_gather_nd(self) -> str:
        """The same from the torch.export one."""
        return self.at(self.end())

    def end_by_gather_elements(self) -> str:
        """`torch.gather`, with the place repeated along the width."""
        s = self.s
        shape = s.vector(s.dim(self.states, 0), 1, s.dim(self.states, 2))
        places = s.op("Expand", s.unsqueeze(self.end(), 1, 2), shape)
        return s.with_axes("Squeeze", s.op("GatherElements", self.states, places, axis=1), [1])

    def last_real(self) -> str:
        """It is real only under right padding, and is at -1 in a sequence of padding."""
        count = self.over_tokens("ReduceSum", self.s.cast(self.mask, np.int64))
        return self.at(self.s.op("Sub", count, self.s.ints(1)))

    def unmasked_mean(self) -> str:
        return self.over_tokens("ReduceMean", self.states)

    def unmasked_max(self) -> str:
        return self.over_tokens("ReduceMax", self.states)

    def mean_of_padding(self) -> str:
        return self.weighted_mean(self.padding())

    def mean_by_reversed_mask(self) -> str:
        return self.weighted_mean(self.s.slice(self.weights(), 1, -1, -(2**62), -1))

    def mean_by_other_mask(self) -> str:
        s = self.s
        other = s.test("Greater", self.ids, s.ints(9))
        return self.weighted_mean(s.cast(s.unsqueeze(other, -1), s.real))

    def mean_by_leaky_mask(self) -> str:
        return self.weighted_mean(self.s.op("Add", self.weights(), self.s.like(self.states, 0.25)))

    def max_by_mild_term(self) -> str:
        return self.max_by_term(-0.5)

    def max_of_padding(self) -> str:
        return self.max_where(self.padding())

    def max_by_assigning_to_real(self) -> str:
        return self.max_after_assigning(1)
