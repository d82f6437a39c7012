"""Run a model in ONNX Runtime as users do."""

from typing import Any

import onnx

from tests.support.runtime import open_session


def outputs_of(model: onnx.ModelProto, feed: dict[str, Any]) -> dict[str, Any]:
    names = [output.name for output in model.graph.output]
    return dict(zip(names, open_session(model, rewrites=True).run(None, feed), strict=True))
