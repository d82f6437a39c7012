"""Has a released program fill both stores, kills it, and keeps them for test_upgrade.py.

Usage: ONNXFUSE_BIN=PROGRAM python -m tests.integration.record_stores tests/e2e/stores/RELEASE
"""

import hashlib
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tests.e2e.jobs import LocalStore, ended, job_of, killed_afterwards, listed
from tests.e2e.models import GELU, gelu_model, with_external_data
from tests.e2e.peer import Peer, reply, running_peer
from tests.e2e.service import Service, wait_until
from tests.e2e.stores import outgoing_flags, send
from tests.e2e.verifying import npz
from tests.integration.postgres import running_postgres
from tests.integration.replicas.cluster import BUCKET, Cluster
from tests.integration.seaweed import running_seaweed

WIDE = 92  # Smaller weights are not quantized.
MODEL = [("model", "gelu.onnx")]
SPLIT = [("model", "split.onnx"), ("data", "a.bin"), ("data", "b.bin")]
INPUTS = [*MODEL, ("verify_inputs", "inputs.npz")]
FOLDER = [("model", "gelu.onnx"), ("model", "near_miss.onnx")]
SAMPLED = [("model", "wide.onnx"), ("samples", "samples.npz")]
RESHAPED = {"outputs": "y", "shapes": "B=2", "runtime": "1.22"}
QUANTIZED = {"passes": "default,int8", "quantize_keep": "Gemm"}
LOSSY = {"passes": "default,float16", "float16_keep": "Erf,p", "target": "cuda", "opset": "20"}


def form(parts: list[tuple[str, str]], **fields: str) -> dict[str, Any]:
    return {"parts": parts, "fields": fields}


def ending_requests(peer: Peer) -> dict[str, Any]:
    model_url, callback_url = peer.at("/m.onnx", reply(body=GELU)), peer.at("/told", reply(204))
    return {
        "defaults": form(MODEL),
        "body": {"body": "gelu.onnx", "query": {"passes": "gelu,cleanup", "require": "gelu"}},
        "tar": form(SPLIT, external_data="always", assume="right_padding,batch_1"),
        "lossy": form(MODEL, **LOSSY),
        "preset": form(MODEL, options='{"passes": ["O2"], "target": "cpu"}'),
        "verified": form(INPUTS, verify="true", verify_tolerance="0.003", verify_timing="true"),
        "urls": form([], model_url=model_url, callback_url=callback_url),
        "folder": form(FOLDER, data_name="*_data", external_data="always"),
        "reshaped": form(MODEL, **RESHAPED),
        "quantized": form(SAMPLED, **QUANTIZED),
        "searched": form(SAMPLED, max_drift="0.05", drift="cosine"),
        "no model": form([("model", "a.bin")]),
        "requirement": form([("model", "near_miss.onnx")], require="gelu"),
    }


WAITING = {
    "queued": form(MODEL, target="onnx", passes="default,-cleanup"),
    "queued with data": form(SPLIT, external_data="always"),
    "queued with inputs": form(INPUTS, verify="true", verify_tolerance="1e-4"),
    "queued lossy": form(MODEL, **LOSSY),
    "queued folder": form(FOLDER),
    "queued reshaped": form(MODEL, **RESHAPED),
    "queued with samples": form(SAMPLED, **QUANTIZED),
    "cancelled": form(MODEL, passes="[]"),
}


def write_uploads(uploads: Path) -> None:
    split, data = with_external_data("a.bin", "b.bin")
    files = {
        "gelu.onnx": GELU,
        "near_miss.onnx": gelu_model(half=0.6).SerializeToString(),
        "wide.onnx": gelu_model(width=WIDE).SerializeToString(),
        "samples.npz": npz(x=np.random.default_rng(0).standard_normal((8, WIDE), np.float32)),
        "split.onnx": split,
        "inputs.npz": npz(x=np.linspace(-2, 2, 16, dtype=np.float32).reshape(2, 8)),
    }
    uploads.mkdir(parents=True)
    for name, content in (files | data).items():
        (uploads / name).write_bytes(content)


class HeldPython:
    """A verify_python that does not start while it is held."""

    def __init__(self, folder: Path) -> None:
        self.path, self.hold, self.waits = folder / "python", folder / "hold", folder / "waits"
        self.path.write_text(
            f"#!/bin/sh\nwhile [ -e {self.hold} ]; do touch {self.waits}; sleep 0.05; done\n"
            f'exec {sys.executable} "$@"\n'
        )
        self.path.chmod(0o755)


