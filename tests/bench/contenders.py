"""Loads and judges the versions of a model whose inference is compared."""

import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from . import latency, peer_cache, peers
from .equality import Reference, Verdict
from .feeds import Batch
from .latency import Clock
from .models import Model
from .setting import BenchmarkError, Setting
from .workloads import ASSUMPTIONS

Role = Literal["original", "ours", "assuming", "variant", "peer"]

ORIGINAL = "original"
TWIN = "original again"


@dataclass(frozen=True)
class Contender:
    """One version of a model. It has no session if it could not be made, loaded or run."""

    name: str
    role: Role
    verdict: Verdict
    session: Any = None


def load(
    name: str, role: Role, path: Path, reference: Reference, clock: Clock, batches: Sequence[Batch]
) -> Contender:
    """Judges the very session that is timed, with the runtime's own fusions in it."""
    try:
        session = latency.open_session(path, clock)
        return Contender(name, role, reference.compare(session, batches), session)
    except Exception as error:  # The runtime's errors share no other base.
        return Contender(name, role, Verdict(equal=False, detail=f"does not run: {error}"))


def keeps_promises(batch: Batch, flags: str) -> bool:
    if "batch_1" in flags and batch.rows > 1:
        return False
    return not ("right_padding" in flags and batch.padding == "left")


def ours(
    setting: Setting, model: Model, reference: Reference, clock: Clock, role: Role, flags: str
) -> Contender:
    output = setting.scratch / "result.onnx"
    command = [setting.program, "optimize", model.path, "-o", output, *shlex.split(flags)]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchmarkError(f"onnxfuse {flags} failed on {model.name}: {done.stderr.strip()}")
    batches = [batch for batch in reference.feeds if keeps_promises(batch, flags)]
    contender = load(f"`{flags}`" if flags else "onnxfuse", role, output, reference, clock, batches)
    # A file that stayed would be flushed to disk while we measure.
    output.unlink()
    return contender


def peer(
    setting: Setting, model: Model, reference: Reference, clock: Clock, name: str
) -> Contender:
    try:
        path = peer_cache.fetch(setting, name, model, partial(peers.command, name, model)).path
    except BenchmarkError as error:
        return Contender(name, "peer", Verdict(equal=False, detail=str(error)))
    return load(name, "peer", path, reference, clock, list(reference.feeds))


def our_roles(setting: Setting, model: Model) -> dict[str, Role]:
    """Maps the flags of each run of onnxfuse to its role."""
    roles: dict[str, Role] = {"": "ours"}
    if model.name in ASSUMPTIONS:
        roles[ASSUMPTIONS[model.name]] = "assuming"
    for flags in setting.variants:
        roles.setdefault(flags, "variant")
    return roles


def gather(setting: Setting, model: Model, reference: Reference, clock: Clock) -> list[Contender]:
    """Returns the original twice, our results, then the peers'."""
    # The originals are judged too, so that every session has the same history when it is timed.
    found = [
        load(name, "original", model.path, reference, clock, list(reference.feeds))
        for name in (ORIGINAL, TWIN)
    ]
    if not all(original.session for original in found):
        raise BenchmarkError(f"{model.name} {found[0].verdict.detail}")
    for flags, role in our_roles(setting, model).items():
        found.append(ours(setting, model, reference, clock, role, flags))
    if setting.with_peers:
        found += [peer(setting, model, reference, clock, name) for name in peers.PEERS]
    return found
