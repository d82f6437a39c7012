"""Exports transformers made of Flax layers: `python -m tests.survey.flax_blocks FOLDER`."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from flax import nnx
from jax2onnx import to_onnx

from .catalogue import FLAX_BLOCKS, HEADS, LAYERS, VOCABULARY, WIDTH, Block
from .feeds import block_feeds, block_inputs
from .folder import Folder
from .weights import drawn


def causal_mask(tokens: Any) -> Any:
    """jax2onnx cannot export Flax's make_causal_mask for a dynamic length."""
    positions = jnp.cumsum(jnp.ones_like(tokens), axis=1)
    return positions[:, None, :, None] >= positions[:, None, None, :]


class Layer(nnx.Module):  # type: ignore[misc]
    def __init__(self, block: Block, rngs: Any) -> None:
        self.is_approximate = block.gelu == "tanh"
        self.first_norm = nnx.LayerNorm(WIDTH, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(HEADS, WIDTH, decode=False, rngs=rngs)
        self.second_norm = nnx.RMSNorm(WIDTH, rngs=rngs)
        self.up = nnx.Linear(WIDTH, 64, rngs=rngs)
        self.down = nnx.Linear(64, WIDTH, rngs=rngs)

    def __call__(self, x: Any, mask: Any) -> Any:
        x = x + self.attention(self.first_norm(x), mask=mask)
        return x + self.down(nnx.gelu(self.up(self.second_norm(x)), self.is_approximate))


class Transformer(nnx.Module):  # type: ignore[misc]
    def __init__(self, block: Block, rngs: Any) -> None:
        self.is_causal = block.is_causal
        self.embedding = nnx.Embed(VOCABULARY, WIDTH, rngs=rngs)
        self.layers = nnx.List(Layer(block, rngs) for _ in range(LAYERS))

    def __call__(self, tokens: Any, padding: Any = None) -> Any:
        mask = nnx.combine_masks(
            None if padding is None else padding[:, None, None, :] > 0,
            causal_mask(tokens) if self.is_causal else None,
        )
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x, mask)
        return x


def write(block: Block, path: Path) -> None:
    model = Transformer(block, nnx.Rngs(0))
    random = np.random.default_rng(0)
    for place, weight in nnx.to_flat_state(nnx.state(model, nnx.Param)):
        weight[...] = drawn(random, str(place[-1]), weight.shape)
    names = block_inputs(block)
    inputs = [jax.ShapeDtypeStruct(("batch", "sequence"), np.int32) for _ in names]
    onnx.save(to_onnx(model, inputs, input_names=names, output_names=["output"]), path)


def main() -> None:
    folder = Folder(Path(sys.argv[1]))
    for block in FLAX_BLOCKS:
        file = f"{block.name}.flax-jax2onnx.onnx"
        if folder.lacks(file):
            folder.add(file, partial(write, block), block_feeds(block), block.padding_is_free)


if __name__ == "__main__":
    main()
