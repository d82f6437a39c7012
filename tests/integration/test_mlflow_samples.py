"""A version's own files as its samples, and the search for its fastest result within a budget."""

import json
import shutil

import numpy as np
import onnx
import pytest

from onnxfuse.worker.failures import UnverifiableError
from onnxfuse.worker.given import given_sets
from onnxfuse.worker.roles import declared_inputs
from tests.e2e.jobs import ended, listed
from tests.e2e.models import gelu_model
from tests.e2e.sampled import HUGE, SQUARE, saw_overflow
from tests.e2e.service import wait_until
from tests.e2e.verifying import npz
from tests.integration.mlflow_case import UNVERIFIED, Case
from tests.support.models import parse

ARTIFACT = "extra_files/samples.npz"
RULES = {
    "plain": "",
    "half": "passes = float16",
    "search": "max_drift = 0.002\ndrift = cosine",
    "exact": f"{UNVERIFIED}\nmax_drift = 0",
    "named": f"{UNVERIFIED}\npasses = float16\nsamples_artifact = {ARTIFACT}",
    "both": f"{UNVERIFIED}\nmax_drift = 0\nsamples_artifact = {ARTIFACT}",
}
MAX_UPLOAD_BYTES = 1_500_000
WIDTH = 256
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


@pytest.fixture(scope="module")
def service(mlflow, saved, tmp_path_factory):
    """One for all tests, as each start checks the verifier. A model's name picks the rule."""
    rules = "".join(
        f"[rule {name}]\nhook = mlflow\nmatch = {name}-*\n{lines}\n"
        for name, lines in RULES.items()
    )
    owner = Case(mlflow, saved, tmp_path_factory.mktemp("service"))
    with owner.hooked(f"--max-upload-bytes={MAX_UPLOAD_BYTES}", rule=rules) as running:
        yield running


def job_by(rule, case, service):
    case.name = f"{rule}-{case.key}"
    earlier = set(listed(service))
    case.register()
    wait_until(lambda: set(listed(service)) - earlier)
    [job_id] = set(listed(service)) - earlier
    return ended(service, job_id)


def published_by(rule, case, service):
    """The new version's tags and report. Its files are then in the folder `new`."""
    assert job_by(rule, case, service)["error"] is None
    case.mlflow.call("download", f"models:/{case.model_id('2')}", str(case.tmp_path / "new"))
    tags = {key.removeprefix("onnxfuse."): text for key, text in case.versions()["2"].items()}
    return tags, json.loads((case.tmp_path / "new/onnxfuse-report.json").read_text())


def failure_by(rule, case, service):
    error = job_by(rule, case, service)["error"]
    assert case.versions().keys() == {"1"}
    assert case.versions()["1"]["onnxfuse.outcome"] == f"failed: {error['detail']}"
    return f"{error['code']}: {error['detail']}"


