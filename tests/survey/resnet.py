"""Checks conv_fold on ResNet-50 against onnxslim: `python -m tests.survey.resnet FOLDER`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from tests.support.program import Program
from tests.support.runtime import run

TOLERANCE = 1e-4
# Each export's file, whether it lists its weights as inputs, and the passes that it then needs.
EXPORTS = (
    ("resnet50.onnx", False, "default"),
    ("resnet50.weights-as-inputs.onnx", True, "default,freeze_initializers"),
)


def export(path: Path, weights_as_inputs: bool) -> None:
    import torch
    from transformers import ResNetForImageClassification

    model = ResNetForImageClassification.from_pretrained("microsoft/resnet-50").eval()
    partial = path.with_suffix(".partial")
    torch.onnx.export(
        model,
        (torch.zeros(1, 3, 224, 224),),
        str(partial),
        input_names=["pixels"],
        output_names=["logits"],
        dynamic_axes={"pixels": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        do_constant_folding=False,  # It would fold the norms itself.
        keep_initializers_as_inputs=weights_as_inputs,
        dynamo=False,
    )
    partial.rename(path)


def norm_count(model: onnx.ModelProto) -> int:
    return sum(node.op_type == "BatchNormalization" for node in model.graph.node)


def largest_error(before: onnx.ModelProto, after: onnx.ModelProto) -> float:
    random = np.random.default_rng(0)
    feeds = [{"pixels": random.standard_normal((n, 3, 224, 224), np.float32)} for n in (1, 3)]
    pairs = zip(run(before, feeds), run(after, feeds), strict=True)
    return float(np.max([np.abs(got - want).max() / np.abs(want).max() for [want], [got] in pairs]))


def check(path: Path, passes: str) -> bool:
    import onnxslim

    before = onnx.load(path)
    with TemporaryDirectory() as scratch:
        after = Program(Path(scratch)).optimize(before, passes=passes).model
    peer = onnxslim.slim(str(path))
    error = largest_error(before, after)
    counts = " | ".join(f"{len(m.graph.node)} ({norm_count(m)})" for m in (before, after, peer))
    print(f"| {path.stem} | `{passes}` | {counts} | {error:.0e} |")
    is_folded = norm_count(before) > 0 and norm_count(after) == 0
    return is_folded and error <= TOLERANCE and len(after.graph.node) <= len(peer.graph.node)


def main() -> int:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for file, weights_as_inputs, _ in EXPORTS:
        if not (folder / file).exists():
            export(folder / file, weights_as_inputs)
    print("| Export | Passes | Original | onnxfuse | onnxslim | Largest error |")
    print("|---|---|---|---|---|---|")
    passed = [check(folder / file, passes) for file, _, passes in EXPORTS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
