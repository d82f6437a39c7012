"""Which elements of the outputs lie at padded positions, for `padding_unread` and for drift.

An axis of an output holds tokens if it is as long as a mask, give or take the cache, in every usual
set. A pooled output has no such axis, and so is compared whole.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx

from onnxfuse.worker.kept import Kept
from onnxfuse.worker.roles import Input, Role
from onnxfuse.worker.trial import Array, Trial


@dataclass(frozen=True)
class TokenAxis:
    axis: int
    mask: Input
    cache: Input | None
    pasts: int  # Where it starts in the mask, in lengths of the cache: 1 for the new tokens.

    def start(self, trial: Trial) -> int:
        if self.cache is None:
            return 0
        return self.pasts * int(trial.feed[self.cache.name].shape[self.cache.cache_axis])

    def fits(self, trial: Trial, shape: tuple[int, ...]) -> bool:
        mask = trial.feed[self.mask.name]
        return len(shape) > self.axis and bool(
            mask.shape == (shape[0], self.start(trial) + shape[self.axis])
        )

    def padded(self, trial: Trial, shape: tuple[int, ...]) -> Array | None:
        """In an unusual set the mask may have one row for all, or more columns than are used."""
        padded = ~self.mask.real_tokens(trial.feed[self.mask.name])
        start = self.start(trial)
        if len(shape) <= self.axis or len(padded) not in (1, shape[0]):
            return None
        padded = np.pad(padded, [(0, 0), (max(-start, 0), 0)])
        padded = padded[:, max(start, 0) :][:, : shape[self.axis]]
        if padded.shape[1] not in (1, shape[self.axis]):
            return None
        others = [axis for axis in range(1, len(shape)) if axis != self.axis]
        return np.broadcast_to(np.expand_dims(padded, others), shape)


Padded = dict[str, dict[str, Array]]  # By the names of a set and an output.


def padded_positions(
    trials: list[Trial], inputs: list[Input], outputs: list[onnx.ValueInfoProto], kept: Kept
) -> Padded:
    marks: Padded = {trial.name: {} for trial in trials}
    usual = [trial for trial in trials if not trial.is_edge]
    for output in outputs:
        name = output.name
        if not usual or any(name not in trial.shapes for trial in trials):
            continue
        for found in _candidates(output, inputs, usual[0]):
            if all(found.fits(trial, trial.shapes[name]) for trial in usual):
                _mark(marks, trials, name, found, kept)
                break
    return marks


def _mark(marks: Padded, trials: list[Trial], name: str, found: TokenAxis, kept: Kept) -> None:
    for trial in trials:
        if (padded := found.padded(trial, trial.shapes[name])) is not None:
            marks[trial.name] |= kept.view({name: padded})


def _candidates(
    output: onnx.ValueInfoProto, inputs: list[Input], trial: Trial
) -> Iterator[TokenAxis]:
    """The likeliest first, since two axes may happen to be equal where sets have one length."""
    fed = [value for value in inputs if isinstance(trial.feed.get(value.name), np.ndarray)]
    masks = [v for v in fed if v.role == Role.MASK and trial.feed[v.name].ndim == 2]
    cache = next((value for value in fed if value.role == Role.CACHE), None)
    rank = len(trial.shapes[output.name])
    widths = {i for i, dim in enumerate(output.type.tensor_type.shape.dim) if dim.dim_value}
    for axis in sorted(range(1, rank), key=lambda axis: axis != rank - 2):
        for mask in masks:
            if axis not in widths or (mask.dims and isinstance(mask.dims[1], int)):
                yield from (TokenAxis(axis, mask, cache, pasts) for pasts in (1, 0, -1))