def huge_values(size_bytes):
    return npz(x=np.full((size_bytes // 32, 4), 100.0))


def test_a_named_artifact_is_sampled_and_carried_over_with_one_download(case, service, tmp_path):
    samples = huge_values(MAX_UPLOAD_BYTES * 2 // 3)
    save_again(case, SQUARE, samples=samples)
    tags, report = published_by("named", case, service)
    assert saw_overflow(report)
    assert (tags["samples"], tags.get("speedup")) == (ARTIFACT, None)
    assert (tmp_path / "new" / ARTIFACT).read_bytes() == samples


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (None, f"invalid_option: the rule's samples_artifact, {ARTIFACT}, is not in the model's"),
        (b"[[1, 2, 3, 4]]", f"{ARTIFACT}, is not an .npz file"),
        (huge_values(MAX_UPLOAD_BYTES), "max_upload_bytes"),
    ],
    ids=["missing", "json", "large"],
)
def test_a_named_artifact_that_cannot_be_fetched(case, service, samples, words):
    save_again(case, SQUARE, samples=samples)
    assert words in failure_by("named", case, service)


def test_a_version_is_tuned_on_its_example_within_its_pin(case, service, mlflow):
    example = f"np.random.default_rng(0).normal(size=(48, {WIDTH})).astype(np.float32)"
    model = gelu_model(width=WIDTH).SerializeToString()
    save_again(case, model, example, pip_requirements=["onnxruntime==1.20.1"])
    tags, report = published_by("search", case, service)
    tuning = report["tuning"]
    assert (tuning["samples"]["are_real"], tuning["samples"]["examples"]["held_out"]) == (True, 16)

    [chosen] = (each for each in tuning["candidates"] if each["chosen"])
    for figure in ("speedup", "spread", "drift"):
        assert float(tags[figure]) == pytest.approx(chosen[figure], rel=1e-5)
    wanted = {
        "max_drift": "0.002",
        "measure": "cosine",
        "samples": "input_example.json",
        "plan": chosen["plan"],
        "processor": tuning["timing"]["processor"],
        "threads": str(tuning["timing"]["threads"]),
        "verdict": "verified",
        "verified_on": "input_example.json",
    }
    assert {key: tags[key] for key in wanted} == wanted

    # Which candidate wins depends on the clock, so each must suit the pin.
    made = [each for each in tuning["candidates"] if each["runtime"]]
    assert any(each["drift"] and each["precisions"] for each in made)
    assert max(tuple(map(int, each["runtime"].split("."))) for each in made) <= (1, 20, 1)

    source, result = (f"models:/{case.name}/{number}" for number in "12")
    assert mlflow.call("load_op_types", result) != mlflow.call("load_op_types", source)
    others = np.random.default_rng(1).normal(size=(64, WIDTH)).tolist()
    before, after = (np.array(mlflow.call("predict", uri, others)) for uri in (source, result))
    lengths = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
    assert np.mean(1 - (before * after).sum(axis=1) / lengths) <= 0.002


@pytest.mark.parametrize(
    ("rule", "example", "tag"), [("exact", "None", "generated"), ("both", "[1]", ARTIFACT)]
)
def test_a_search_without_the_example(case, service, rule, example, tag):
    save_again(case, SQUARE, example, samples=HUGE)
    tags, report = published_by(rule, case, service)
    assert report["tuning"]["samples"]["are_real"] == (tag == ARTIFACT)
    assert (tags["samples"], tags["max_drift"]) == (tag, "0")


def model_of(text):
    return parse(f'<ir_version: 8, opset_import: ["" : 17]> g {text}').SerializeToString()


def test_a_result_that_fails_only_on_the_example_is_not_published(case, service):
    """The small weight is 0 in float16, and only the example gives it a say."""
    text = "(float[B,2] x) => (float[B,1] y) <float[2,1] w = {1, 1e-9}> { y = MatMul(x, w) }"
    save_again(case, model_of(text), "np.float32([[0, 1]])")
    error = job_by("half", case, service)["error"]
    assert error["code"] == "verification_failed"
    assert [each["name"] for each in error["verification"]["sets"]] == ["input_example"]
    assert case.versions().keys() == {"1"}
    assert "input_example" in case.versions()["1"]["onnxfuse.outcome"]


def test_a_difference_on_the_example_that_may_be_rounding_is_not_published(case, service):
    text = """(float[B,8] x, float[B,1] s) => (float[B,8] y)
        <float root2 = {1.4142135}, float one = {1}, float half = {0.5}> {
            d = Div(x, root2) e = Erf(d) a = Add(e, one) m = Mul(x, a) g = Mul(m, half)
            angle = Mul(g, s) y = Sin(angle)
        }"""
    example = "{'x': np.linspace(-3, 3, 512).reshape(64, 8), 's': np.full((64, 1), 1e6)}"
    save_again(case, model_of(text), example)
    message = failure_by("plain", case, service)
    assert message.startswith("not_verified")
    assert "input_example" in message


def test_a_model_that_runs_only_on_its_example_is_verified(case, service):
    text = """(float[B,S] x) => (float[7,11] y) <int64[2] shape = {7, 11}> {
        same = Identity(x) y = Reshape(same, shape) }"""
    save_again(case, model_of(text), "np.arange(77.0).reshape(77, 1)")
    tags, _ = published_by("plain", case, service)
    assert (tags["verdict"], tags["verified_on"]) == ("verified", "input_example.json")


@pytest.mark.parametrize(
    ("is_gone", "words"), [(False, "has shape [5, 5]"), (True, "not in the version's folder")]
)
def test_an_example_that_cannot_be_verified_on_is_noted(case, service, is_gone, words):
    save_again(case, SQUARE, "np.eye(5)")
    if is_gone:
        (case.folder / "input_example.json").unlink()
    tags, report = published_by("plain", case, service)
    assert (tags["verdict"], tags["verified_on"]) == ("verified", "generated")
    [note] = report["notes"]
    assert "not verified on the input example, input_example.json" in note["message"]
    assert words in note["message"]


def test_an_example_that_is_gone(case, service):
    save_again(case, SQUARE, "np.eye(4)")
    (case.folder / "input_example.json").unlink()
    message = failure_by("search", case, service)
    assert "input example input_example.json, which is not in its folder" in message


@pytest.mark.parametrize(
    ("example", "words"),
    [("np.eye(4)[:3]", "Send at least 4"), ("np.eye(5)", "has shape [5, 5]")],
)
def test_an_example_that_will_not_do_is_named(case, service, example, words):
    save_again(case, SQUARE, example)
    message = failure_by("search", case, service)
    assert message.startswith("invalid_option: with the version's input example, input_example.")
    assert words in message
    assert message.endswith("give the rule a samples_artifact or samples = generated.")


def test_an_artifact_that_does_not_fit_is_named(case, service):
    save_again(case, SQUARE, samples=npz(x=np.eye(5)))
    message = failure_by("named", case, service)
    assert message.startswith(f"invalid_option: with the rule's samples_artifact, {ARTIFACT}")
    assert "has shape [5, 5]" in message
