"""Optimizes ONNX models, on this machine or on a service.

    result = onnxfuse.optimize("model.onnx", passes=["default", "int8"], verify=True)
    result.save("fast.onnx")

It needs the standard library alone. `worker`, which runs models, needs the extra `runtime`.
"""

from typing import TYPE_CHECKING, Any

from onnxfuse._error import Error
from onnxfuse._local import optimize
from onnxfuse._options import Options
from onnxfuse._result import Result

if TYPE_CHECKING:
    from onnxfuse._client import Client
else:

    def __getattr__(name: str) -> Any:
        """The command and the worker start sooner without HTTP and TLS."""
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from onnxfuse._client import Client

        return Client


__all__ = ["Client", "Error", "Options", "Result", "optimize"]
