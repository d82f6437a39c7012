"""Writes one model as ONNX with torch's TorchScript exporter."""

import json
import warnings
from pathlib import Path
from typing import Any

import torch

from .catalogue import Recipe
from .interfaces import LOADERS, Interface


class Traceable(torch.nn.Module):  # type: ignore[misc]
    """The module that the exporter asks for, around an interface."""

    def __init__(self, interface: Interface) -> None:
        super().__init__()
        # As a submodule, its weights become named initializers instead of traced constants.
        self.model = interface.model
        self.call = interface.call

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        return self.call(*tensors)


def write_model(interface: Interface, opset: int, path: Path) -> None:
    with torch.no_grad(), warnings.catch_warnings():
        # The tracer warns at every Python condition on a size, and that it is deprecated.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Traceable(interface).eval(),
            interface.example,
            str(path),
            dynamo=False,
            opset_version=opset,
            input_names=list(interface.inputs),
            output_names=list(interface.outputs),
            dynamic_axes=interface.inputs | interface.outputs,
        )


def write_facts(config: Any, path: Path) -> None:
    """Records what a user of the model must know and cannot read off its inputs."""
    facts = {
        "architecture": config.model_type,
        "heads": getattr(config, "num_attention_heads", 0),
        "width": getattr(config, "hidden_size", 0),
        "vocabulary": getattr(config, "vocab_size", 0),
    }
    path.write_text(json.dumps(facts, indent=2) + "\n")


def export(recipe: Recipe, path: Path) -> None:
    """Writes the model to `path`, whole or not at all, and its facts and tokenizer beside it."""
    interface = LOADERS[recipe.kind](recipe.repository)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    write_model(interface, recipe.opset, partial)
    write_facts(interface.model.config, path.with_suffix(".json"))
    if interface.tokenizer:
        interface.tokenizer.backend_tokenizer.save(str(path.with_suffix(".tokenizer.json")))
    partial.rename(path)
