"""The channels-last operators of diffusion models."""

from collections.abc import Callable

import numpy as np

from tests.support.expansion.base import Expansion


def _group_norm(e: Expansion) -> None:
    """No pass writes it, but insert_transpose needs one in the model. float32 only."""
    x, gamma, beta = e.inputs(3)
    e.require(e.attributes.get("channels_last", 1) == 1, "channels must be last")
    groups = e.attributes["groups"]
    image = e.op("Transpose", x, perm=[0, 3, 1, 2])
    unit = e.op(
        "InstanceNormalization",
        e.op("Reshape", image, e.constant([0, groups, -1])),
        e.constant(np.ones(groups), np.float32),
        e.constant(np.zeros(groups), np.float32),
        epsilon=e.attributes.get("epsilon", 1e-5),
    )
    unit = e.op("Transpose", e.op("Reshape", unit, e.op("Shape", image)), perm=[0, 2, 3, 1])
    y = e.op("Add", e.op("Mul", unit, gamma), beta)
    if e.attributes["activation"]:
        e.op("Mul", y, e.op("Sigmoid", y))


EXPANSIONS: dict[str, Callable[[Expansion], None]] = {"GroupNorm": _group_norm}
