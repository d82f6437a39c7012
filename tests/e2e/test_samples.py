"""The option `samples`, through the command and the routes."""

import json
import os

import numpy as np
import onnx
import pytest

from tests.e2e.jobs import held_in_queue, stray_files, submit
from tests.e2e.sampled import HUGE, SMALL, SQUARE, saw_overflow
from tests.e2e.service import detail, run, serving, wait_until
from tests.e2e.test_jobs import events_of
from tests.e2e.verifying import (
    CRASHING,
    ENDLESS,
    GREEDY,
    PYTHON,
    model_of,
    npz,
    verifiers,
    wait_until_gone,
)

HALVED = {"passes": "float16"}
GENERATED = HALVED | {"samples": "generated"}
AS_JSON = {"Accept": "application/json"}


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data"), *PYTHON) as running:
        yield running


def post(service, file, **fields):
    files = {"model": SQUARE, "samples": file}
    return service.post(files=files, data=HALVED | fields, headers=AS_JSON)


def command(folder, *flags, **options):
    (folder / "m.onnx").write_bytes(SQUARE)
    return run("optimize", "m.onnx", "-o", "out", *PYTHON, *flags, cwd=folder, **options)


def test_the_command_and_the_route_use_the_file(service, tmp_path):
    (tmp_path / "generated").write_bytes(HUGE)
    done = command(tmp_path, "--passes=float16", "--samples=./generated", "--report=-")
    report = json.loads(done.stdout)
    assert saw_overflow(report)
    assert "verification" not in report
    assert [note["option"] for note in report["notes"]] == ["passes"]
    answer = service.post(files={"model": SQUARE, "samples": HUGE}, data=HALVED)
    assert answer.content == (tmp_path / "out").read_bytes()

    done = command(tmp_path, "--passes=float16", "--samples=generated", "--report=-")
    assert not saw_overflow(json.loads(done.stdout))


def test_the_word_is_a_field_a_parameter_and_a_key(service):
    model = model_of("a = Mul(x, k) y = Mul(a, k)", "float k = {1000}")
    for report in (
        service.report(model, **GENERATED),
        service.post(data=model, params=GENERATED, headers=AS_JSON).json(),
        service.report(model, options=json.dumps(GENERATED)),
    ):
        assert "on the samples" in report["declined"][0]["message"]


def test_weights_that_stay_in_the_inputs_data_file(tmp_path):
    model = onnx.load_from_string(SQUARE)
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([1, 2, 3, 4]), "w"))
    onnx.save(model, tmp_path / "e.onnx", save_as_external_data=True, size_threshold=0)
    (tmp_path / "s.npz").write_bytes(HUGE)
    flags = ["--passes=float16", "--samples=s.npz", "--external-data=keep", "--report=-", *PYTHON]
    done = run("optimize", "e.onnx", "-o", "out", *flags, cwd=tmp_path)
    assert saw_overflow(json.loads(done.stdout))


def test_verify_takes_the_first_sets_of_the_samples(service):
    samples = npz(**{f"{index}/x": np.full((1, 4), index / 8) for index in range(70)})
    found = post(service, samples, verify="true").json()["verification"]
    assert (found["verdict"], found["inputs"]) == ("verified", "given")
    assert [each["name"] for each in found["sets"]] == [str(index) for index in range(64)]


@pytest.mark.parametrize(
    ("passes", "blamed"),
    [("gelu,gelu_approximation,float16", "gelu_approximation"), ("gelu,float16", "float16")],
)
def test_blame_does_not_give_the_statistics_to_other_passes(service, passes, blamed):
    answer = service.optimize(passes=passes, samples="generated", verify_tolerance="2e-6")
    assert f'first after "{blamed}"' in detail(answer, 422, "verification_failed")


def test_without_probes_the_samples_are_not_read(tmp_path):
    (tmp_path / "s.npz").write_bytes(b"PK, but no archive")
    done = command(tmp_path, "--passes=default,int8", "--samples=s.npz", "--report=-")
    [note] = json.loads(done.stdout)["notes"]
    assert (note["option"], "not used" in note["message"]) == ("samples", True)


