"""The routes under /jobs. tests/integration/replicas runs these on the other store."""

import io
import json
import sqlite3
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import requests

from tests.e2e.jobs import ended, held_in_queue, held_running, job_of, listed, submit
from tests.e2e.models import GELU, gelu_model, with_external_data
from tests.e2e.service import counts, detail, serving, wait_until
from tests.support.program import HANG_TIMEOUT_S

NEAR_MISS = gelu_model(half=0.6).SerializeToString()


def get(service, job_id, part, **headers):
    return service.request("GET", f"/jobs/{job_id}/{part}", headers=headers)


def post_with_key(service, key, model=GELU, **params):
    headers = {"Idempotency-Key": key}
    return service.request("POST", "/jobs", data=model, params=params, headers=headers)


def events_of(service, job_id):
    url = f"{service.url}/jobs/{job_id}/events"
    with requests.get(url, stream=True, timeout=HANG_TIMEOUT_S, proxies={"http": ""}) as response:
        for line in response.iter_lines(decode_unicode=True):
            field, _, value = line.partition(": ")
            if field == "event":
                name = value
            elif field == "data":
                yield name, json.loads(value)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"passes": "[]"},
        {"target": "cuda", "assume": "batch_1", "require": "gelu"},
        {"opset": "23", "passes": "float16", "float16_keep": "Erf,Div"},
    ],
)
def test_job_gives_what_optimize_gives(service, options):
    accepted = service.request("POST", "/jobs", data=GELU, params=options)
    job_id = accepted.json()["id"]
    assert (accepted.status_code, accepted.json()["state"]) == (202, "queued")
    assert accepted.headers["Location"] == f"/jobs/{job_id}"

    job = ended(service, job_id)
    direct = service.optimize(**options)
    model = get(service, job_id, "model")
    assert (job["state"], job["attempts"], job["error"]) == ("succeeded", 1, None)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert model.content == direct.content
    assert job["result"]["bytes"] == len(direct.content)
    assert job["counters"] == counts(model) == counts(direct)
    untimed = {"timings_ms": None}
    assert get(service, job_id, "report").json() | untimed == service.report(**options) | untimed


def test_data_files_go_in_and_a_tar_comes_out(service):
    model, data = with_external_data("a/w.bin", "b/w.bin")
    request = {
        "files": [("model", ("m.onnx", model)), *(("data", item) for item in data.items())],
        "data": {"external_data": "always"},
    }
    job_id = service.request("POST", "/jobs", **request).json()["id"]
    assert ended(service, job_id)["state"] == "succeeded"

    def members(response):
        if response.headers["Content-Type"] != "application/x-tar":
            return response.content
        with tarfile.open(fileobj=io.BytesIO(response.content)) as tar:
            return {m.name: tar.extractfile(m).read() for m in tar if m.name != "report.json"}

    assert members(get(service, job_id, "model")) == members(service.post(**request))


def test_large_weights_asked_to_be_external_give_a_tar(service):
    job_id = submit(service, gelu_model(width=64).SerializeToString(), external_data="always")
    assert ended(service, job_id)["result"]["media_type"] == "application/x-tar"
    with tarfile.open(fileobj=io.BytesIO(get(service, job_id, "model").content)) as tar:
        assert set(tar.getnames()) == {"model.onnx", "model.onnx.data", "report.json"}


def test_bad_model_fails_its_job(service):
    job = ended(service, submit(service, GELU[:-3]))
    assert (job["state"], job["error"]["code"], job["result"]) == ("failed", "invalid_model", None)
    for part in ("model", "report"):
        assert job["error"]["detail"] in detail(get(service, job["id"], part), 409, "no_result")


def test_unmet_requirement_keeps_the_report_but_no_model(service):
    job = ended(service, submit(service, NEAR_MISS, require="gelu"))
    assert job["error"]["unmet"] == [{"pass": "gelu", "cause": "declined"}]
    assert get(service, job["id"], "report").json()["counters"]["gelu"] == 0
    assert "failed" in detail(get(service, job["id"], "model"), 409, "no_result")


def test_bad_option_makes_no_job(service):
    before = listed(service, limit=1)
    response = service.request("POST", "/jobs", data=GELU, params={"target": "tpu"})
    assert "tpu" in detail(response, 400, "invalid_option")
    assert listed(service, limit=1) == before