def answers_about(service: Service, job_id: str) -> dict[str, Any]:
    answers: dict[str, Any] = {"job": job_of(service, job_id)}
    for route in ("report", "block", "model"):
        response = service.request("GET", f"/jobs/{job_id}/{route}")
        if response.ok and route == "model":
            answers["model_sha256"] = hashlib.sha256(response.content).hexdigest()
        elif response.ok:
            answers[route] = response.json()
    return answers


def fill(
    service: Service, store: LocalStore | Cluster, uploads: Path, peer: Peer, python: HeldPython
) -> list[dict[str, Any]]:
    """The jobs, newest first. It ends by killing the service."""
    sent: dict[str, dict[str, Any]] = {}

    def submit(key: str, request: dict[str, Any]) -> str:
        job_id: str = send(service, uploads, key, request).json()["id"]
        sent[job_id] = {"key": key, "request": request}
        return job_id

    for key, request in ending_requests(peer).items():
        ended(service, submit(key, request))
    wait_until(lambda: peer.heard_at("/told"))
    service.optimize().raise_for_status()
    python.hold.touch()
    submit("verifying", form(MODEL, verify="true"))
    wait_until(python.waits.exists)
    with store.held_in_queue():
        ids = {key: submit(key, request) for key, request in WAITING.items()}
        service.request("DELETE", f"/jobs/{ids['cancelled']}").raise_for_status()
        jobs = [sent.get(job_id, {}) | answers_about(service, job_id) for job_id in listed(service)]
        service.process.kill()
        service.process.wait()
    return jobs


@contextmanager
def surroundings() -> Iterator[tuple[Path, Peer, HeldPython, list[str]]]:
    with tempfile.TemporaryDirectory() as folder, running_peer() as peer:
        python = HeldPython(Path(folder))
        flags = [
            "--workers=1",
            f"--verify-python={python.path}",
            *outgoing_flags(Path(folder), peer.url),
        ]
        yield Path(folder), peer, python, flags


def keep(folder: Path, jobs: list[dict[str, Any]], dump: list[str]) -> None:
    (folder / "jobs.json").write_text("[\n" + ",\n".join(map(json.dumps, jobs)) + "\n]\n")
    (folder / "dump.sql").write_text("\n".join(dump) + "\n")


def record_sqlite(release: Path) -> None:
    with surroundings() as (scratch, peer, python, flags):
        with killed_afterwards(scratch / "data", *flags) as service:
            jobs = fill(service, LocalStore(scratch / "data"), release / "uploads", peer, python)
        shutil.copytree(scratch / "data/jobs/files", release / "sqlite/files")
        with closing(sqlite3.connect(scratch / "data/jobs/jobs.db")) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            dump = [*database.iterdump(), f"PRAGMA user_version = {version};"]
        keep(release / "sqlite", jobs, dump)


def dump_postgres(cluster: Cluster) -> list[str]:
    flags = ["--schema=onnxfuse", "--inserts", "--no-owner", cluster.postgres.url(cluster.name)]
    dump = subprocess.check_output([cluster.postgres.programs / "pg_dump", *flags], text=True)
    # Comments, and commands that only psql knows.
    return [line for line in dump.splitlines() if line and not line.startswith(("--", "\\"))]


def record_postgres(release: Path) -> None:
    with (
        surroundings() as (scratch, peer, python, flags),
        running_postgres() as postgres,
        running_seaweed(scratch / "s3") as seaweed,
        Cluster(postgres, seaweed, scratch) as cluster,
    ):
        seaweed.create_bucket(BUCKET)
        jobs = fill(cluster.start(*flags), cluster, release / "uploads", peer, python)
        files = release / "postgres/files"
        files.mkdir(parents=True)
        for key in seaweed.keys(BUCKET, cluster.key("")):
            (files / key.removeprefix(cluster.key(""))).write_bytes(seaweed.get(BUCKET, key))
        keep(release / "postgres", jobs, dump_postgres(cluster))


if __name__ == "__main__":
    write_uploads(Path(sys.argv[1]) / "uploads")
    record_sqlite(Path(sys.argv[1]))
    record_postgres(Path(sys.argv[1]))
