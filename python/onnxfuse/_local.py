"""`optimize` on this machine."""

import sys
from typing import Unpack

from onnxfuse._job import Model, prepared
from onnxfuse._options import Options
from onnxfuse._program import ask
from onnxfuse._result import MODEL_NAME, Result, result_folder


def optimize(model: Model, **options: Unpack[Options]) -> Result:
    """Optimizes a model file, an export folder, serialized bytes or an `onnx.ModelProto`.

    Whatever runs models does so in this environment's ONNX Runtime, in a process of its own.
    Raises `onnxfuse.Error`.
    """
    with prepared(model, options) as job, result_folder() as scratch:
        path = scratch / ("folder" if job.model.is_dir() else MODEL_NAME)
        flags = [f"--{name.replace('_', '-')}={file}" for name, file in job.files.items()]
        flags += ["--options", job.settings_text(), "--verify-python", sys.executable]
        return Result(scratch, path, ask("optimize", job.model, "-o", path, *flags), job)