def test_optimize_is_recorded_without_its_model(service):
    response = service.optimize()
    job = job_of(service, response.headers["X-Job-Id"])
    assert (job["state"], job["source"], job["result"]) == ("succeeded", "optimize", None)
    assert get(service, job["id"], "report").json()["counters"] == counts(response)
    assert "POST /jobs" in detail(get(service, job["id"], "model"), 409, "no_result")

    refused = service.optimize(NEAR_MISS, require="gelu")
    assert job_of(service, refused.headers["X-Job-Id"])["error"]["code"] == "requirement_unmet"


@pytest.mark.parametrize("part", ["", "/model", "/report", "/events"])
def test_unknown_job(service, part):
    assert "no job" in detail(service.request("GET", f"/jobs/{'0' * 32}{part}"), 404, "not_found")


def test_ranges(service):
    job_id = ended(service, submit(service))["id"]
    whole = get(service, job_id, "model")
    size = len(whole.content)
    for text, start, end in [
        ("0-0", 0, 1),
        ("10-", 10, size),
        ("-7", size - 7, size),
        ("-99999", 0, size),
        (f"5-{10**30}", 5, size),
    ]:
        part = get(service, job_id, "model", Range=f"bytes={text}")
        assert (part.status_code, part.content) == (206, whole.content[start:end])
        assert part.headers["Content-Range"] == f"bytes {start}-{end - 1}/{size}"
    for text in (f"bytes={size}-", "bytes=-0"):
        refusal = get(service, job_id, "model", Range=text)
        assert str(size) in detail(refusal, 416, "range_not_satisfiable")
        assert refusal.headers["Content-Range"] == f"bytes */{size}"
    for ignored in ("bytes=5-2", "bytes=0-1,4-5", "bytes=-", "bytes=", "lines=1-2"):
        assert get(service, job_id, "model", Range=ignored).content == whole.content
    for tag, status in [(whole.headers["ETag"], 206), ('"other"', 200)]:
        headers = {"Range": "bytes=1-", "If-Range": tag}
        assert get(service, job_id, "model", **headers).status_code == status


def test_list_is_paged_and_filtered(store):
    with store.serving() as service:
        good = [ended(service, submit(service))["id"] for _ in range(4)]
        bad = ended(service, submit(service, GELU[:-3]))["id"]
        direct = service.optimize().headers["X-Job-Id"]
        pages, cursor = [], None
        for _ in range(3):
            page = service.request("GET", "/jobs", params={"limit": 2, "cursor": cursor}).json()
            pages += [job["id"] for job in page["jobs"]]
            cursor = page["next"]
        assert (pages, cursor) == ([direct, bad, *reversed(good)], None)
        assert listed(service, state="failed") == [bad]
        assert listed(service, source="optimize") == [direct]
        assert listed(service, state="succeeded", source="jobs") == good[::-1]


@pytest.mark.parametrize(
    "query", ["state=done", "source=", "limit=0", "limit=501", "limit=1%00", "cursor=-1", "page=2"]
)
def test_bad_list_parameter(service, query):
    response = service.request("GET", f"/jobs?{query}")
    assert query.partition("=")[0] in detail(response, 400, "invalid_request")


def test_idempotency_key_gives_one_job(service):
    with ThreadPoolExecutor(8) as clients:
        answers = list(clients.map(lambda _: post_with_key(service, "once"), range(8)))
    (job_id,) = {answer.json()["id"] for answer in answers}
    assert {(a.status_code, a.headers["X-Job-Id"]) for a in answers} == {(202, job_id)}
    assert ended(service, job_id)["attempts"] == 1

    assert len(NEAR_MISS) == len(GELU)
    assert job_id in detail(post_with_key(service, "once", NEAR_MISS), 422, "key_reused")
    assert job_id in detail(post_with_key(service, "once", target="cuda"), 422, "key_reused")
    assert "255" in detail(post_with_key(service, "k" * 256), 400, "invalid_request")

    service.request("DELETE", f"/jobs/{job_id}")
    assert post_with_key(service, "once").json()["id"] != job_id


