"""A published version suits the environment that it inherits, and loads where its source does."""

import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.integration.mlflow_case import UNVERIFIED, X, only_job
from tests.support.models import parse


def job_with(case, files, rule=""):
    for name, content in files.items():
        (case.folder / name).parent.mkdir(exist_ok=True)
        (case.folder / name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
    with case.hooked(rule=f"{UNVERIFIED}\n{rule}") as service:
        case.register()
        return only_job(service)


def save_again(case, model_file, **options):
    shutil.rmtree(case.folder)
    case.mlflow.call("save", str(model_file), str(case.folder), options)


def pip(text):
    return {"requirements.txt": text}


@pytest.mark.parametrize(
    ("files", "rule", "runtime"),
    [
        ({}, "", None),
        ({}, "runtime = 1.22", "1.22"),
        (pip("onnxruntime==1.20.1"), "runtime = 1.22", "1.20.1"),
        (pip("onnxruntime==1.22.1"), "runtime = 1.18", "1.18"),
        (pip("onnxruntime>=1.14"), "runtime = 1.22", "1.17"),
        (pip("\ufeffonnxruntime-gpu~=1.21.0  # ours\r\n\r\nnumpy\r\n"), "", "1.21"),
        (
            pip("onnxruntime==1.22.0; os_name != 'nt'\nonnxruntime==1.19.2; os_name == 'nt'"),
            "",
            "1.19.2",
        ),
        (
            pip("-r ./more/a.txt\n-r gone.txt")
            | {"more/a.txt": "-c b.txt", "more/b.txt": "-r ./a.txt\nonnxruntime==1.18.1"},
            "",
            "1.18.1",
        ),
        (
            pip("onnxruntime==1.22.0") | {"conda.yaml": "dependencies: [onnxruntime=1.19]"},
            "",
            "1.19",
        ),
        ({"conda.yaml": "dependencies:\n- pip:\n  - onnxruntime==1.21.1\n"}, "", "1.21.1"),
        ({"python_env.yaml": "dependencies: [onnxruntime==1.21.1]"}, "", "1.21.1"),
    ],
)
def test_the_oldest_pin_is_the_runtime(case, files, rule, runtime):
    job = job_with(case, files, rule)
    assert (job["error"], job["origin"].get("runtime")) == (None, runtime)
    assert case.versions()["2"]["onnxfuse.runtime"] == "1.17"


def test_a_constraint_as_mlflow_writes_it(case, model_file, tmp_path):
    (tmp_path / "pins").write_text("onnxruntime==1.20.1\n")
    save_again(case, model_file, pip_requirements=["onnxruntime", f"-c {tmp_path}/pins"])
    assert job_with(case, {})["origin"]["runtime"] == "1.20.1"
    case.assert_one_result()


@pytest.mark.parametrize(
    ("files", "rule", "code", "words"),
    [
        (
            pip("onnxruntime==1.16.3"),
            "runtime = 1.22",
            "invalid_model",
            'requirements.txt has "onnxruntime==1.16.3", but results need ONNX Runtime 1.17',
        ),
        (
            {"conda.yaml": "dependencies: [onnxruntime<1.17]"},
            "",
            "invalid_model",
            'conda.yaml has "onnxruntime<1.17"',
        ),
        (pip("onnxruntime==${ORT}"), "", "invalid_model", "names no release"),
        (pip("-c ../pins.txt"), "", "invalid_model", "../pins.txt, outside its folder"),
        (pip("onnxruntime==1.16.3".encode("utf-16")), "", "invalid_model", "save it as UTF-8"),
        ({"conda.yaml": "dependencies: ["}, "", "invalid_model", "conda.yaml is not valid YAML"),
        (pip("".join(f"-r {n}\n" for n in range(40))), "", "limit_exceeded", "more than 32 files"),
        (pip("onnx==1.14.1"), "opset = 20", "cannot_convert", "does not know opset 20"),
    ],
)
def test_an_environment_that_the_result_may_not_suit(case, files, rule, code, words):
    error = job_with(case, files, rule)["error"]
    assert error["code"] == code
    assert words in error["detail"]
    assert case.versions().keys() == {"1"}
    assert case.versions()["1"]["onnxfuse.outcome"] == f"failed: {error['detail']}"


def test_the_rule_cannot_ask_for_more_than_the_pin_runs(case):
    error = job_with(case, pip("onnxruntime==1.20.1"), "opset = 23")["error"]
    assert "1.20" in error["detail"]
    assert case.versions().keys() == {"1"}


def test_a_folder_that_cannot_be_listed_keeps_its_constraints(case, mlflow, tmp_path):
    (case.folder / "requirements.txt").write_text("onnxruntime\n-c constraints.txt")
    (case.folder / "constraints.txt").write_text("onnxruntime==1.20.1")
    where = str(tmp_path / "store")
    experiment = mlflow.api("POST", "experiments/create", name=case.key, artifact_location=where)
    info = mlflow.api("POST", "runs/create", **experiment)["run"]["info"]
    source = shutil.copytree(case.folder, f"{info['artifact_uri']}/net")
    with case.hooked() as service:
        case.register(source, run_id=info["run_id"])
        assert only_job(service)["origin"]["runtime"] == "1.20.1"
    mlflow.call("download", f"models:/{case.model_id('2')}", str(tmp_path / "new"))
    assert (tmp_path / "new/constraints.txt").read_text() == "onnxruntime==1.20.1"


def test_an_opset_that_the_pinned_onnx_knows(case):
    assert job_with(case, pip("onnx==1.15.0"), "opset = 20")["error"] is None
    case.assert_one_result()


def normed_model(centered, opset):
    """A product, a layer norm or an RMS norm, and a GELU."""
    center = "m = ReduceMean<axes = [-1]>(p) c = Sub(p, m)" if centered else "c = Relu(p)"
    model = parse(f"""
        <ir_version: 8, opset_import: ["" : {opset}]>
        g (float[B,32] x) => (float[B,32] y)
        <float two = {{2}}, float tiny = {{1e-5}}, float half = {{0.5}}, float one = {{1}},
         float root2 = {{1.4142135}}> {{
          p = MatMul(x, weight)
          {center}
          square = Pow(c, two)
          variance = ReduceMean<axes = [-1]>(square)
          padded = Add(variance, tiny)
          root = Sqrt(padded)
          unit = Div(c, root)
          q = Mul(unit, gamma)
          h = Mul(half, q)
          d = Div(q, root2)
          e = Erf(d)
          s = Add(one, e)
          y = Mul(s, h)
        }}""")
    random = np.random.default_rng(0)
    for name, shape in (("weight", (32, 32)), ("gamma", (32,))):
        values = random.normal(size=shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


@pytest.mark.parametrize(
    ("centered", "opset", "rule", "fused"),
    [
        (False, 17, "", {"Gelu"}),
        (True, 14, "", {"Gelu"}),
        (True, 14, "external_data = always", {"Gelu"}),
        (True, 14, "opset = 17", {"Gelu", "LayerNormalization"}),
    ],
)
def test_the_result_loads_as_its_source_does(case, mlflow, tmp_path, centered, opset, rule, fused):
    onnx.save(normed_model(centered, opset), tmp_path / "normed.onnx")
    save_again(case, tmp_path / "normed.onnx", pip_requirements=["onnxruntime==1.20.1"])
    case.name = case.key
    with case.hooked(rule=rule) as service:
        case.register()
        job = only_job(service)
        report = service.request("GET", f"/jobs/{job['id']}/report").json()
    assert job["error"] is None
    messages = [each["message"] for each in report["declined"]]
    assert centered or any("must pass onnx.checker, which refuses" in each for each in messages)
    source, result = (f"models:/{case.name}/{number}" for number in "12")
    assert "Erf" in mlflow.call("load_op_types", source)
    assert fused <= set(mlflow.call("load_op_types", result))
    before, after = (mlflow.call("predict", uri, X) for uri in (source, result))
    np.testing.assert_allclose(after, before, atol=1e-5)
