"""A changed copy of a model, for a session. The file stays as it is."""

from collections.abc import Callable, Sequence
from pathlib import Path

import onnx
import onnx.inliner

Edit = Callable[[onnx.ModelProto], None]


def edited(path: Path, edits: Sequence[Edit]) -> bytes:
    """Loads the weights that are inside the file, but no external data."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    for edit in edits:
        edit(model)
    data: bytes = model.SerializeToString()
    return data
