"""Exports transformers made of Keras layers: `python -m tests.survey.keras_blocks FOLDER`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
import tf_keras

from .catalogue import HEAD_SIZE, HEADS, KERAS_BLOCKS, LAYERS, VOCABULARY, WIDTH, Block
from .feeds import block_feeds, block_inputs
from .folder import Folder
from .weights import drawn


def add_layer(library: Any, block: Block, x: Any, mask: Any) -> Any:
    """Keras 2 spells a norm in one way with its default epsilon, in another with a small one."""
    layers = library.layers
    attention = layers.MultiHeadAttention(HEADS, HEAD_SIZE)
    attended = attention(x, x, attention_mask=mask, use_causal_mask=block.is_causal)
    x = layers.LayerNormalization()(layers.Add()([x, attended]))

    def gelu(value: Any) -> Any:
        return library.activations.gelu(value, approximate=block.gelu == "tanh")

    fed = layers.Dense(WIDTH)(layers.Dense(64, activation=gelu)(x))
    return layers.LayerNormalization(epsilon=1e-6)(layers.Add()([x, fed]))


def build(library: Any, block: Block) -> Any:
    inputs = [library.Input((None,), dtype="int32", name=name) for name in block_inputs(block)]
    x = library.layers.Embedding(VOCABULARY, WIDTH, mask_zero=block.mask == "implicit")(inputs[0])
    mask = inputs[1][:, None, :] if block.mask == "padding" else None
    for _ in range(LAYERS):
        x = add_layer(library, block, x, mask)
    model = library.Model(inputs, x)
    random = np.random.default_rng(0)
    for weight in model.weights:
        weight.assign(drawn(random, weight.name, weight.shape))
    return model


def through_tf2onnx(library: Any, opset: int, block: Block, path: Path) -> None:
    model = build(library, block)
    inputs = [tf.TensorSpec([None, None], tf.int32, name) for name in block_inputs(block)]
    function = tf.function(lambda *tensors: {"output": model(list(tensors))}, inputs)
    tf2onnx.convert.from_function(function, inputs, opset=opset, output_path=str(path))


def through_export(block: Block, path: Path) -> None:
    model = build(keras, block)
    example = block_feeds(block)[0]
    model([example[name] for name in block_inputs(block)])  # Keras exports only what has run.
    model.export(str(path), format="onnx", verbose=False)


# Keras' own export takes the default opset of tf2onnx, 15. The newest that tf2onnx writes is 18.
WRITERS: dict[str, Callable[[Block, Path], None]] = {
    "keras2-tf2onnx-15": partial(through_tf2onnx, tf_keras, 15),
    "keras3-export-15": through_export,
    "keras3-tf2onnx-18": partial(through_tf2onnx, keras, 18),
}


def main() -> None:
    folder = Folder(Path(sys.argv[1]))
    for block in KERAS_BLOCKS:
        for variant, write in WRITERS.items():
            file = f"{block.name}.{variant}.onnx"
            if folder.lacks(file):
                folder.add(file, partial(write, block), block_feeds(block), block.padding_is_free)


if __name__ == "__main__":
    main()
