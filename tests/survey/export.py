"""Exports every architecture: `python -m tests.survey.export FOLDER ts|dynamo|newest`."""

import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import torch

from .catalogue import ARCHITECTURES, NEWEST, Architecture
from .feeds import cache_names, feeds_for
from .folder import Folder
from .modules import Flat

# The opset for each kind of attention. The lower ones still spell out norms or GELU.
OPSETS = {
    "ts": {"eager": 14, "sdpa": 17},
    "dynamo": {"eager": 18, "sdpa": 20},
    "newest": {"eager": 25, "sdpa": 25},
}


def input_axes(architecture: Architecture, name: str) -> dict[int, str]:
    if name == "pixel_values":
        return {0: "batch"}
    if name.startswith("past_key_values"):
        return {0: "batch", 2: "past"}
    if name.startswith("encoder_"):
        return {0: "batch", 1: "source"}
    spans_cache = architecture.has_cache and name == "attention_mask"
    return {0: "batch", 1: "total" if spans_cache else "sequence"}


def output_axes(architecture: Architecture) -> dict[str, dict[int, str]]:
    length = {"vision": "patches", "speech": "frames"}.get(architecture.kind, "sequence")
    present = cache_names("present") if architecture.has_cache else []
    return {"output": {0: "batch", 1: length}} | {
        each: {0: "batch", 2: "total"} for each in present
    }


def exporter_options(architecture: Architecture, exporter: str, names: list[str]) -> dict[str, Any]:
    inputs = {name: input_axes(architecture, name) for name in names}
    if exporter == "ts":
        return {"dynamo": False, "dynamic_axes": inputs | output_axes(architecture)}
    return {"dynamo": True, "dynamic_shapes": (tuple(inputs.values()),), "external_data": False}


def write(architecture: Architecture, exporter: str, attention: str, path: Path) -> None:
    example = feeds_for(architecture)[0]
    names = list(example)
    module = Flat(architecture, attention, names).eval()
    with torch.no_grad():
        torch.onnx.export(
            module,
            tuple(torch.from_numpy(array) for array in example.values()),
            str(path),
            opset_version=OPSETS[exporter][attention],
            input_names=names,
            output_names=list(output_axes(architecture)),
            verbose=False,
            **exporter_options(architecture, exporter, names),
        )


def main() -> None:
    folder, exporter = Folder(Path(sys.argv[1])), sys.argv[2]
    # The tracer warns at every Python condition on a size.
    warnings.simplefilter("ignore")
    architectures = NEWEST if exporter == "newest" else ARCHITECTURES
    for attention, opset in OPSETS[exporter].items():
        for name, architecture in architectures.items():
            file = f"{name}.{exporter}-{attention}-{opset}.onnx"
            if folder.lacks(file):
                writer = partial(write, architecture, exporter, attention)
                folder.add(file, writer, feeds_for(architecture), architecture.padding_is_free)


if __name__ == "__main__":
    main()
