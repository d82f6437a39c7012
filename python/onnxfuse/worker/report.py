"""The report's `sets`: for each output, the worse of its findings in the two modes."""

import json
from dataclasses import replace
from typing import Any

from onnxfuse.worker.comparison import severity
from onnxfuse.worker.findings import WITH_DEFAULTS
from onnxfuse.worker.trial import Finding, Mode, Trial, brief

MAX_SETS_BYTES = 900_000


def reported_sets(trials: list[Trial]) -> list[dict[str, Any]]:
    """If the report would be too long, each set keeps its worst outputs."""
    findings = [_findings(trial) for trial in trials]
    limit = max(map(len, findings), default=0)
    while True:
        sets = [
            _set(trial.name, trial.skipped, _worst(each, limit))
            for trial, each in zip(trials, findings, strict=True)
        ]
        sets += _skipped_by_default(trials)
        if len(json.dumps(sets)) <= MAX_SETS_BYTES or limit == 0:
            return sets
        limit //= 2


def _findings(trial: Trial) -> dict[str, Finding]:
    plain, default = (trial.runs[m].findings if m in trial.runs else {} for m in Mode)
    return {name: _worse(finding, default.get(name)) for name, finding in plain.items()}


def _worse(plain: Finding, default: Finding | None) -> Finding:
    if default is None or not plain.ok:
        return plain
    if default.ok:
        return replace(max(plain, default, key=severity), note=plain.note or default.note)
    return replace(default, note=f"Only {WITH_DEFAULTS}. {default.note or ''}".strip())


def _worst(findings: dict[str, Finding], limit: int) -> dict[str, Finding]:
    if len(findings) <= limit:
        return findings
    return dict(sorted(findings.items(), key=lambda each: severity(each[1]), reverse=True)[:limit])


def _skipped_by_default(trials: list[Trial]) -> list[dict[str, Any]]:
    ran = [trial for trial in trials if not trial.skipped]
    reasons = {trial.skipped_by_default for trial in ran}
    if len(reasons) == 1 and None not in reasons:
        return [_set(f"every set, {WITH_DEFAULTS}", reasons.pop(), {})]
    return [
        _set(f"{trial.name}, {WITH_DEFAULTS}", trial.skipped_by_default, {})
        for trial in ran
        if trial.skipped_by_default
    ]


def _set(name: str, skipped: str | None, findings: dict[str, Finding]) -> dict[str, Any]:
    outputs = [
        {"name": brief(output), "error": each.error, "ok": each.ok, "note": each.note}
        for output, each in findings.items()
    ]
    return {"name": brief(name), "skipped": skipped, "outputs": outputs}
