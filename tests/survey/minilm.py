"""Adds MiniLM as published and in other precisions: `python -m tests.survey.minilm FOLDER`."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download, list_repo_files
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.onnx_model import OnnxModel

from .feeds import CASES, Feed, mask
from .folder import Folder

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# The ids below these are special or unused.
WORDS = (2000, 30000)


def sentences() -> list[Feed]:
    random = np.random.default_rng(0)
    return [
        {
            "input_ids": random.integers(*WORDS, (case.batch, case.length)),
            "attention_mask": mask(case, case.length),
            "token_type_ids": random.integers(0, 2, (case.batch, case.length)),
        }
        for case in CASES
    ]


class Calibration:
    """Hands the quantizer one feed at a time."""

    def __init__(self) -> None:
        self._feeds = iter(sentences())

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def original() -> onnx.ModelProto:
    return onnx.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))


def write_published(name: str, path: Path) -> None:
    shutil.copyfile(hf_hub_download(REPOSITORY, name), path)


def write_qdq(path: Path) -> None:
    """Quantizes the MatMuls with a weight, which leaves the two of attention in float."""
    model = original()
    weights = {tensor.name for tensor in model.graph.initializer}
    products = [node for node in model.graph.node if node.op_type == "MatMul"]
    quantization.quantize_static(
        model,
        path,
        Calibration(),
        quant_format=quantization.QuantFormat.QDQ,
        op_types_to_quantize=["MatMul"],
        nodes_to_quantize=[node.name for node in products if node.input[1] in weights],
    )


def write_float16(path: Path) -> None:
    model = OnnxModel(original())
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(str(path))


def write_four_bits(path: Path) -> None:
    quantizer = MatMulNBitsQuantizer(original(), block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def main() -> None:
    folder = Folder(Path(sys.argv[1]))
    writers: dict[str, Callable[[Path], None]] = {
        f"published-{Path(name).stem}": partial(write_published, name)
        for name in list_repo_files(REPOSITORY)
        if name.endswith(".onnx")
    }
    writers |= {"ort-qdq": write_qdq, "ort-fp16": write_float16, "ort-q4": write_four_bits}
    for variant, write in writers.items():
        if folder.lacks(file := f"minilm.{variant}.onnx"):
            folder.add(file, write, sentences(), padding_is_free=False)


if __name__ == "__main__":
    main()
