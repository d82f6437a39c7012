"""Runs one of ONNX Runtime's quantizers: load, quantize, save.

Each is imported inside its function, so that none is charged for the imports of another.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .corpus import read_samples
from .models import Model


@dataclass(frozen=True)
class Files:
    """What a quantizer reads and writes."""

    model: Path
    samples: Path
    output: Path


@contextmanager
def preprocessed(files: Files, **options: Any) -> Iterator[Path]:
    """Yields the model after the step that the runtime's manual recommends before quantizing."""
    from onnxruntime.quantization import quant_pre_process

    with tempfile.TemporaryDirectory(dir=files.output.parent) as folder:
        path = Path(folder) / "model.onnx"
        quant_pre_process(files.model, path, **options)
        yield path


def dynamic(files: Files) -> None:
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(files.model, files.output)


def dynamic_careful(files: Files) -> None:
    from onnxruntime.quantization import quantize_dynamic

    # The symbolic shape inference gives up on a decoder with a cache.
    with preprocessed(files, skip_symbolic_shape=True) as path:
        quantize_dynamic(path, files.output, per_channel=True, reduce_range=True)


def blocks(files: Files, **options: Any) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(str(files.model), **options)
    quantizer.process()
    quantizer.model.save_model_to_file(str(files.output))


def blocks_careful(files: Files) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import KQuantWeightOnlyQuantConfig

    blocks(files, block_size=32, accuracy_level=4, algo_config=KQuantWeightOnlyQuantConfig())


class Reader:
    """Hands out the samples as quantize_static asks for them."""

    def __init__(self, path: Path) -> None:
        self.get_next = partial(next, iter(read_samples(path)), None)


def static(files: Files, **options: Any) -> None:
    from onnxruntime.quantization import quantize_static

    with preprocessed(files) as path:
        quantize_static(path, files.output, Reader(files.samples), **options)


def static_careful(files: Files) -> None:
    from onnxruntime.quantization import QuantType

    static(files, per_channel=True, reduce_range=True, activation_type=QuantType.QUInt8)


def static_unsigned(files: Files) -> None:
    """Unsigned weights keep all 8 bits without saturating, but get a slower kernel on x86."""
    from onnxruntime.quantization import QuantType

    static(files, per_channel=True, activation_type=QuantType.QUInt8, weight_type=QuantType.QUInt8)


QUANTIZERS: dict[str, Callable[[Files], None]] = {
    "quantize_dynamic": dynamic,
    "quantize_dynamic-careful": dynamic_careful,
    "MatMulNBitsQuantizer": blocks,
    "MatMulNBitsQuantizer-careful": blocks_careful,
    "quantize_static": static,
    "quantize_static-careful": static_careful,
    "quantize_static-unsigned": static_unsigned,
}


def command(name: str, model: Model, samples: Path, output: Path) -> list[str | Path]:
    """Returns the command that runs a quantizer in a process of its own."""
    return [sys.executable, "-m", __name__, name, model.path, samples, output]


if __name__ == "__main__":
    QUANTIZERS[sys.argv[1]](Files(*map(Path, sys.argv[2:])))
