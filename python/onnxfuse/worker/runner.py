"""One model in ONNX Runtime."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.trial import Feed, Mode, Outputs

CPU = "CPUExecutionProvider"
PROVIDERS = {
    "cpu": CPU,
    "onnx": CPU,
    "cuda": "CUDAExecutionProvider",
    "rocm": "ROCMExecutionProvider",
}
INPUT_TYPES = {
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(bool)": np.bool_,
    "tensor(float16)": np.float16,
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
}
FATAL_ONLY = 4


class Runner:
    """`edited` stands in for the file's content; its external data still lies beside the file.

    `view` gives the part of the outputs that counts. With `options`, it runs as a user's would.
    """

    def __init__(
        self,
        path: Path,
        provider: str,
        mode: Mode,
        edited: bytes | None = None,
        options: onnxruntime.SessionOptions | None = None,
        view: Callable[[Outputs], Outputs] = dict,
    ) -> None:
        self._view = view
        self.shapes: dict[str, tuple[int, ...]] = {}  # Of the last run's outputs, whole.
        # TF32 keeps 10 bits of a product, which would drown the comparison.
        settings = {"use_tf32": "0"} if provider == PROVIDERS["cuda"] and not options else {}
        options = options or session_options(mode)
        if edited:
            folder = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(folder, str(path.parent))
            # Buffers are shared by the names of dims, and an edit changes which. That is no fault
            # of the model's, which has run as it is.
            options.enable_mem_reuse = False
        self._session = onnxruntime.InferenceSession(
            edited or str(path), options, [provider], [settings], enable_fallback=0
        )
        if provider not in self._session.get_providers():
            raise UnverifiableError(f"ONNX Runtime could not start {provider}.")
        accepted = self._session.get_inputs() + self._session.get_overridable_initializers()
        self._types = {value.name: INPUT_TYPES.get(value.type) for value in accepted}
        self.output_types = {value.name: value.type for value in self._session.get_outputs()}

    def run(self, feed: Feed) -> Outputs:
        values = self._session.run(None, self._adapted(feed))
        outputs = dict(zip(self.output_types, values, strict=True))
        self.shapes = {n: v.shape for n, v in outputs.items() if isinstance(v, np.ndarray)}
        # Copied, since an output would keep its whole arena alive after the session.
        return copy.deepcopy(self._view(outputs))

    def call(self, feed: Feed) -> Callable[[], object]:
        """A run with nothing around it."""
        return partial(self._session.run, None, self._adapted(feed))

    def end_profiling(self) -> Path:
        return Path(self._session.end_profiling())

    def _adapted(self, feed: Feed) -> Feed:
        """An optimizer may drop inputs or narrow their types."""
        return {n: _converted(v, self._types[n]) for n, v in feed.items() if n in self._types}


def session_options(mode: Mode) -> onnxruntime.SessionOptions:
    onnxruntime.set_default_logger_severity(FATAL_ONLY)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    # Spinning takes others' cores, and changes no value.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if mode == Mode.PLAIN:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Packing copies weights that could stay mapped, and an arena holds on to its peak.
        options.add_session_config_entry("session.disable_prepacking", "1")
        options.enable_cpu_mem_arena = False
    return options


def _converted(value: Any, dtype: Any) -> Any:
    if not dtype or not isinstance(value, np.ndarray):
        return value
    # A mask's fill becomes minus infinity in float16, as it does for any caller.
    with np.errstate(over="ignore"):
        return value.astype(dtype, copy=False)
