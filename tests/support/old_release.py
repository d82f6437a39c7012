"""A pytest plugin for an older ONNX Runtime, where only some tests can say anything.

A test is skipped if the release refuses its original, or if its result is for a GPU or a later
release. So that skipping cannot pass for success, `--least-run` tests must have run a result.
"""

import os
from collections.abc import Generator, Iterator
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, cast

import onnx
import onnxruntime
import pytest

from tests.support import runtime
from tests.support.apart import Crash, apart
from tests.support.feeds import Feed
from tests.support.program import Program, Result, Source
from tests.support.releases import INSTALLED, REFUSALS, release
from tests.support.runtime import OPENED_LOG, Outputs, fingerprint, run_session

RAN = ("ran_a_result", True)


class Watch:
    """What one test has optimized, and what it and its children have given to the runtime."""

    def __init__(self, log: Path) -> None:
        self.originals: set[str] = set()
        self.results: set[str] = set()
        self._log = log
        log.write_text("")

    def note(self, source: Source, result: Result) -> None:
        data = source.read_bytes() if isinstance(source, Path) else source
        model = onnx.load_from_string(data) if isinstance(data, bytes) else data
        if fingerprint(model) not in self.results:
            self.originals.add(fingerprint(model))
        self.results.add(fingerprint(result.model))

    def ran_a_result(self) -> bool:
        return not (self.results - self.originals).isdisjoint(self._log.read_text().split())

    def is_at_original(self) -> bool:
        opened = self._log.read_text().split()
        return bool(opened) and (not self.results or opened[-1] in self.originals)


WATCH = pytest.StashKey[Watch]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--release", required=True, help="the release that must be the installed one")
    parser.addoption("--least-run", type=int, default=1, help="tests that must run a result")


def pytest_configure(config: pytest.Config) -> None:
    if release(config.option.release) != INSTALLED:
        raise pytest.UsageError(f"ONNX Runtime is {onnxruntime.__version__}")
    config.pluginmanager.register(Count(config))


@pytest.fixture(scope="session")
def opened_log(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """One for the session, since a child process may serve many tests."""
    path = tmp_path_factory.mktemp("opened") / "log"
    os.environ[OPENED_LOG] = str(path)
    return path


@pytest.fixture(autouse=True)
def watched(request: pytest.FixtureRequest, opened_log: Path) -> Iterator[None]:
    watch = request.node.stash[WATCH] = Watch(opened_log)
    optimize = Program.optimize

    def optimize_for_release(program: Program, source: Source, **options: str) -> Result:
        result = optimize(program, source, **options)
        if release(result.report["runtime"]) > INSTALLED:
            pytest.skip(f"the result is for {result.report['runtime']} and later")
        if result.report["target"] in ("cuda", "rocm"):
            pytest.skip("the CPU's old kernels have faults that a GPU's lack")
        watch.note(source, result)
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Program, "optimize", optimize_for_release)
        patch.setattr(runtime, "run_session", _run_apart)
        yield


def _run_apart(session: onnxruntime.InferenceSession, feeds: list[Feed]) -> Outputs:
    """Old kernels crash on some originals, which must not end the test run."""

    def attempt(some: list[Feed]) -> Outputs | Exception:
        try:
            return run_session(session, some)
        except REFUSALS as error:
            return cast(Exception, error)

    [outputs] = apart(attempt, [feeds])
    if isinstance(outputs, Crash):
        raise BrokenProcessPool(f"the runtime crashes with {outputs.signal}")
    if isinstance(outputs, Exception):
        raise outputs
    return outputs


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, Any]:
    watch = item.stash[WATCH]
    try:
        outcome = yield
    except (*REFUSALS, BrokenProcessPool):
        if watch.is_at_original():
            pytest.skip("this release does not run the original")
        raise
    if watch.ran_a_result():
        item.user_properties.append(RAN)
    return outcome


class Count:
    def __init__(self, config: pytest.Config) -> None:
        self.config, self.ran = config, 0

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.ran += report.when == "call" and report.passed and RAN in report.user_properties

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_worker = hasattr(self.config, "workerinput")
        if not is_worker and not session.exitstatus and self.ran < self.config.option.least_run:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.write_line(
            f"{self.ran} tests ran a result on ONNX Runtime {onnxruntime.__version__}, "
            f"and {self.config.option.least_run} must"
        )
