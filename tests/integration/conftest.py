"""Fixtures of the MLflow tests."""

import onnx
import pytest

from tests.e2e.models import gelu_model
from tests.integration.mlflow_case import Case
from tests.integration.mlflow_server import running_mlflow


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    with running_mlflow(tmp_path_factory.mktemp("mlflow")) as running:
        yield running


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    """MLflow moves weights of this size into a data file."""
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    onnx.save(gelu_model(width=32), path)
    return str(path)


@pytest.fixture(scope="module")
def saved(mlflow, model_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    mlflow.call("save", model_file, str(folder))
    return folder


@pytest.fixture
def case(mlflow, saved, tmp_path):
    return Case(mlflow, saved, tmp_path)
