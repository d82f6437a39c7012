"""Random weights for the frameworks that take them as arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .catalogue import WIDTH
from .feeds import noise

GAINS = ("gamma", "scale", "weight")


def drawn(random: np.random.Generator, name: str, shape: Sequence[int]) -> NDArray[np.float32]:
    """The stock ones would hide faults: biases are 0, gains are 1 and attention is near uniform."""
    values = noise(random, *shape)
    if len(shape) == 1 and any(word in name for word in GAINS):
        return (1 + values / 10).astype(np.float32)
    return values * np.float32(1.2 * WIDTH**-0.5)
