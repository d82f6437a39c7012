"""Which release of ONNX Runtime is installed, and what it loads."""

from functools import cache

import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

Release = tuple[int, ...]

# The runtime cannot load a model, or cannot run it on these inputs.
REFUSALS = (
    errors.Fail,
    errors.InvalidArgument,
    errors.InvalidGraph,
    errors.NotImplemented,
    errors.RuntimeException,
)


def release(name: str) -> Release:
    """`1.20` is 1.20.0."""
    return tuple(int(part) for part in [*name.split("."), "0"][:3])


INSTALLED = release(onnxruntime.__version__)


def oldest_ir_version(opset: int) -> int:
    """A later one would keep old releases from loading a generated model. Functions need 8."""
    return max(8, helper.find_min_ir_version_for([helper.make_opsetid("", opset)]))


@cache
def loads_opset(opset: int) -> bool:
    x, y = (helper.make_tensor_value_info(name, 1, [1]) for name in "xy")
    model = helper.make_model(
        helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "g", [x], [y]),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=oldest_ir_version(opset),
    )
    try:
        onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    except REFUSALS:
        return False
    return True
