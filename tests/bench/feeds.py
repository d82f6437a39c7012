"""Makes inputs for an exported model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import text
from .models import Model

Array = NDArray[Any]


@dataclass(frozen=True)
class Batch:
    """The sizes of one inference. With padding, row n has 2n tokens fewer than row 0."""

    name: str
    rows: int
    sequence: int
    past: int = 0
    padding: Literal["left", "right"] | None = None
    is_text: bool = False  # Each row is a real sentence, and the longest decides the length.

    def mask(self) -> Array:
        """Returns the attention mask, over the past and the new tokens."""
        total = self.past + self.sequence
        lengths = total - (2 if self.padding else 0) * np.arange(self.rows)
        mask = (np.arange(total) < lengths[:, None]).astype(np.int64)
        return mask[:, ::-1].copy() if self.padding == "left" else mask


def token_feed(inputs: Sequence[Any], ids: Array, mask: Array) -> dict[str, Array]:
    known = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    return {i.name: known[i.name] for i in inputs}


def make_feed(inputs: Sequence[Any], batch: Batch, model: Model) -> dict[str, Array]:
    """Returns a seeded value for each of a session's inputs."""
    if batch.is_text:
        return token_feed(
            inputs, *text.encode(model.tokenizer, text.draw(text.prose(), batch.rows))
        )
    random = np.random.default_rng(0)
    mask = batch.mask()
    tokens = (batch.rows, batch.sequence)
    known = {
        "input_ids": random.integers(max(model.vocabulary, 1), size=tokens),
        "attention_mask": mask,
        "token_type_ids": random.integers(2, size=tokens),
        "position_ids": np.maximum(mask.cumsum(axis=1) - 1, 0)[:, batch.past :],
    }
    sizes = {"batch": batch.rows, "past": batch.past}

    def noise(shape: Sequence[Any]) -> Array:
        return random.standard_normal([sizes.get(dim, dim) for dim in shape], dtype=np.float32)

    return {i.name: known[i.name] if i.name in known else noise(i.shape) for i in inputs}