def test_the_events_count_the_step(service):
    with held_in_queue(service.data_dir):
        events = events_of(service, submit(service, SQUARE, **GENERATED))
        next(events)
    steps = [data for name, data in events if name == "progress" and data["step"] == "samples"]
    assert steps
    assert all(each["done"] <= each["total"] for each in steps)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"samples": "generated"}, '"samples" needs the pass "int8", "int8_weights", '),
        ({"passes": "int8_static"}, 'the pass "int8_static" needs "samples": an .npz file'),
        (HALVED | {"options": '{"samples": "given"}'}, 'must be "generated" or an .npz file'),
        (HALVED | {"options": '{"samples": true}'}, '"samples" must be a string'),
    ],
    ids=str,
)
def test_bad_option(service, tmp_path, fields, words):
    message = detail(service.optimize(**fields), 400, "invalid_option")
    assert words in message
    assert detail(service.post(data=SQUARE, params=fields), 400, "invalid_option") == message
    done = command(tmp_path, *(f"--{name}={value}" for name, value in fields.items()))
    assert (done.returncode, done.stderr) == (2, f"onnxfuse: {message}\n")


@pytest.mark.parametrize(
    ("samples", "fields", "words"),
    [
        (b"real.npz", {}, 'not the text "real.npz"; a file must be a part of a form'),
        (SQUARE, {}, '"samples" must be an .npz file'),
        (SMALL, {"samples": "generated"}, '"samples" is given twice'),
        (SMALL[:100], {}, "not an .npz file of plain arrays"),
        (npz(x=np.ones(4)), {}, "Input x of set given has shape [4]; the model takes [B, 4]"),
    ],
    ids=range(5),
)
def test_bad_file(service, samples, fields, words):
    assert words in detail(post(service, samples, **fields), 400, "invalid_option")


def test_a_crash_fails_the_job(service):
    answer = service.optimize(CRASHING, **GENERATED)
    assert "ended by signal" in detail(answer, 422, "cannot_convert")


@pytest.mark.parametrize(
    ("setting", "model"),
    [("verify_timeout_s=1", ENDLESS), ("verify_memory_bytes=256MiB", GREEDY)],
    ids=["time", "memory"],
)
def test_the_verifiers_limits(tmp_path, setting, model):
    with serving(tmp_path, *PYTHON, f"--{setting}") as service:
        answer = service.optimize(model, **GENERATED)
        assert setting.partition("=")[0] in detail(answer, 413, "limit_exceeded")
        assert not verifiers(tmp_path)
        assert not stray_files(tmp_path)


def test_the_limit_of_the_statistics(tmp_path):
    variables = os.environ | {"ONNXFUSE_MAX_UPLOAD_BYTES": "20"}
    done = command(tmp_path, "--passes=float16", "--samples=generated", env=variables)
    assert "more than the limit max_upload_bytes of 20" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_hang_up_ends_the_runs(service):
    with service.connect() as connection:
        head = "POST /optimize?passes=float16&samples=generated HTTP/1.1\r\nHost: localhost\r\n"
        connection.sendall(f"{head}Content-Length: {len(ENDLESS)}\r\n\r\n".encode() + ENDLESS)
        wait_until(lambda: list(service.data_dir.glob("*/result/*.edited")))
    wait_until_gone(service.data_dir)


def test_without_a_verifier(tmp_path):
    words = '"samples" needs the verifier'
    broken = ("--verify-python", "/bin/false")
    with serving(tmp_path / "data", *broken) as service:
        assert words in detail(post(service, SMALL), 501, "verifier_unavailable")
        stored = service.request("POST", "/jobs", data=SQUARE, params=GENERATED)
        assert words in detail(stored, 501, "verifier_unavailable")
    flags = ["--passes=float16", "--samples=generated", *broken]
    (tmp_path / "m.onnx").write_bytes(SQUARE)
    assert words in run("optimize", "m.onnx", "-o", "out", *flags, cwd=tmp_path).stderr
