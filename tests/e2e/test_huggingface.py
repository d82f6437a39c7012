"""The Hugging Face hook, against a hub and a CDN on loopback."""

import hashlib
import json

import pytest

from tests.e2e.hub import answering, deliver, entry_of, jobs_of, listing_of, running_hub
from tests.e2e.jobs import listed
from tests.e2e.models import FUSED_OPS, GELU, gelu_model, op_types, weights_of, with_external_data
from tests.e2e.sampled import HUGE, SMALL, SQUARE, saw_overflow
from tests.e2e.service import run, serving
from tests.e2e.verifying import PYTHON

RULES = """
[rule verified]
hook = huggingface
match = unused/*, verified/*

[rule sampled]
hook = huggingface
match = sampled/*
passes = float16
samples_artifact = real/samples.npz
verify = false

[rule team]
hook = huggingface
match = team/*/*[!0-9].onnx
verify = false
"""
WIDE = gelu_model(width=16).SerializeToString()


@pytest.fixture(scope="module")
def hub():
    with running_hub() as running:
        yield running


@pytest.fixture(scope="module")
def hooked(hub, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "onnxfuse.ini"
    config.write_text(hub.settings() + "max_upload_bytes = 100000\n" + RULES)
    with serving(tmp_path_factory.mktemp("data"), "--config", config, *PYTHON) as service:
        yield service


def result_of(service, job):
    assert job["state"] == "succeeded", job
    return service.request("GET", f"/jobs/{job['id']}/model").content


def failure_of(job):
    assert job["state"] == "failed", job
    return f"{job['error']['code']}: {job['error']['detail']}"


def test_a_push_is_optimized_and_verified_and_the_cdn_gets_no_token(hub, hooked):
    model, data = with_external_data("model.onnx_data", "./more//w #1.bin")
    files = {
        "onnx/model.onnx": model,
        "onnx/model.onnx_data": data["model.onnx_data"],
        "onnx/more/w #1.bin": data["./more//w #1.bin"],
    }
    job = jobs_of(hooked, hub.push("verified/bert", files))["onnx/model.onnx"]
    result = result_of(hooked, job)
    assert (op_types(result), weights_of(result)) == (FUSED_OPS, weights_of(GELU))
    assert (job["source"], job["name"]) == ("huggingface", "verified/bert/onnx/model.onnx")
    assert job["origin"]["commit"] == hub.heads["verified/bert"]
    report = hooked.request("GET", f"/jobs/{job['id']}/report").json()
    assert report["verification"]["verdict"] == "verified"
    assert set(hub.cdn_authorizations) == {None}


def test_a_rule_takes_its_samples_from_beside_the_model(hub, hooked):
    def job_after(files):
        return jobs_of(hooked, hub.push("sampled/net", files))["a/m.onnx"]

    assert "real/samples.npz, is not in the model's folder" in failure_of(
        job_after({"a/m.onnx": SQUARE, "real/samples.npz": SMALL})
    )
    for samples in (SMALL, HUGE):
        job = job_after({"a/real/samples.npz": samples})
        report = hooked.request("GET", f"/jobs/{job['id']}/report").json()
        assert saw_overflow(report) == (samples == HUGE)


def test_each_matching_model_on_every_page_gets_a_job(hub, hooked):
    wanted = ["a.onnx", "git/small.onnx", "z/ü ?%41#.onnx"]
    others = ["README.md", "b.bin", "c_q4.onnx", "../up.onnx", "x//y.onnx", "x/./y.onnx"]
    jobs = jobs_of(hooked, hub.push("team/many", dict.fromkeys(wanted + others, GELU)))
    assert sorted(jobs) == wanted
    assert [op_types(result_of(hooked, job)) for job in jobs.values()] == [FUSED_OPS] * 3


def test_only_a_change_of_content_is_redone(hub, hooked):
    def ids_after(files):
        jobs = jobs_of(hooked, hub.push("team/edits", files))
        assert {job["state"] for job in jobs.values()} == {"succeeded"}
        return jobs["a/m.onnx"]["id"], jobs["b/m.onnx"]["id"]

    model, data = with_external_data("one", "two")
    first = ids_after(
        {"a/m.onnx": model, "a/one": data["one"], "a/two": data["two"], "b/m.onnx": GELU}
    )
    downloads = len(hub.downloads)
    assert ids_after({"README.md": b"new", "a/README.md": b"new", "a/config.json": b"{}"}) == first
    assert len(hub.downloads) == downloads
    retrained = ids_after({"a/two": data["one"]})
    assert (retrained[0] == first[0], retrained[1] == first[1]) == (False, True)
    widened = ids_after({"b/m.onnx": WIDE})
    assert (widened[0] == retrained[0], widened[1] == first[1]) == (True, False)


@pytest.mark.parametrize("is_forced", [False, True])
def test_a_revert_gets_a_job_of_its_own(hub, hooked, is_forced):
    repo = f"team/revert-{is_forced}"
    for model in (GELU, WIDE):
        jobs_of(hooked, hub.push(repo, {"m.onnx": model}))
    event = hub.push(repo, {"m.onnx": GELU})
    if is_forced:
        del hub.commits[repo, event["updatedRefs"][0]["oldSha"]]
    job = jobs_of(hooked, event)["m.onnx"]
    assert job["origin"]["commit"] == hub.heads[repo]
    assert weights_of(result_of(hooked, job)) == weights_of(GELU)


def test_a_replay_adds_no_job(hub, hooked):
    event = hub.push("team/replay", {"m.onnx": GELU})
    jobs = jobs_of(hooked, event)
    before = listed(hooked)
    assert jobs_of(hooked, event) == jobs
    assert listed(hooked) == before


def test_a_commit_without_a_model_says_so(hub, hooked):
    listing = listing_of(hooked, hub.push("stranger/model", {"m.onnx": GELU}))
    assert listing["origin"]["skipped"] == "no rule matches an .onnx file of the commit"


@pytest.mark.parametrize("secret", [None, "", "hub-webhook-secre", "hub-webhook-secrets"])
def test_a_wrong_secret_is_refused(hub, hooked, secret):
    before = listed(hooked)
    assert deliver(hooked, hub.push("team/forged", {"m.onnx": GELU}), secret).status_code == 401
    assert listed(hooked) == before


def ref(name="refs/heads/main", old=None, new="a" * 40):
    return {"updatedRefs": [{"ref": name, "oldSha": old, "newSha": new}]}


def named(name):
    return {"repo": {"type": "model", "name": name}}


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"repo": {"type": "dataset", "name": "team/x"}}, 200, "not a model's"),
        ({"event": {"scope": "discussion", "action": "create"}}, 200, "no new commit"),
        ({"updatedRefs": None}, 200, "no new commit"),
        (ref("refs/pr/1"), 200, "no new commit"),
        (ref("refs/tags/main"), 200, "no new commit"),
        (ref(old="a" * 40, new=None), 200, "no new commit"),
        (ref(new="main"), 400, "commit's hash"),
        (ref(old="../x"), 400, "commit's hash"),
        ({"event": 1}, 400, "event.scope"),
        *[
            (named(name), 400, "OWNER/REPO")
            for name in ("team", "team/..", "../x", "/x", "a/b/c", "a/b?c", "a@b/c", "a/%2e", 7)
        ],
    ],
)
def test_other_events_start_nothing(hub, hooked, change, status, words):
    before = listed(hooked)
    response = deliver(hooked, hub.push("team/other", {"m.onnx": GELU}) | change)
    assert (response.status_code, listed(hooked)) == (status, before)
    assert words in response.text


