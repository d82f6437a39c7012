"""Which rows of a value are real tokens, by the masks among the inputs."""

import numpy as np

from onnxfuse.worker.masks import visible_keys
from onnxfuse.worker.roles import Input, Role
from onnxfuse.worker.trial import Array, Feed


class Tokens:
    """Sizes tell how a value holds its tokens. If they leave a choice, a row must be real in each
    reading, since to lose a real token does less harm than to count padding.
    """

    def __init__(self, feed: Feed, inputs: list[Input]) -> None:
        pasts = {0} | {
            feed[value.name].shape[value.cache_axis]
            for value in inputs
            if value.role == Role.CACHE and not value.is_sequence
        }
        spans = (mask[:, past:] for mask in visible_keys(feed, inputs) for past in sorted(pasts))
        self._masks = [mask for mask in spans if not mask.all()]

    def real(self, value: Array, leading: int | None) -> Array:
        """`leading` is the first size that a value of rank 2 had before it was flattened."""
        readings = [each for mask in self._masks for each in _readings(mask, value, leading)]
        return value[np.logical_and.reduce(readings)] if readings else value


def _readings(mask: Array, value: Array, leading: int | None) -> list[Array]:
    orders = [mask, mask.T]
    if value.ndim == 3:
        return [order for order in orders if order.shape == value.shape[:2]]
    if value.ndim == 2 and len(value) == mask.size:
        likely = [order for order in orders if len(order) == leading]
        return [order.reshape(-1) for order in likely or orders]
    return []