def test_full_queue_refuses_before_the_body_but_not_a_repeat(store):
    with store.serving("--max-queued-jobs", "1") as service, store.held_in_queue():
        job_id = post_with_key(service, "first").json()["id"]
        with service.connect() as client:
            head = "POST /jobs HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
            client.sendall(f"{head}Content-Length: 999\r\n\r\n".encode())
            assert client.recv(12) == b"HTTP/1.1 429"
        assert post_with_key(service, "first").json()["id"] == job_id
        assert "queued" in detail(get(service, job_id, "model"), 409, "not_finished")

        assert service.request("DELETE", f"/jobs/{job_id}").json()["state"] == "cancelled"
        assert not store.stray_files()
        assert post_with_key(service, "second").status_code == 202


def test_name_need_not_be_text(service):
    body = b'--b\r\nContent-Disposition: form-data; name="model"; filename="m\xff.onnx"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    accepted = service.request(
        "POST", "/jobs", data=body + GELU + b"\r\n--b--\r\n", headers=headers
    )
    job = ended(service, accepted.json()["id"])
    assert (job["state"], job["name"][0], job["name"][-5:]) == ("succeeded", "m", ".onnx")


def test_oldest_results_make_room(store):
    with store.serving("--retention-bytes", "1") as service:
        newest = [ended(service, submit(service))["id"] for _ in range(2)][-1]
        wait_until(lambda: listed(service) == [newest])
        assert get(service, newest, "model").status_code == 200
    assert not store.stray_files()


def test_delete_removes_an_ended_job(service):
    job_id = ended(service, submit(service))["id"]
    assert service.request("DELETE", f"/jobs/{job_id}").status_code == 204
    assert service.request("DELETE", f"/jobs/{job_id}").status_code == 404
    assert not list(service.data_dir.rglob(f"{job_id}*"))


def test_running_job_is_cancelled(store):
    with store.serving("--workers", "1") as service:
        with ExitStack() as hold:
            with store.held_in_queue():
                job_id = submit(service)
                hold.enter_context(store.held_running(job_id))
            following = submit(service)
            wait_until(lambda: listed(service, state="running") == [job_id])
            assert service.request("DELETE", f"/jobs/{job_id}").json()["state"] == "cancelled"
        assert ended(service, following)["state"] == "succeeded"
        assert job_of(service, job_id)["state"] == "cancelled"
        assert "cancelled" in detail(get(service, job_id, "model"), 409, "no_result")
    assert not store.stray_files()


def test_events_follow_a_job_to_its_end(tmp_path):
    with serving(tmp_path, "--workers", "1") as service:
        with ExitStack() as hold, closing(sqlite3.connect(tmp_path / "jobs/jobs.db")) as database:
            with held_in_queue(tmp_path):
                job_id = submit(service)
                hold.enter_context(held_running(tmp_path, job_id))
                events = events_of(service, job_id)
                assert next(events) == ("state", job_of(service, job_id))
            assert next(events)[1]["state"] == "running"
            database.execute("BEGIN IMMEDIATE")  # The job can now run, but not store its end.
            hold.close()
            assert next(events)[0] == "progress"
        *progress, last = events
        assert last == ("state", ended(service, job_id))
        assert all(name == "progress" and at["done"] <= at["total"] for name, at in progress)
        assert get(service, job_id, "events").text.count("event: state") == 1


def test_stop_ends_a_stream_of_events(store):
    with store.serving() as service, store.held_in_queue():
        events = events_of(service, submit(service))
        assert next(events)[1]["state"] == "queued"
        service.process.terminate()
        assert list(events) == []
        assert service.process.wait(HANG_TIMEOUT_S) == 0


def test_a_key_follows_the_words_for_passes_when_their_meaning_changes(store, tmp_path_factory):
    def serving_with(preset):
        config = tmp_path_factory.mktemp("config") / "onnxfuse.ini"
        config.write_text(f"[presets]\nmine = {preset}\n")
        return store.serving("--config", str(config))

    with serving_with("gelu") as service:
        job_id = post_with_key(service, "key", passes="mine").json()["id"]
    with serving_with("gelu, cleanup") as service:
        for same in ("mine", "gelu"):
            assert post_with_key(service, "key", passes=same).json()["id"] == job_id
        for other in ({"passes": "gelu,cleanup"}, {}, {"passes": "mine", "token": "last"}):
            assert job_id in detail(post_with_key(service, "key", **other), 422, "key_reused")
