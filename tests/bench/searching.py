"""The section on `max_drift`: a search's cost, and its choice beside single passes."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from .drift import Baseline
from .models import Model
from .peer_cache import Made
from .quantizing import Choice, Entry, add_speeds, enter, ours, prepare, table_of
from .setting import BenchmarkError, Setting
from .timing import Task, time_once

BUDGETS = {"embedder": (0.0005, 0.002), "classifier": (0.0005, 0.002), "smollm": (0.02, 0.15)}
DEFAULT_MODELS = ("embedder",)
RIVALS = (Choice("int8", with_samples=True), Choice("int8_weights", with_samples=True))


def search(
    setting: Setting, model: Model, budget: float, samples: Path, baseline: Baseline
) -> Entry:
    name = f"`max_drift={budget:g}`"
    print(f"bench: {model.name}: {name}", file=sys.stderr)
    output, report = setting.scratch / "result.onnx", setting.scratch / "report.json"
    command: list[str | Path] = ["env", f"ONNXFUSE_VERIFY_PYTHON={sys.executable}"]
    command += [setting.program, "optimize", model.path, "-o", output, "--report", report]
    command += ["--samples", samples, f"--max-drift={budget}", "--drift", baseline.measure.option]
    cost = time_once(setting, Task(name, command, output))
    candidates = json.loads(report.read_text())["tuning"]["candidates"]
    [summary] = [each["summary"] for each in candidates if each["chosen"]]
    entry = enter(f"{name}: {summary}", Made(output, cost), baseline)
    output.unlink()
    return entry


def measure_model(setting: Setting, model: Model) -> str:
    session, samples, baseline = prepare(setting, model)
    results = [search(setting, model, each, samples, baseline) for each in BUDGETS[model.name]]
    results += [ours(setting, model, choice, samples, baseline) for choice in RIVALS]
    original = Entry("original", session, ["", "", "", "", ""])
    add_speeds(setting, model, original, results)
    return table_of(model, baseline, results)


def run(setting: Setting) -> Iterator[str]:
    for model in setting.models:
        if model.name not in BUDGETS:
            raise BenchmarkError(f"`searching` takes {', '.join(BUDGETS)}, not {model.name}")
    yield "## Searching\n\nThe columns after the drift are speed-ups over the original."
    for model in setting.models:
        yield measure_model(setting, model)