@pytest.mark.parametrize(("seed", "cut", "words"), [(1, 0, "SHA-256"), (2, 1, "bytes")])
def test_a_damaged_download_fails(hub, hooked, seed, cut, words):
    model, data = with_external_data("one", "two")
    data["two"] = bytes([seed]) * len(data["two"])
    event = hub.push(f"team/damaged-{seed}", {"m.onnx": model} | data)
    hub.blobs[hashlib.sha256(data["two"]).hexdigest()] = bytes(len(data["two"]) - cut)
    failure = failure_of(jobs_of(hooked, event)["m.onnx"])
    assert failure.startswith("upstream_error: two came with")
    assert words in failure


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("absent", "missing_data: the model keeps weights in a/absent"),
        ("../two", "outside its own folder"),
        ("w.json", "start no job"),
        ("big", "limit_exceeded: a/big has 100000 bytes"),
    ],
)
def test_a_data_file_that_cannot_be_used_is_not_fetched(hub, hooked, location, words):
    model, data = with_external_data("one", location)
    files = dict.fromkeys(["a/one", "two", "a/w.json"], data["one"])
    event = hub.push("team/data", files | {"a/m.onnx": model, "a/big": bytes(100000)})
    hub.downloads.clear()
    assert words in failure_of(jobs_of(hooked, event)["a/m.onnx"])
    assert hub.downloads == ["team/data/a/m.onnx", "team/data/a/one"]


