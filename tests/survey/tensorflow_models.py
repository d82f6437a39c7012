"""Exports transformers' TensorFlow classes: `python -m tests.survey.tensorflow_models FOLDER`."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tf2onnx
import transformers

from .catalogue import TENSORFLOW, Architecture
from .feeds import Feed, feeds_for
from .folder import Folder
from .weights import drawn

OPSET = 15  # The default of tf2onnx.


def in_int32(feed: Feed) -> Feed:
    return {
        name: array.astype(np.int32) if array.dtype == np.int64 else array
        for name, array in feed.items()
    }


def signature(example: Feed) -> list[Any]:
    return [
        tf.TensorSpec(
            [None, *array.shape[1:]] if name == "pixel_values" else [None, None], array.dtype, name
        )
        for name, array in example.items()
    ]


def write(architecture: Architecture, example: Feed, path: Path) -> None:
    config = transformers.AutoConfig.for_model(architecture.model_type, **architecture.settings)
    model = transformers.TFAutoModel.from_config(config)
    model.build_in_name_scope()
    random = np.random.default_rng(0)
    for weight in model.weights:
        weight.assign(drawn(random, weight.name, weight.shape))

    def forward(*tensors: Any) -> dict[str, Any]:
        return {"output": model(**dict(zip(example, tensors, strict=True)))[0]}

    inputs = signature(example)
    function = tf.function(forward, input_signature=inputs)
    tf2onnx.convert.from_function(function, inputs, opset=OPSET, output_path=str(path))


def main() -> None:
    folder = Folder(Path(sys.argv[1]))
    for name, architecture in TENSORFLOW.items():
        file = f"{name}.tf2onnx-{OPSET}.onnx"
        if folder.lacks(file):
            feeds = [in_int32(feed) for feed in feeds_for(architecture)]
            writer = partial(write, architecture, feeds[0])
            folder.add(file, writer, feeds, architecture.padding_is_free)


if __name__ == "__main__":
    main()
