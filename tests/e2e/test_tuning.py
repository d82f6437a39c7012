"""A search behaves as a job."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.jobs import ended, job_of, killed_afterwards, stray_files, submit
from tests.e2e.service import detail, run, serving, wait_until
from tests.e2e.tuning import MODEL, SAMPLES, SEARCH, stalling_python, stalls, troubled_python
from tests.e2e.verifying import PYTHON, verifiers, wait_until_gone, workspaces
from tests.support.program import BINARY, HANG_TIMEOUT_S

JSON = {"Accept": "application/json"}


def send(service, route="/optimize", **fields):
    files = {"model": MODEL, "samples": SAMPLES}
    return service.request("POST", route, files=files, data=SEARCH | fields, headers=JSON)


def report_of(service, job_id):
    assert ended(service, job_id)["state"] == "succeeded"
    return service.request("GET", f"/jobs/{job_id}/report").json()


def test_a_crash_drops_one_candidate_and_the_result_is_verified(tmp_path):
    python = troubled_python(tmp_path, "DynamicQuantizeLinear", "os.abort()")
    with serving(tmp_path / "data", *python) as service:
        report = send(service, verify="true").json()
        candidates = report["tuning"]["candidates"]
        dropped = [each for each in candidates if each["speedup"] is None]
        assert dropped
        assert all("int8_per_tensor" in each["precisions"] for each in dropped)
        assert "crashed ONNX Runtime (signal 6" in dropped[0]["reason"]
        assert any(each["fits"] and each["precisions"] == {"int8": 2} for each in candidates)
        assert report["tuning"]["is_complete"]
        assert report["verification"]["verdict"] == "verified"
        assert not workspaces(service.data_dir)


def test_when_the_time_is_up_the_best_so_far_is_the_result(tmp_path):
    with serving(tmp_path / "data", *stalling_python(tmp_path), "--tune-timeout-s=1") as service:
        report = send(service).json()
        [only] = report["tuning"]["candidates"]
        assert (only["chosen"], only["plan"], only["bytes"]) == (
            True,
            "cleanup",
            report["bytes"]["after"],
        )
        assert (report["tuning"]["is_complete"], report["exact"]) == (False, True)
        wait_until_gone(service.data_dir)


def test_it_shows_progress_waits_its_turn_holds_nobody_up_and_can_be_cancelled(tmp_path):
    args = (*stalling_python(tmp_path), "--workers=1", "--verify-workers=2")
    with serving(tmp_path / "data", *args) as service, ThreadPoolExecutor() as pool:
        first, second = (send(service, "/jobs").json()["id"] for _ in range(2))
        wait_until(lambda: stalls(tmp_path))
        direct = pool.submit(send, service, max_drift="0")
        with service.connect() as link, link.makefile() as lines:
            link.sendall(f"GET /jobs/{first}/events HTTP/1.0\r\n\r\n".encode())
            progress = json.loads(next(line for line in lines if '"step"' in line)[len("data:") :])
        assert progress["step"] == "tune"
        assert 0 < progress["done"] < progress["total"]
        assert ended(service, submit(service, verify="true"))["state"] == "succeeded"
        assert (job_of(service, second)["state"], direct.done()) == ("queued", False)
        assert len(verifiers(service.data_dir)) == 1
        for job_id in (second, first):
            service.request("DELETE", f"/jobs/{job_id}")
        assert direct.result().json()["tuning"]["is_complete"]
        assert len(stalls(tmp_path)) == 1
        wait_until_gone(service.data_dir)


def test_after_kill_9_it_runs_again_with_its_options_and_leaves_nothing(tmp_path):
    data, python = tmp_path / "data", stalling_python(tmp_path)
    with killed_afterwards(data, *python) as service:
        job_id = send(service, "/jobs", quantize_keep="Conv").json()["id"]
        wait_until(lambda: stalls(tmp_path))
    wait_until(lambda: not verifiers(data))
    assert workspaces(data)
    (tmp_path / "go").touch()
    with serving(data, *python) as service:
        candidates = report_of(service, job_id)["tuning"]["candidates"]
        used = {name for each in candidates for name in each["precisions"]}
        assert used - {"float"} == {"int8", "int8_per_tensor"}
        assert job_of(service, job_id)["attempts"] == 2
        wait_until(lambda: not stray_files(data))


@pytest.mark.parametrize("limit", ["tune_memory_bytes=1MiB", "tune_disk_bytes=1KiB"])
def test_a_limit_that_nothing_fits_is_named(tmp_path, limit):
    with serving(tmp_path, *PYTHON, "--" + limit.replace("_", "-")) as service:
        assert limit.partition("=")[0] in detail(send(service), 413, "limit_exceeded")


def test_an_interrupted_command_leaves_nothing(tmp_path):
    (tmp_path / "in.onnx").write_bytes(MODEL)
    command = [BINARY, "optimize", "in.onnx", "-o", "out.onnx", "--max-drift=1", "--passes=[]"]
    command += stalling_python(tmp_path)
    with subprocess.Popen(command, cwd=tmp_path, env={"TMPDIR": str(tmp_path)}) as process:
        wait_until(lambda: stalls(tmp_path))
        process.send_signal(signal.SIGINT)
        assert process.wait(HANG_TIMEOUT_S) == -signal.SIGINT
    assert {path.name for path in tmp_path.iterdir()} == {"in.onnx", "python", "stalls"}


def test_the_command_prints_the_candidates_and_the_plan(tmp_path, model_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = run("optimize", model_path, "-o", tmp_path / "out.onnx", "--max-drift=0", *PYTHON)
    assert done.stdout.count("\nchosen ") == 1
    assert "not from real data" in done.stdout
    assert done.stdout.endswith("plan: default\n")


PRESETS = """[presets]
lean = default, -int4_weights, max_drift=0.25, drift=cosine
leaner = lean, -int8
zero = max_drift=0
"""


@pytest.mark.parametrize(
    ("fields", "stored", "barred"),
    [
        ({"passes": "lean"}, {"max_drift": 0.25, "drift": "cosine"}, ["-int4_weights"]),
        ({"passes": "leaner"}, {"max_drift": 0.25}, ["-int8", "-int4_weights"]),
        (
            {"passes": "lean,int4_weights", "max_drift": "0"},
            {"max_drift": 0, "drift": "cosine"},
            [],
        ),
        ({"passes": "lean", "plan": "default"}, {"max_drift": None, "plan": "default"}, []),
        ({"passes": "zero"}, {"max_drift": 0}, []),
    ],
)
def test_a_preset_holds_a_budget(store, fields, stored, barred):
    config = store.data_dir / "my.ini"
    config.write_text(PRESETS)
    with store.serving(*PYTHON, "--config", str(config)) as service, store.held_in_queue():
        job_id = submit(service, **fields)
        options = job_of(service, job_id)["options"]
        assert {name: options.get(name) for name in stored} == stored
        assert [name for name in options["passes"] if name.startswith("-")] == barred
        assert "attention" in options["passes"]
        assert service.request("GET", "/passes").json()["presets"][-1]["max_drift"] == "0"
        service.request("DELETE", f"/jobs/{job_id}")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--max-drift=1%", 'from 0 to 100, such as 0.001, not "1%"'),
        ("--max-drift=0,001", "from 0 to 100"),
        ("--max-drift=-1", "from 0 to 100"),
        ("--max-drift=nan", "from 0 to 100"),
        ("--max-drift=", "from 0 to 100"),
        ("--drift=kl", '"drift" needs "max_drift"'),
        ("--max-drift=1 --drift=cos", "cosine"),
        ("--max-drift=1 --plan=default", 'leave out "max_drift"'),
        ("--plan=int8,precisions:t4,calibrated", 'needs the "samples" of its search again'),
        ("--plan=int8,precisions:t4x", 'cannot hold "precisions:t4x"'),
        ("--plan=int8,precisions:t0f", "cannot hold"),
        ("--plan=int8,precisions:t99999999999999999999", "cannot hold"),
        ("--plan=int8,precisions:n4", "precision n without its pass int4_weights"),
        ("--plan=defualt", '"plan": unknown pass'),
        ("--plan=int8,precisions:" + "tf" * 9000, "longer than 16383 bytes"),
        ("--passes=lean,zero", 'two presets give "max_drift", as 0.25 and as 0'),
    ],
    ids=lambda text: text[:40],
)
def test_wrong_usage(tmp_path, model_path, flags, words):
    (tmp_path / "my.ini").write_text(PRESETS)
    done = run("optimize", model_path, "-o", "out", "--config=my.ini", *flags.split(), cwd=tmp_path)
    assert done.returncode == 2
    assert words in done.stderr


@pytest.mark.parametrize("item", ["max_drift=much", "target=cuda", "max_drift = 0.1"])
def test_a_wrong_preset_is_refused(tmp_path, item):
    (tmp_path / "my.ini").write_text(f"[presets]\nmine = default, {item}\n")
    done = run("passes", "--config", tmp_path / "my.ini")
    assert done.returncode == 2
    assert "max_drift" in done.stderr


def test_a_missing_verifier_is_named(tmp_path):
    with serving(tmp_path, "--verify-python", str(tmp_path / "none")) as service:
        answer = service.optimize(max_drift="0.1")
        assert '"max_drift" needs the verifier' in detail(answer, 501, "verifier_unavailable")