@pytest.mark.parametrize(
    ("status", "link", "body", "words"),
    [
        (403, "", [], "upstream_error"),
        (200, "", {}, "not a JSON array"),
        (200, "", [{"type": "file", "path": "m.onnx"}], "without a size or a hash"),
        (200, '<{cdn}/more>; rel="next"', [], "without a query"),
        (200, '<{cdn}/a>; rel="prev", <{cdn}/more?cursor=1>; rel="next"', [], "100 pages"),
        (200, "", [entry_of(f"{i}.md", b"") for i in range(20001)], "20000 files"),
    ],
)
def test_a_bad_listing_fails(hub, hooked, status, link, body, words):
    headers = {"Link": link.format(cdn=hub.cdn_url)} if link else {}
    hub.listings["team/bad"] = status, headers, json.dumps(body).encode()
    hub.cdn_authorizations.clear()
    assert words in failure_of(listing_of(hooked, hub.push("team/bad", {})))
    assert not hub.cdn_authorizations


def test_a_cdn_that_is_not_allowed_is_not_reached(hub, tmp_path):
    config = tmp_path / "onnxfuse.ini"
    config.write_text(hub.settings().partition("allowed_origins")[0] + RULES)
    hub.cdn_authorizations.clear()
    with serving(tmp_path / "data", "--config", config) as service:
        job = jobs_of(service, hub.push("team/cdn", {"m.onnx": GELU}))["m.onnx"]
    assert failure_of(job).startswith("origin_not_allowed")
    assert not hub.cdn_authorizations


@pytest.mark.parametrize(
    ("place", "words"),
    [("s3://out/x", "needs s3_endpoint"), ("s3://out/a/../b", "s3://BUCKET/PREFIX")],
)
def test_a_rule_that_cannot_publish_stops_the_start(hub, tmp_path, place, words):
    config = tmp_path / "onnxfuse.ini"
    config.write_text(f"{hub.settings()}[rule r]\nhook=huggingface\nmatch=*\npublish_to={place}\n")
    done = run("serve", "--config", config, "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "d")
    assert done.returncode != 0
    assert words in done.stderr


@pytest.mark.parametrize("refused", [None, "report.json"])
def test_the_model_is_published_last_or_not_at_all(hub, tmp_path, refused):
    written = []

    def bucket(target, authorization):
        written.append(target.rpartition("/")[2])
        return 403 if written[-1] == refused else 200, {}, b""

    config = tmp_path / "onnxfuse.ini"
    event = hub.push("team/order", {"m.onnx": gelu_model(width=32).SerializeToString()})
    with answering(bucket) as endpoint:
        config.write_text(
            f"{hub.settings()}s3_endpoint = {endpoint}\ns3_access_key = a\ns3_secret_key = b\n"
            "[rule r]\nhook = huggingface\nmatch = *\npublish_to = s3://out\n"
            "external_data = always\nverify = false\npublish_unverified = true\n"
        )
        with serving(tmp_path / "data", "--config", config) as service:
            job = jobs_of(service, event)["m.onnx"]
    assert written == ["model.onnx.data", "report.json", *([] if refused else ["model.onnx"])]
    assert job["state"] == ("failed" if refused else "succeeded")
