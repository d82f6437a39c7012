"""Runs one of the other optimizers with its defaults: load, optimize, save.

Each is imported inside its function, so that none is charged for the imports of another.
"""

import sys
from pathlib import Path

import onnx

from .models import Model, read_model

# ONNX Runtime's optimizer returns a model untouched if it does not know its type. These are the
# types that its own conversion scripts give for such architectures.
MODEL_TYPES = {"distilbert": "bert", "llama": "gpt2", "whisper": "bart"}


def run_onnxruntime(model: Model, output: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    model_type = MODEL_TYPES.get(model.architecture, model.architecture)
    result = optimize_model(str(model.path), model_type, model.heads, model.width)
    result.save_model_to_file(str(output))


def run_onnxscript(model: Model, output: Path) -> None:
    import onnx_ir
    from onnxscript.rewriter.ort_fusions import optimize_for_ort

    result, _counters = optimize_for_ort(onnx_ir.load(model.path))
    onnx_ir.save(result, output)


def run_onnxslim(model: Model, output: Path) -> None:
    import onnxslim

    onnx.save(onnxslim.slim(str(model.path)), output)


def run_onnxsim(model: Model, output: Path) -> None:
    import onnxsim

    result, _checked = onnxsim.simplify(str(model.path))
    onnx.save(result, output)


PEERS = {
    "onnxruntime.transformers": run_onnxruntime,
    "onnxscript": run_onnxscript,
    "onnxslim": run_onnxslim,
    "onnxsim": run_onnxsim,
}


def command(peer: str, model: Model, output: Path) -> list[str | Path]:
    """Returns the command that runs a peer in a process of its own."""
    # The peers take minutes in all. On an idle machine `nice` costs them nothing.
    return ["nice", sys.executable, "-m", __name__, peer, model.path, output]


if __name__ == "__main__":
    PEERS[sys.argv[1]](read_model(Path(sys.argv[2])), Path(sys.argv[3]))
