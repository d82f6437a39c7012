"""The S3 hook and publishing, against SeaweedFS. The tests post the events."""

import itertools
import json
import os
from urllib.parse import quote_plus

import numpy as np
import onnx
import pytest

from tests.e2e.hub import jobs_of, running_hub
from tests.e2e.jobs import ended, job_of, listed
from tests.e2e.models import FUSED_OPS, GELU, gelu_model, op_types, weights_of, with_external_data
from tests.e2e.sampled import HUGE, SQUARE, saw_overflow
from tests.e2e.service import run, serving, wait_until
from tests.e2e.verifying import PYTHON
from tests.integration.seaweed import running_seaweed
from tests.support.runtime import check_same_outputs

SECRET = "s3-webhook-secret"
RULES = """
[rule verified]
hook = s3
match = models/verified/*
external_data = always
publish_to = s3://models/out

[rule sampled]
hook = s3
match = models/sampled/*
passes = float16
samples_artifact = samples.npz
verify = false

[rule stored]
hook = s3
match = models/stored/*
verify = false

[rule rest]
hook = s3
match = [mv]*
verify = false
publish_unverified = true
publish_to = s3://models/out/

[rule hub]
hook = huggingface
match = *
verify = false
publish_unverified = true
publish_to = s3://models/from-hub
"""
WIDE = gelu_model(width=16).SerializeToString()
SEQUENCERS = itertools.count(0xA0)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with running_seaweed(tmp_path_factory.mktemp("seaweed")) as running:
        for bucket in ("models", "versioned"):
            running.create_bucket(bucket)
        running.client.put_bucket_versioning(
            Bucket="versioned", VersioningConfiguration={"Status": "Enabled"}
        )
        yield running


@pytest.fixture(scope="module")
def hub():
    with running_hub() as running:
        yield running


