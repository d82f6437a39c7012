"""How far the original itself drifts when its generated floats are rounded as a quantizer would.

Random floats are not what a trained model expects. A decoder that gets them for its encoder's
states attends so sharply that any rounding changes its outputs by half.
"""

import numpy as np

from onnxfuse.worker.drift import Drift
from onnxfuse.worker.gauge import tensor_pairs
from onnxfuse.worker.pair import Pair
from onnxfuse.worker.roles import Role
from onnxfuse.worker.trial import Feed, Mode, Trial


def own_drift(pair: Pair, trials: list[Trial], size: float) -> dict[str, float]:
    """By output, when each float moves by about `size` of itself. Empty if there are none."""
    original, drift = pair.original, Drift()
    names = [
        value.name
        for value in original.inputs
        if value.role in (Role.DATA, Role.IMAGE)
        if value.dtype is not None and value.dtype.kind == "f"
        if not (value.is_sequence or value.has_default or value.is_additive)
    ]
    if original.setup.inputs or not names:
        return {}
    runner = pair.original_again()
    for trial in trials:
        moved = runner.run(trial.feed | _disturbed(trial.feed, names, size))
        for name, expected in trial.runs[Mode.PLAIN].expected.items():
            for one, other in tensor_pairs(expected, moved[name]):
                if one.dtype.kind == "f":
                    drift.add(name, one, other, original.padded[trial.name].get(name))
    return {name: sums.relative for name, sums in drift.outputs.items()}


def _disturbed(feed: Feed, names: list[str], size: float) -> Feed:
    random = np.random.default_rng(0)
    return {
        name: np.asarray(feed[name] * random.normal(1, size, feed[name].shape), feed[name].dtype)
        for name in names
    }
