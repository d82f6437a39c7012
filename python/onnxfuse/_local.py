"""`optimize` on this machine."""

import sys
from typing import Unpack

from onnxfuse._job import Model, prepared
from onnxfuse._options import Options
from onnxfuse._program import ask
from onnxfuse._result import MODEL_NAME, Result, result_folder


def optimize(model: Model, **options: Unpack[Options]) -> Result:
    """Optimizes a model file, a folder or an archive, serialized bytes or an `onnx.ModelProto`.

    Whatever runs models does so in this environment's ONNX Runtime, in a process of its own.
    Raises `onnxfuse.Error`.
    """
    with prepared(model, options) as job, result_folder() as scratch:
        # With no suffix, it is a folder if the source is one or packs one.
        path = scratch / "result"
        flags = [f"--{name.replace('_', '-')}={file}" for name, file in job.files.items()]
        flags += ["--options", job.settings_text(), "--verify-python", sys.executable]
        if job.keeps_data and not job.gives_folder():
            # The command would refuse a path away from the data files. `save` checks its own.
            with path.open("wb") as file:
                fd = file.fileno()
                report = ask("optimize", job.model, "-o", f"/dev/fd/{fd}", *flags, pass_fds=(fd,))
        else:
            report = ask("optimize", job.model, "-o", path, *flags)
        if path.is_file():
            path = path.rename(scratch / MODEL_NAME)
        return Result(scratch, path, report, job)
