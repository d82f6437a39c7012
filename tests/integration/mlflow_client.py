"""MLflow's own client, run by MLflow's Python. It answers each line of JSON with another."""

import importlib
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

# The tests' own environment, where types are checked, has no MLflow.
mlflow: Any = importlib.import_module("mlflow")
importlib.import_module("mlflow.types")
OPTIONS = {"pip_requirements": ["onnxruntime"]}  # Inferring them takes many seconds.


def log(path: str, name: str | None, example: list[list[float]]) -> dict[str, str]:
    x = mlflow.types.TensorSpec(np.dtype(np.float32), (-1, len(example[0])))
    with mlflow.start_run() as run, tempfile.TemporaryDirectory() as scratch:
        code = Path(scratch, "helper.py")
        code.write_text("ANSWER = 42\n")
        info = mlflow.onnx.log_model(
            onnx.load(path),
            name="net",
            registered_model_name=name,
            input_example=np.array(example, np.float32),
            signature=mlflow.models.ModelSignature(mlflow.types.Schema([x])),
            code_paths=[str(code)],
            metadata={"code": "007", "note": "grüß: 'dich'\n", "none": None},
            **OPTIONS,
        )
    return {"run_id": run.info.run_id, "model_id": info.model_id}


def save(path: str, folder: str, options: dict[str, Any] = OPTIONS) -> None:
    mlflow.onnx.save_model(onnx.load(path), folder, **options)


def save_with_example(path: str, folder: str, example: str, options: dict[str, Any]) -> None:
    """`example` is an expression, since JSON cannot tell an array from a list or a DataFrame."""
    value = eval(example, {"np": np, "pd": importlib.import_module("pandas")})
    save(path, folder, OPTIONS | options | {"input_example": value})


def load_op_types(uri: str) -> list[str]:
    return [node.op_type for node in mlflow.onnx.load_model(uri).graph.node]


def predict(uri: str, x: list[list[float]]) -> Any:
    return mlflow.pyfunc.load_model(uri).predict(np.array(x, np.float32))["y"].tolist()


def download(uri: str, folder: str) -> Any:
    return mlflow.artifacts.download_artifacts(uri, dst_path=folder)


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        function, arguments = json.loads(line)
        try:
            answer = {"result": globals()[function](*arguments)}
        except Exception as error:
            answer = {"error": repr(error)}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