@pytest.fixture(scope="module")
def hooked(s3, hub, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "onnxfuse.ini"
    config.write_text(f"s3_webhook_secret = {SECRET}\n{hub.settings()}{RULES}")
    data_dir = tmp_path_factory.mktemp("data")
    with serving(data_dir, "--config", config, *PYTHON, env=os.environ | s3.environment) as service:
        yield service


def aws(key, bucket="models", name="ObjectCreated:Put", encoded=None, **members):
    members = {"sequencer": f"{next(SEQUENCERS):018X}"} | members
    members["key"] = encoded or quote_plus(key, safe="/")
    s3 = {"bucket": {"name": bucket}, "object": members}
    return {"Records": [{"eventSource": "aws:s3", "eventName": name, "s3": s3}]}


def minio(key):
    name = "s3:ObjectCreated:CompleteMultipartUpload"
    event = aws(key, name=name, encoded=quote_plus(key), size=len(GELU))
    return event | {"EventName": name, "Key": f"models/{key}"}


def eventbridge(key, kind="Object Created", bucket="models", **members):
    members |= {"key": key, "sequencer": f"{next(SEQUENCERS):x}"}
    detail = {"bucket": {"name": bucket}, "object": members}
    return {"source": "aws.s3", "detail-type": kind, "detail": detail}


def post(service, event, authorization=f"Bearer {SECRET}"):
    return service.request(
        "POST", "/hooks/s3", json=event, headers={"Authorization": authorization}
    )


def enqueued(service, event):
    response = post(service, event)
    assert response.status_code == 202, response.text
    return response.json()["jobs"]


def succeeded(service, event):
    jobs = [ended(service, job_id) for job_id in enqueued(service, event)]
    assert {job["state"] for job in jobs} == {"succeeded"}, jobs
    return jobs


def published(s3, job):
    return s3.get("models", job["origin"]["published"].removeprefix("s3://models/"))


def put_version(s3, key, content):
    return s3.client.put_object(Bucket="versioned", Key=key, Body=content)["VersionId"]


def test_models_of_one_folder_are_published_each_with_its_own_data(s3, hooked, tmp_path):
    models = {"a": gelu_model(width=64), "b": gelu_model(width=32)}
    records = []
    for name, model in models.items():
        s3.put("models", f"verified/{name}.onnx", model.SerializeToString())
        records += aws(f"verified/{name}.onnx", sequencer="1f")["Records"]
    succeeded(hooked, {"Records": records})
    for name, model in models.items():
        folder = f"out/s3/models/verified/{name}.onnx/{0x1F:032X}/"
        files = ["model.onnx", "model.onnx.data", "report.json"]
        assert s3.keys("models", folder) == [folder + file for file in files]
        for file in files:
            (tmp_path / file).write_bytes(s3.get("models", folder + file))
        assert op_types(tmp_path / "model.onnx") == FUSED_OPS
        x = np.ones((2, model.graph.initializer[-1].dims[0]), np.float32)
        check_same_outputs(model, onnx.load(tmp_path / "model.onnx"), [{"x": x}])
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["verification"]["verdict"] == "verified"


def test_what_is_not_verified_is_not_written(s3, hooked):
    model = gelu_model()
    model.graph.node[0].domain = "unknown"
    model.opset_import.add(domain="unknown", version=1)
    s3.put("models", "verified/odd.onnx", model.SerializeToString())
    [job_id] = enqueued(hooked, aws("verified/odd.onnx"))
    assert ended(hooked, job_id)["error"]["code"] == "not_verified"
    assert s3.keys("models", "out/s3/models/verified/odd") == []


def test_without_publish_to_the_result_is_only_stored(s3, hooked):
    s3.put("models", "stored/m.onnx", GELU)
    before = s3.keys("models")
    [job] = succeeded(hooked, aws("stored/m.onnx", versionId="null"))
    assert op_types(hooked.request("GET", f"/jobs/{job['id']}/model").content) == FUSED_OPS
    assert (job["source"], job["name"], s3.keys("models")) == ("s3", "models/stored/m.onnx", before)


FORMS = {
    "aws": aws,
    "copy": lambda key: aws(key, name="ObjectCreated:Copy"),
    "no-sequencer": lambda key: aws(key, sequencer="", eTag="1"),
    "minio": minio,
    "eventbridge": eventbridge,
    "eventbridge-encoded": lambda key: eventbridge(quote_plus(key, safe="/")),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_event_publishes_once(s3, hooked, form):
    key = f"{form}/a b+c%41ü?#.onnx"
    s3.put("models", key, GELU)
    event = FORMS[form](key)
    jobs = succeeded(hooked, event)
    [job] = [job for job in jobs if "skipped" not in job["origin"]]
    assert job["origin"]["key"] == key
    assert op_types(published(s3, job)) == FUSED_OPS
    assert succeeded(hooked, event) == jobs
    assert len(s3.keys("models", f"out/s3/models/{form}/")) == 2


def test_a_late_event_leaves_the_newer_result_last(s3, hooked):
    old, new = (put_version(s3, "m.onnx", model) for model in (GELU, WIDE))
    [newer] = succeeded(hooked, aws("m.onnx", "versioned", versionId=new, sequencer="100"))
    [older] = succeeded(hooked, aws("m.onnx", "versioned", versionId=old, sequencer="ff"))
    assert weights_of(published(s3, older)) == weights_of(GELU)
    assert weights_of(published(s3, newer)) == weights_of(WIDE)
    *_, last, _ = s3.keys("models", "out/s3/versioned/m.onnx/")
    assert newer["origin"]["published"] == f"s3://models/{last}"


def test_a_job_waits_for_its_data(s3, hooked):
    model, data = with_external_data("./one", "deep/two")
    s3.put("models", "late/m.onnx", model)
    s3.put("models", "late/one", data["./one"])
    [job_id] = enqueued(hooked, aws("late/m.onnx"))
    wait_until(lambda: job_of(hooked, job_id).get("error"))
    error = job_of(hooked, job_id)["error"]
    assert error["code"] == "upstream_unavailable"
    assert "s3://models/late/deep/two" in error["detail"]
    s3.put("models", "late/deep/two", data["deep/two"])
    assert weights_of(published(s3, ended(hooked, job_id))) == weights_of(GELU)


def test_a_job_waits_for_its_samples(s3, hooked):
    s3.put("models", "sampled/m.onnx", SQUARE)
    [job_id] = enqueued(hooked, aws("sampled/m.onnx"))
    wait_until(lambda: job_of(hooked, job_id).get("error"))
    assert "s3://models/sampled/samples.npz" in job_of(hooked, job_id)["error"]["detail"]
    s3.put("models", "sampled/samples.npz", HUGE)
    assert ended(hooked, job_id)["state"] == "succeeded"
    assert saw_overflow(hooked.request("GET", f"/jobs/{job_id}/report").json())


@pytest.mark.parametrize("successor", ["owt", "longer"])
def test_an_old_version_is_not_paired_with_new_data(s3, hooked, successor):
    model, data = with_external_data("one", "two")
    for name, content in data.items():
        put_version(s3, f"pair/{name}", content)
    old = put_version(s3, "pair/m.onnx", model)
    put_version(s3, "pair/m.onnx", with_external_data("one", successor)[0])
    [job] = succeeded(hooked, eventbridge("pair/m.onnx", bucket="versioned", **{"version-id": old}))
    assert "replaced" in job["origin"]["skipped"]
    assert s3.keys("models", "out/s3/versioned/pair") == []


@pytest.mark.parametrize(("key", "words"), [("gone.onnx", "no such"), ("new.onnx", "replaced")])
def test_an_object_that_is_no_longer_there_is_skipped(s3, hooked, key, words):
    s3.put("models", "new.onnx", WIDE)
    [job] = succeeded(hooked, aws(key, size=len(GELU)))
    assert words in job["origin"]["skipped"]


def test_a_push_to_the_hub_is_published_and_nothing_of_ours_starts_a_job(s3, hub, hooked):
    job = jobs_of(hooked, hub.push("team/bert", {"onnx/m.onnx": GELU}))["onnx/m.onnx"]
    folder = f"from-hub/huggingface/team/bert/onnx/m.onnx/{hub.heads['team/bert']}"
    assert job["origin"]["published"] == f"s3://models/{folder}/model.onnx"
    assert op_types(published(s3, job)) == FUSED_OPS
    s3.put("models", "outer/m.onnx", GELU)
    succeeded(hooked, aws("outer/m.onnx"))
    for prefix in ("from-hub/", "out/"):
        keys = s3.keys("models", prefix)
        assert keys
        for key in keys:
            ignored = ["the object lies under a rule's publish_to"]
            assert post(hooked, minio(key)).json() == {"jobs": [], "ignored": ignored}


@pytest.mark.parametrize(
    ("event", "status", "words"),
    [
        ({"Service": "Amazon S3", "Event": "s3:TestEvent"}, 200, "a test"),
        (aws("m.onnx", name="ObjectRemoved:Delete"), 200, "creates no object"),
        (eventbridge("m.onnx", "Object Deleted"), 200, "creates no object"),
        (aws("m.onnx.data"), 200, "does not end in .onnx"),
        (aws("m.onnx", "other"), 200, "no rule"),
        *[
            (aws("", encoded=key), 200, "not a plain path")
            for key in ("../m.onnx", "a%2F%2e%2e%2Fm.onnx", "/m.onnx", "a%0Ab.onnx", "a%5Cb.onnx")
        ],
        *[
            (aws("", encoded=key), 400, "form-encoded")
            for key in ("m.onnx%", "m%zz.onnx", "m.onnx%00", "%FF.onnx", "m" * 1020 + ".onnx")
        ],
        *[(aws("m.onnx", name), 400, "bucket name") for name in ("", "..", "m/x", "m@x", "m?", 1)],
        *[(aws("m.onnx", sequencer=text), 400, "sequencer") for text in ("../1", "1" * 33)],
        (aws("m.onnx", versionId="v" * 1025), 400, "version"),
        (aws(""), 400, "no object key"),
        ({"Type": "SubscriptionConfirmation", "TopicArn": "arn"}, 400, "SNS"),
        ({"Records": [1]}, 400, "eventName"),
        ({}, 400, "no Records"),
    ],
)
def test_other_events_start_nothing(hooked, event, status, words):
    before = listed(hooked)
    response = post(hooked, event)
    assert (response.status_code, listed(hooked)) == (status, before)
    assert words in response.text


@pytest.mark.parametrize("authorization", [None, SECRET, f"Basic {SECRET}", f"Bearer {SECRET}x"])
def test_a_wrong_secret_is_refused(hooked, authorization):
    before = listed(hooked)
    assert post(hooked, aws("m.onnx"), authorization).status_code == 401
    assert listed(hooked) == before


def test_the_hook_needs_an_endpoint(tmp_path):
    config = tmp_path / "onnxfuse.ini"
    config.write_text(f"s3_webhook_secret = {SECRET}\n[rule all]\nhook = s3\nmatch = *\n")
    done = run("serve", "--config", config, "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "d")
    assert done.returncode != 0
    assert "s3_webhook_secret needs s3_endpoint" in done.stderr
