"""The service under load: many clients at once, idle ones, a long run, and a large store."""

import gzip
import http.client
import io
import os
import resource
import statistics
import tarfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import cycle, islice
from multiprocessing import get_context

from . import listing, markdown, service_model
from .servers import Server, exchange, fresh_service
from .setting import BenchmarkError, Setting

CLIENTS, ROUNDS = 64, 10
WARM_UP_REQUESTS, REQUESTS = 1000, 20_000
IDLE_CONNECTIONS, IDLE_PROBES = 1000, 20
TIMEOUT_SECONDS = 120


def crowd_outcomes(server: Server, started: threading.Event, niceness: int) -> Counter[str]:
    """Each client has a model of its own, so that an answer to another's request is wrong."""
    models = [service_model.in_one_file(4, 256, seed) for seed in range(CLIENTS)]
    answers = [exchange(server, "/optimize", model) for model in models]
    together = threading.Barrier(CLIENTS, timeout=TIMEOUT_SECONDS)
    os.nice(niceness)
    started.set()

    def outcome(client: int) -> str:
        together.wait()
        try:
            answer = exchange(server, "/optimize", models[client])
        except (OSError, http.client.HTTPException):
            return "other"
        if answer[0] == 429:
            return "429"
        return "correct" if answer[0] == 200 and answer == answers[client] else "other"

    with ThreadPoolExecutor(CLIENTS) as clients:
        return Counter(each for _ in range(ROUNDS) for each in clients.map(outcome, range(CLIENTS)))


def time_probe(server: Server) -> float:
    start = time.perf_counter()
    if exchange(server, "/healthz")[0] != 200:
        raise BenchmarkError("/healthz failed under load")
    return time.perf_counter() - start


def crowd_row(setting: Setting, niceness: int) -> list[str]:
    # The clients get a process of their own, or the probe would be timing Python's lock.
    spawn = get_context("spawn")
    with (
        fresh_service(setting) as server,
        spawn.Manager() as manager,
        ProcessPoolExecutor(1, spawn) as other,
    ):
        started = manager.Event()
        running = other.submit(crowd_outcomes, server, started, niceness)
        started.wait(TIMEOUT_SECONDS)
        probes = []
        while not running.done():
            probes.append(time_probe(server) * 1000)
            time.sleep(0.01)
        outcomes, peak = running.result(), server.peak_bytes()
    row = [f"{CLIENTS}, at nice {niceness}"]
    row += [str(outcomes[key]) for key in ("correct", "429", "other")]
    row += [f"{statistics.median(probes):.1f}", f"{max(probes):.1f}", markdown.megabytes(peak)]
    return row


def crowd(setting: Setting) -> str:
    """Clients on this machine either take processors from the service, or yield and press less."""
    header = ["Clients", "Correct", "429", "Other", "/healthz ms, median", "Slowest", "Peak MB"]
    rows = [crowd_row(setting, niceness) for niceness in (0, 19)]
    return markdown.table(header, rows)


def idle(setting: Setting) -> str:
    """Each connection has had one answer, and its client never closes it."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    answered = 0
    with fresh_service(setting) as server, ExitStack() as clients:
        for _ in range(IDLE_CONNECTIONS):
            client = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=1)
            clients.enter_context(closing(client))
            with suppress(OSError, http.client.HTTPException):
                client.request("GET", "/healthz")
                response = client.getresponse()
                response.read()
                answered += response.status == 200
        slowest = max(time_probe(server) for _ in range(IDLE_PROBES))
        peak = server.peak_bytes()
    row = [
        f"{IDLE_CONNECTIONS:,}",
        f"{answered:,}",
        f"{slowest * 1000:.1f}",
        markdown.megabytes(peak),
    ]
    header = ["Idle connections", "Answered", "/healthz ms, slowest", "Peak MB"]
    return markdown.table(header, [row])


def tar_of(model: bytes) -> bytes:
    stream = io.BytesIO()
    member = tarfile.TarInfo("model.onnx")
    member.size = len(model)
    with tarfile.open(fileobj=stream, mode="w") as tar:
        tar.addfile(member, io.BytesIO(model))
    return stream.getvalue()


def mixed_requests() -> list[tuple[str, bytes | None, int]]:
    """Each is a path, a body and the status that it must get."""
    model = service_model.in_one_file(2, 32)
    return [
        ("/optimize", model, 200),
        ("/optimize?external_data=always", gzip.compress(tar_of(model)), 200),
        ("/inspect", model, 200),
        ("/metrics", None, 200),
        ("/optimize", model[:-100], 422),
        ("/optimize", b"<html>", 422),
        ("/optimize?require=layer_norm", model, 422),
        ("/optimize", tar_of(model)[:2000], 400),
        ("/optimize?passes=gleu", model, 400),
        ("/nowhere", None, 404),
    ]


def footprint_after(server: Server, count: int) -> tuple[int, int]:
    for path, body, expected in islice(cycle(mixed_requests()), count):
        status, answer = exchange(server, path, body)
        if status != expected:
            raise BenchmarkError(f"{path} gave {status}, not {expected}: {answer[:200]!r}")
    time.sleep(0.5)  # The last connection's thread ends after its answer.
    return server.resident_bytes(), server.descriptors()


def long_run(setting: Setting) -> str:
    steps = [WARM_UP_REQUESTS, REQUESTS // 2, REQUESTS // 2]
    with fresh_service(setting) as server:
        footprints = [footprint_after(server, count) for count in steps]
    rows = [
        [f"{sum(steps[: index + 1]):,}", f"{resident / 1e6:.1f}", str(descriptors)]
        for index, (resident, descriptors) in enumerate(footprints)
    ]
    return markdown.table(["Mixed requests so far", "Resident MB", "Descriptors"], rows)


def run(setting: Setting) -> Iterator[str]:
    yield "## The service"
    yield crowd(setting)
    yield idle(setting)
    yield long_run(setting)
    yield listing.table(setting)
