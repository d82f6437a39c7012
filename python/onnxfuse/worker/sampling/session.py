"""The probing model in ONNX Runtime, with outputs that tell of some of its values."""

from collections.abc import Mapping
from pathlib import Path

import onnx
import onnxruntime

from onnxfuse.worker.failures import failing_as
from onnxfuse.worker.roles import Input
from onnxfuse.worker.runner import CPU, session_options
from onnxfuse.worker.sampling.exposing import View, expose
from onnxfuse.worker.sampling.sets import MisfitError, stray_ids
from onnxfuse.worker.trial import Array, Mode, Trial


class UnloadableError(Exception):
    """The runtime refuses the model, whatever the samples."""


class Session:
    def __init__(
        self, path: Path, provider: str, inputs: list[Input], views: Mapping[str, View]
    ) -> None:
        self._inputs = inputs
        self._session = None
        model = onnx.load(path, format="protobuf", load_external_data=False)
        self._outputs = expose(model, views)
        self._accepted = {value.name for value in model.graph.input}
        if not self._outputs:
            return
        # Beside its data files, where every release of the runtime finds them.
        edited = path.with_suffix(".edited")
        edited.write_bytes(model.SerializeToString())
        del model
        options = session_options(Mode.PLAIN)
        # The usual order would leave all taps to the end, and keep their values until then.
        options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
        options.enable_mem_reuse = options.enable_mem_pattern = False
        # Without it, the small outputs split the free blocks of the heap, which then only grows.
        options.enable_cpu_mem_arena = True
        has_provider = provider in onnxruntime.get_available_providers()
        with failing_as(UnloadableError, "ONNX Runtime does not load the model"):
            self._session = onnxruntime.InferenceSession(
                str(edited), options, [provider if has_provider else CPU]
            )

    def run(self, trial: Trial) -> dict[str, list[Array]]:
        """What each value's view gives."""
        if self._session is None:
            return {}
        names = [name for each in self._outputs.values() for name in each]
        feed = {name: array for name, array in trial.feed.items() if name in self._accepted}
        try:
            with failing_as(MisfitError, f"The model does not run on set {trial.name}"):
                arrays = iter(self._session.run(names, feed))
        except MisfitError as error:
            raise MisfitError(stray_ids(trial, self._inputs) or str(error)) from error
        return {value: [next(arrays) for _ in each] for value, each in self._outputs.items()}
