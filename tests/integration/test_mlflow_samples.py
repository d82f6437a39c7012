"""A version's own files as its samples, and the search for its fastest result within a budget."""

import shutil

import numpy as np
import onnx
import pytest

from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.given import given_sets
from onnxfuse.worker.roles import declared_inputs
from tests.e2e.sampled import HUGE, SQUARE, saw_overflow
from tests.integration.mlflow_case import UNVERIFIED, only_job
from tests.support.models import parse

ARTIFACT = "extra_files/samples.npz"
NAMED = f"{UNVERIFIED}\npasses = float16\nsamples_artifact = {ARTIFACT}"
ROWS = [[1, 2], [3, 4]]
PAIR = "int64[B,S] ids, float[B] age"
BIG = 2**53 + 1  # No float holds it.


def example_feed(mlflow, tmp_path, inputs, example):
    """What the worker makes of the file that MLflow writes."""
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17]>
        g ({inputs}) => (float y) {{ y = Constant<value = float {{0}}>() }}""")
    onnx.save(model, tmp_path / "m.onnx")
    mlflow.call("save_with_example", str(tmp_path / "m.onnx"), str(tmp_path / "m"), example, {})
    path = tmp_path / "m/input_example.json"
    [trial] = given_sets(path, declared_inputs(model.graph), [], are_samples=True)
    return trial.feed


@pytest.mark.parametrize(
    ("inputs", "example", "feed"),
    [
        ("float[B,2] x", f"np.array({ROWS})", {"x": np.float32(ROWS)}),
        ("float[B,2] x", f"{ROWS}", {"x": np.float32(ROWS)}),
        ("float[B,2] x", f"(np.array({ROWS}), {{'k': 1}})", {"x": np.float32(ROWS)}),
        ("float[2] x", "np.array([np.nan, -np.inf])", {"x": np.float32([np.nan, -np.inf])}),
        ("int32[B,2] x", f"np.array({ROWS}, float)", {"x": np.int32(ROWS)}),
        ("bool[B] x", "np.array([True, False])", {"x": np.array([True, False])}),
        ("string[B] x", "np.array(['a', 'ü'])", {"x": np.array(["a", "ü"], object)}),
        ("float[B,2] data", f"{{'data': np.array({ROWS})}}", {"data": np.float32(ROWS)}),
        ("float[B,2] x", f"pd.DataFrame({ROWS})", {"x": np.float32(ROWS)}),
        ("float[B,2] x", f"pd.DataFrame({{'x': {ROWS}}})", {"x": np.float32(ROWS)}),
        (
            "float[B,2] data",
            "pd.DataFrame({'a': [1, 3], 'b': [np.nan, 0.5]})",
            {"data": np.float32([[1, np.nan], [3, 0.5]])},
        ),
        (
            PAIR,
            f"{{'age': np.array([5., 6.]), 'ids': np.array({ROWS}), 'unused': np.ones(2)}}",
            {"ids": np.int64(ROWS), "age": np.float32([5, 6])},
        ),
        (
            PAIR,
            f"pd.DataFrame({{'name': ['a'], 'age': [0.5], 'ids': [{BIG}]}})",
            {"ids": np.int64([[BIG]]), "age": np.float32([0.5])},
        ),
        (
            PAIR,
            "[{'age': 5, 'ids': [1, 2]}, {'ids': [3, 4], 'age': 6}]",
            {"ids": np.int64(ROWS), "age": np.float32([5, 6])},
        ),
    ],
)
def test_each_form_of_an_example_reaches_the_inputs(mlflow, tmp_path, inputs, example, feed):
    read = example_feed(mlflow, tmp_path, inputs, example)
    assert read.keys() == feed.keys()
    for name, array in feed.items():
        np.testing.assert_array_equal(read[name], array, strict=True)


@pytest.mark.parametrize(
    ("inputs", "example", "words"),
    [
        (PAIR, f"np.array({ROWS})", "one array without a name, and the model takes ids, age"),
        (PAIR, "pd.DataFrame({'ids': [1], 'aeg': [2]})", "no column age, only ids, aeg"),
        (PAIR, f"{{'ids': np.array({ROWS})}}", "it lacks age; it holds ids"),
        ("float[B,S] x", "[[1], [2, 3]]", "the rows of x differ in length"),
        ("float[B,3] x", f"pd.DataFrame({ROWS})", r"has shape \[2, 2\]; the model takes \[B, 3\]"),
        ("int64[B] x", "np.array([1, np.nan])", "values that int64 cannot"),
        ("float[B] x", "{'x': [{'a': 1}]}", "neither all numbers nor all texts"),
    ],
)
def test_an_example_that_does_not_fit_is_explained(mlflow, tmp_path, inputs, example, words):
    with pytest.raises(UnverifiableError, match=words):
        example_feed(mlflow, tmp_path, inputs, example)


def save_again(case, model, example="None", samples=None, **options):
    (case.tmp_path / "m.onnx").write_bytes(model)
    if samples is not None:
        (case.tmp_path / "samples.npz").write_bytes(samples)
        options["extra_files"] = [str(case.tmp_path / "samples.npz")]
    shutil.rmtree(case.folder)
    path = str(case.tmp_path / "m.onnx")
    case.mlflow.call("save_with_example", path, str(case.folder), example, options)


def job_and_report(case, rule, *flags):
    with case.hooked(*flags, rule=rule) as service:
        case.register()
        job = only_job(service)
        return job, service.request("GET", f"/jobs/{job['id']}/report").json()


def failure(case, rule, *flags):
    error = job_and_report(case, rule, *flags)[0]["error"]
    assert case.versions().keys() == {"1"}
    assert case.versions()["1"]["onnxfuse.outcome"] == f"failed: {error['detail']}"
    return f"{error['code']}: {error['detail']}"


def test_a_named_artifact_is_sampled_and_carried_over_with_one_download(case, mlflow, tmp_path):
    samples = HUGE[:-2] + (60_000).to_bytes(2, "little") + b" " * 60_000  # A zip's comment.
    save_again(case, SQUARE, samples=samples)
    job, report = job_and_report(case, NAMED, "--max-upload-bytes=100000")
    assert (job["error"], job["origin"]["samples_artifact"]) == (None, ARTIFACT)
    assert saw_overflow(report)
    tags = case.versions()["2"]
    assert (tags["onnxfuse.samples"], tags.get("onnxfuse.speedup")) == (ARTIFACT, None)
    mlflow.call("download", f"models:/{case.model_id('2')}", str(tmp_path / "new"))
    assert (tmp_path / "new" / ARTIFACT).read_bytes() == samples


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (None, f"invalid_option: the rule's samples_artifact, {ARTIFACT}, is not in the model's"),
        (b"[[1, 2, 3, 4]]", f"{ARTIFACT}, is not an .npz file"),
        (HUGE * 400, "max_upload_bytes"),
    ],
    ids=["missing", "json", "large"],
)
def test_a_named_artifact_that_cannot_be_used(case, samples, words):
    save_again(case, SQUARE, samples=samples)
    assert words in failure(case, NAMED, "--max-upload-bytes=100000")
