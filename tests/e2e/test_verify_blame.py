"""Blame asks the job's one process, which keeps what it knows of the original."""

import sys
from collections import Counter

import numpy as np
import pytest

from tests.e2e.jobs import submit
from tests.e2e.models import GELU, gelu_model
from tests.e2e.service import detail, run, serving, wait_until
from tests.e2e.verifying import LOSSY, npz, verifiers, wait_until_gone, workspaces

# Runs the worker with the real runtime, and logs what that is asked. While the file `fault` holds
# a number and a statement, that runs before the candidate of that number loads; 0 is the result.
SPY = """
import hashlib, os, sys, time
from pathlib import Path

import onnxruntime

folder = Path(__file__).parent
sys.dont_write_bytecode = True


def log(*words):
    with (folder / "log").open("a") as file:
        print(*words, file=file)


class Session(onnxruntime.InferenceSession):
    def __init__(self, path, options, *args, **fields):
        self.model = Path(path).parent.name
        self.mode = "default" if options.enable_cpu_mem_arena else "plain"
        if (self.model, self.mode) == ("result", "plain"):
            earlier = (folder / "log").read_text().count("candidate")
            log("candidate")
            number, statement = (folder / "fault").read_text().split(" ", 1)
            if int(number) == earlier:
                exec(statement)
        log("load", self.model)
        super().__init__(path, options, *args, **fields)

    def run(self, names, feed):
        log("run", self.model, self.mode, hashlib.sha256(feed["x"].tobytes()).hexdigest())
        return super().run(names, feed)


log("start")
onnxruntime.InferenceSession = Session
at = sys.argv.index("-c")
code, sys.argv = sys.argv[at + 1], ["-c", *sys.argv[at + 2 :]]
exec(code)
"""
# Blame tries `gelu` alone, which is right, and then with the approximation, which is not.
BLAMED = {"passes": LOSSY["passes"] + ",float16", "verify_tolerance": "2e-6"}


class Spy:
    def __init__(self, folder):
        self.folder = folder
        self.program = folder / "python"
        self.program.write_text(f"#!{sys.executable}{SPY}")
        self.program.chmod(0o755)
        self.reset()

    def reset(self, fault="-1 pass"):
        (self.folder / "log").write_text("")
        (self.folder / "fault").write_text(fault)

    def counts(self):
        return Counter((self.folder / "log").read_text().splitlines())


@pytest.fixture
def spy(tmp_path_factory):
    return Spy(tmp_path_factory.mktemp("spy"))


@pytest.fixture
def spied(spy, tmp_path, request):
    """A service whose check of the interpreter is behind it."""
    flags = getattr(request, "param", ())
    with serving(tmp_path, "--verify-python", str(spy.program), *flags) as service:
        assert service.report(verify="true")["verification"]["verdict"] == "verified"
        spy.reset()
        yield service


def refusal(service, **fields):
    response = service.optimize(**fields)
    detail(response, 422, "verification_failed")
    return response.json()["verification"]


def runs_of_original(counts):
    return {line: count for line, count in counts.items() if line.startswith("run original")}


@pytest.mark.parametrize(
    ("passes", "has_inputs", "candidates"),
    [(LOSSY["passes"], False, 2), (BLAMED["passes"], True, 3)],
    ids=["right candidate", "wrong one too"],
)
def test_blame_costs_no_process_and_no_run_of_the_original(
    spied, spy, passes, has_inputs, candidates
):
    inputs = npz(x=np.random.default_rng(0).standard_normal((4, 8)))
    files = {"model": GELU} | ({"verify_inputs": inputs} if has_inputs else {})
    response = spied.post(files=files, data=BLAMED | {"passes": passes})
    assert response.json()["verification"]["pass"] == "gelu_approximation"
    blamed = spy.counts()

    # The same two models, and so the same closer look at a mismatch, but no blame.
    for name, model in (("original", GELU), ("result", spied.optimize(passes=passes).content)):
        (spy.folder / name).mkdir()
        (spy.folder / name / "m.onnx").write_bytes(model)
    (spy.folder / "x.npz").write_bytes(inputs)
    flags = ["--verify-tolerance", BLAMED["verify_tolerance"], "--verify-python", spy.program]
    flags += ["--verify-inputs", "x.npz"] if has_inputs else []
    spy.reset()
    assert run("verify", "original/m.onnx", "result/m.onnx", *flags, cwd=spy.folder).returncode == 1
    unblamed = spy.counts()

    assert (blamed["start"], blamed["candidate"], unblamed["candidate"]) == (1, candidates, 1)
    assert blamed["load original"] == unblamed["load original"] > 0
    assert runs_of_original(blamed) == runs_of_original(unblamed) != {}


def test_a_candidate_that_differs_on_another_set_repeats_no_run(spied, spy):
    """Only the original can tell whether rounding explains the difference on that set."""
    assert refusal(spied, **BLAMED)["pass"] == "gelu_approximation"
    assert spy.counts()["start"] == 1
    assert set(runs_of_original(spy.counts()).values()) == {1}


@pytest.mark.parametrize(
    ("crashing", "culprit"), [(0, "gelu_approximation"), (1, "gelu")], ids=["result", "candidate"]
)
def test_a_crash_is_a_mismatch_and_blame_goes_on_in_a_new_process(spied, spy, crashing, culprit):
    spy.reset(f"{crashing} os.abort()")
    found = refusal(spied, **BLAMED)
    assert (found["pass"], spy.counts()["start"]) == (culprit, 2)
    assert ("The result crashed ONNX Runtime" in found["reason"]) == (crashing == 0)


# A hundredth is within what the job allows its drift, and far beyond the exact tolerance.
SKEW = "self.run = lambda _, feed: [y * 1.01 for y in Session.run(self, None, feed)]"


@pytest.mark.parametrize(
    ("fault", "culprit"), [("-1 pass", "int4_weights"), (f"1 {SKEW}", "gelu")], ids=["right", "not"]
)
def test_blame_holds_a_candidate_that_does_not_quantize_to_its_own_tolerance(
    spied, spy, fault, culprit
):
    spy.reset(fault)
    fields = {"passes": "gelu,int4_weights", "verify_tolerance": "0.02"}
    response = spied.post(files={"model": gelu_model(width=128).SerializeToString()}, data=fields)
    detail(response, 422, "verification_failed")
    found = response.json()["verification"]
    assert (found["pass"], found["judged_by"]) == (culprit, "drift")
    assert found["drift"]["relative"] > found["tolerance"] == 0.02


@pytest.mark.parametrize("spied", [("--verify-timeout-s", "8")], indirect=True)
def test_a_candidate_that_hangs_ends_blame_and_the_mismatch_stands(spied, spy):
    spy.reset("1 time.sleep(1000)")
    found = refusal(spied, **BLAMED)
    assert (found["verdict"], found["pass"], spy.counts()["candidate"]) == ("mismatch", None, 2)
    assert not verifiers(spied.data_dir) + workspaces(spied.data_dir)


def test_blame_ends_on_cancel(spied, spy):
    spy.reset("1 time.sleep(1000)")
    job_id = submit(spied, **BLAMED)
    wait_until(lambda: spy.counts()["candidate"] == 2)
    spied.request("DELETE", f"/jobs/{job_id}")
    wait_until_gone(spied.data_dir)
