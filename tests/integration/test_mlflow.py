"""The MLflow hook and scan, against a real server that makes real deliveries."""

import base64
import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.e2e.jobs import ended, killed_afterwards, listed, sql
from tests.e2e.models import FUSED_OPS, op_types
from tests.e2e.service import detail, run, serving, wait_until
from tests.integration.mlflow_case import SECRET, UNVERIFIED, X, deliver, only_job
from tests.integration.mlflow_proxy import Hold, proxy
from tests.integration.mlflow_server import TIMEOUT_S, fetch
from tests.integration.replicas.conftest import cluster, cluster_servers  # noqa: F401
from tests.integration.seaweed import ACCESS_KEY, SECRET_KEY

CREATE = "POST /api/2.0/mlflow/model-versions/create"


def test_a_registered_model_gets_one_optimized_version(case, mlflow, model_file, tmp_path):
    name = case.name = case.key
    with case.hooked(rule="", scan="1") as service:
        mlflow.call("log", model_file, name, X)
        job = only_job(service)
        assert job["state"] == "succeeded", job
        assert job["origin"]["published"] == {"model": name, "version": "2"}
        case.wait_for_scan()
        assert len(listed(service)) == 2
    versions = case.versions()
    assert versions.keys() == {"1", "2"}
    assert versions["1"]["onnxfuse.outcome"] == f"published: models:/{name}/2"
    tags = {"source_version": "1", "verdict": "verified", "count.gelu": "1", "job": job["id"]}
    tags["verified_on"] = "generated, input_example.json"
    assert {key: versions["2"][f"onnxfuse.{key}"] for key in tags} == tags
    before, after = (mlflow.call("predict", f"models:/{name}/{n}", X) for n in "12")
    np.testing.assert_allclose(after, before, atol=1e-5)

    old, new = (
        Path(mlflow.call("download", f"models:/{name}/{n}", str(tmp_path / n))) for n in "12"
    )
    assert op_types(new / "model.onnx") == FUSED_OPS
    report = json.loads((new / "onnxfuse-report.json").read_text())
    assert report["verification"]["verdict"] == "verified"
    example, *generated = report["verification"]["sets"]
    assert (example["name"], example["outputs"][0]["ok"]) == ("input_example", True)
    assert generated
    [data] = old.glob("*.data")
    assert not (new / data.name).exists()
    for kept in ("code/helper.py", "conda.yaml", "requirements.txt", "input_example.json"):
        assert (new / kept).read_bytes() == (old / kept).read_bytes()
    source, result = (yaml.safe_load((folder / "MLmodel").read_text()) for folder in (old, new))
    assert source["signature"]
    changed = {key for key in source | result if source.get(key) != result.get(key)}
    assert changed == {
        *("artifact_path", "model_id", "model_size_bytes"),
        *("model_uuid", "run_id", "utc_time_created"),
    }
    assert result["model_id"] == case.model_id("2")
    stored = mlflow.artifacts / result["artifact_path"].removeprefix("mlflow-artifacts:/")
    files = [path for path in stored.rglob("*") if path.is_file() and path.name != "MLmodel"]
    assert result["model_size_bytes"] == sum(path.stat().st_size for path in files)


def test_forged_stale_and_replayed_deliveries_make_no_version(case):
    case.register()
    event = case.event()
    with serving(case.data_dir, *case.arguments()) as service:
        for flaw in ({"secret": "other"}, {"tail": b" "}, {"age_s": 400}, {"age_s": -400}):
            assert deliver(service, event, **flaw).status_code == 401
        assert service.request("POST", "/hooks/mlflow", json=event).status_code == 401
        assert "data.version" in detail(deliver(service, case.event("x")), 400, "invalid_request")
        assert not listed(service)

        first = deliver(service, event).json()
        assert deliver(service, event).json() == first
        job = only_job(service)
        service.request("DELETE", f"/jobs/{job['id']}")
        assert deliver(service, event).json() != first
        assert only_job(service)["origin"]["published"] == job["origin"]["published"]
    case.assert_one_result()


def test_a_new_version_keeps_the_tags_and_the_description(case, mlflow):
    first = {"team": "s\u00fcche 'a'", "empty": "", "onnxfuse.speedup": "9"}
    description = "Trained on `news`.\n" + "\u00e9" * 4980
    version = {"name": case.name, "version": "1"}

    def edit_during_the_job(line, body, forward):
        if line.startswith("PATCH"):
            mlflow.api("POST", "model-versions/set-tag", **version, key="late", value="1")
            mlflow.api("PATCH", "model-versions/update", **version, description=description)
        return forward(body)

    with proxy(mlflow.url, edit_during_the_job) as url, case.hooked(url=url) as service:
        tags = [{"key": key, "value": value} for key, value in first.items()]
        case.register(case.uri, tags=tags, **case.run)
        assert only_job(service)["error"] is None
    tags = case.versions()["2"]
    theirs = {key: value for key, value in tags.items() if not key.startswith("onnxfuse.")}
    assert theirs == {"team": first["team"], "empty": "", "late": "1"}
    assert not {"onnxfuse.speedup", "onnxfuse.verified_on"} & tags.keys()
    result = mlflow.api("GET", "model-versions/get", name=case.name, version="2")
    assert result["model_version"]["description"] == description


def test_what_mlflow_refuses_is_told_in_its_words(case, mlflow):
    with case.hooked(rule=f"{UNVERIFIED}\npublish_to = a/b") as service:
        case.register()
        error = only_job(service)["error"]
    url = f"{mlflow.url}/api/2.0/mlflow/registered-models/create"
    words = fetch("POST", url, json={"name": "a/b"}).json()["message"]
    assert error["code"] == "upstream_error"
    assert error["detail"].endswith(f"was answered 400: {words}")
    assert case.versions()["1"]["onnxfuse.outcome"].endswith(words)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_events_that_race_with_each_other_and_the_scan_make_one_job(case, mlflow, store, request):
    arguments = case.arguments(scan="1")
    with ExitStack() as stack:
        if store == "postgres":
            services = [request.getfixturevalue("cluster").start(*arguments) for _ in range(2)]
        else:
            services = [stack.enter_context(serving(case.data_dir, *arguments))] * 2

        def jobs_after_race():
            """Each of several webhooks dates its own delivery, which may have waited its turn."""
            now = datetime.now(UTC)
            dates = [(now + timedelta(seconds=3 * n)).isoformat() for n in range(8)]
            events = [case.event() | {"timestamp": date} for date in dates]
            with ThreadPoolExecutor(8) as pool:
                answers = pool.map(deliver, services * 4, events)
            return {job for answer in answers for job in answer.json()["jobs"]}

        wait_until(mlflow.our_experiment)
        case.register()
        [job_id] = jobs_after_race()
        assert only_job(services[1])["origin"]["published"]["version"] == "2"
        assert jobs_after_race() == {job_id}

        case.name += " scanned"
        case.register()
        wait_until(lambda: len(listed(services[0])) == 2)
        assert jobs_after_race() == set(listed(services[0])) - {job_id}
        assert ended(services[0], listed(services[0])[0])["state"] == "succeeded"
    case.assert_one_result()


def test_events_that_need_no_job(case, mlflow):
    with case.hooked() as service:
        result = mlflow.api("POST", f"webhooks/{case.webhook}/test")["result"]
        assert result["response_status"] == 200
        assert "test delivery" in result["response_body"]
        for event, reason in (
            (case.event() | {"entity": "model_version_tag"}, "not model_version.created"),
            (case.event() | {"workspace": "other"}, "workspace"),
            (case.event(name="other"), "no rule"),
            (case.event(tags={"onnxfuse.source_id": "0"}), "onnxfuse made"),
        ):
            assert reason in deliver(service, event).json()["ignored"][0]
        assert not listed(service)


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        (
            "passes = default,gelu_approximation\nverify_tolerance = 1e-7\n"
            "publish_unverified = true",
            "verification_failed",
        ),
        ("target = cuda", "not_verified"),
    ],
)
def test_a_doubtful_result_is_not_published(case, rule, code):
    with case.hooked(rule=rule) as service:
        case.register()
        assert only_job(service)["error"]["code"] == code
    assert case.versions().keys() == {"1"}
    assert case.versions()["1"]["onnxfuse.outcome"].startswith("failed: ")


def test_a_rule_may_allow_not_verified_and_name_another_model(case, mlflow):
    rule = "target = cuda\npublish_unverified = true\npublish_to = {name}-fused"
    with case.hooked(rule=rule) as service:
        case.register()
        assert only_job(service)["state"] == "succeeded"
    assert case.versions().keys() == {"1"}
    [tags] = mlflow.versions(f"{case.name}-fused").values()
    assert (tags["onnxfuse.verdict"], tags["onnxfuse.source_model"]) == ("not_verified", case.name)


@pytest.mark.parametrize(
    ("mlmodel", "outcome"),
    [
        ("flavors: {sklearn: {}, python_function: {}}", "skipped: .* sklearn, python_function"),
        ("flavors: {onnx: {data: gone.onnx}}", "failed: .*gone.onnx, which is missing"),
        ("flavors: {onnx: {data: ../model.onnx}}", "failed: .*outside its folder"),
        ("flavors: {onnx: {data: conda.yaml}}", "failed: not an ONNX model"),
        ("flavors: [", "failed: .*not valid YAML"),
        ("", "failed: .*not a YAML mapping"),
        ("a: " + "[" * 100_000, "failed: .*nests"),
        ("a: &a [1]\nb: [" + "*a," * 100 + "]", "failed: .*aliases"),
        ("a: " + "x" * 5_000_000, "failed: .*larger than 4 MiB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_version_that_cannot_be_optimized_says_why(case, mlmodel, outcome):
    (case.folder / "MLmodel").write_text(mlmodel)
    with case.hooked() as service:
        case.register()
        job = only_job(service)
    assert ("skipped" in job["origin"]) == outcome.startswith("skipped")
    assert case.versions().keys() == {"1"}
    assert re.match(outcome, case.versions()["1"]["onnxfuse.outcome"])


@pytest.mark.parametrize(
    "kind", ["host", "http", "version", "run", "run's model", "local run", "local model", "local"]
)
def test_each_kind_of_source(case, mlflow, model_file, kind):
    fields = {}
    if kind == "version":
        mlflow.register(f"a{case.key}", case.uri, **case.run)
        source = f"models:/a{case.key}/1"
    elif kind == "run's model":
        fields = {"run_id": mlflow.call("log", model_file, None, X)["run_id"]}
        source = f"runs:/{fields['run_id']}/net"
    else:
        where = {"artifact_location": str(case.tmp_path / "store")} if "local" in kind else {}
        proxied = {
            "host": mlflow.url.replace("http", "mlflow-artifacts"),
            "http": f"{mlflow.url}/api/2.0/mlflow-artifacts/artifacts",
        }
        if kind in proxied:
            where = {"artifact_location": f"{proxied[kind]}/{case.key}"}
        experiment = mlflow.api("POST", "experiments/create", name=case.key, **where)
        if kind == "local model":
            info = mlflow.api("POST", "logged-models", name="net", **experiment)["model"]["info"]
            uri, source = info["artifact_uri"], f"models:/{info['model_id']}"
            fields = {"model_id": info["model_id"]}
        else:
            info = mlflow.api("POST", "runs/create", **experiment)["run"]["info"]
            uri, fields = f"{info['artifact_uri']}/a/b", {"run_id": info["run_id"]}
            source = uri if "run" not in kind else f"runs:/{info['run_id']}/a/b"
        shutil.copytree(
            case.folder, uri.replace(proxied.get(kind, "mlflow-artifacts:"), str(mlflow.artifacts))
        )
    with case.hooked() as service:
        case.register(source, **fields)
        assert only_job(service)["error"] is None
    case.assert_one_result()


def test_a_source_in_a_bucket(case, request):
    _, s3 = request.getfixturevalue("cluster_servers")
    s3.create_bucket("models")
    for path in case.folder.iterdir():
        s3.put("models", f"a b/{path.name}", path.read_bytes())
    keys = {"ONNXFUSE_S3_ACCESS_KEY": ACCESS_KEY, "ONNXFUSE_S3_SECRET_KEY": SECRET_KEY}
    start = partial(serving, env=os.environ | keys)
    with case.hooked("--s3-endpoint", s3.url, "--mlflow-buckets=models", start=start) as service:
        case.register("s3://models/a b")
        assert only_job(service)["error"] is None
    case.assert_one_result()


def test_an_mlmodel_with_directives(case):
    mlmodel = case.folder / "MLmodel"
    mlmodel.write_text("%YAML 1.1\n%TAG !a! tag:a,2000:\n---\n" + mlmodel.read_text())
    with case.hooked() as service:
        case.register()
        assert only_job(service)["error"] is None
    case.assert_one_result()


def test_the_scan_tries_again_after_an_outage(case, mlflow):
    with serving(case.data_dir, *case.arguments(scan="1")):
        wait_until(mlflow.our_experiment)
    case.register()
    with proxy(mlflow.url, lambda *request: None) as gone:
        pass
    with serving(case.data_dir, *case.arguments(url=gone)) as service:
        (job_id,) = deliver(service, case.event()).json()["jobs"]
        last_try = (
            "UPDATE jobs SET attempt = 100, not_before_ms = 0 WHERE state = 'queued' RETURNING id"
        )
        wait_until(lambda: sql(case.data_dir, last_try))
        assert ended(service, job_id)["error"]["code"] == "upstream_unavailable"
    with serving(case.data_dir, *case.arguments(scan="1")):
        wait_until(lambda: "onnxfuse.handled" in case.versions()["1"])
    case.assert_one_result()


def test_a_source_on_a_server_that_is_not_listed_is_refused(case, mlflow):
    seen = []
    with proxy(mlflow.url, lambda *request: seen.append(request)) as url, case.hooked() as service:
        place = f"{url}/api/2.0/mlflow-artifacts/artifacts/{case.key}"
        experiment = mlflow.api(
            "POST", "experiments/create", name=case.key, artifact_location=place
        )
        info = mlflow.api("POST", "runs/create", **experiment)["run"]["info"]
        case.register(info["artifact_uri"], run_id=info["run_id"])
        assert only_job(service)["error"]["code"] == "origin_not_allowed"
    assert not seen


@pytest.mark.parametrize("mark", ["PUT ", CREATE])
def test_a_kill_halfway_publishes_once(case, mlflow, mark):
    hold = Hold(mark, stops_answer=True)
    with proxy(mlflow.url, hold) as url, case.hooked(url=url, start=killed_afterwards):
        case.register()
        assert hold.reached.wait(TIMEOUT_S)
    hold.released.set()
    with serving(case.data_dir, *case.arguments()) as service:
        assert only_job(service)["origin"]["published"]["version"] == "2"
    case.assert_one_result()


def test_the_scan_removes_what_a_killed_worker_created_late(case, mlflow):
    hold = Hold(CREATE)
    with proxy(mlflow.url, hold) as url:
        with case.hooked(url=url, start=killed_afterwards):
            case.register()
            assert hold.reached.wait(TIMEOUT_S)
        with serving(case.data_dir, *case.arguments()) as service:
            assert only_job(service)["state"] == "succeeded"
        hold.released.set()
        assert hold.forwarded.wait(TIMEOUT_S)
    assert case.versions().keys() == {"1", "2", "3"}
    tags = [{"key": key, "value": value} for key, value in case.versions()["2"].items()]
    copy = case.register(f"models:/{case.model_id('2')}", model_id=case.model_id("2"), tags=tags)
    with serving(case.data_dir, *case.arguments(scan="1")):
        case.wait_for_scan()
    assert case.versions().keys() == {"1", "2", copy}


def test_a_stalled_worker_removes_its_own_duplicate(case, mlflow):
    def let_another_publish_first(line, body, forward):
        if line == CREATE:
            with serving(case.tmp_path / "other", *case.arguments()) as other:
                deliver(other, case.event())
                only_job(other)
        return forward(body)

    with proxy(mlflow.url, let_another_publish_first) as url, case.hooked(url=url) as service:
        case.register()
        assert only_job(service)["origin"]["published"]["version"] == "2"
    case.assert_one_result()


def test_an_emptied_upload_and_a_lost_answer_publish_once(case, mlflow):
    lines = []

    def meddle(line, body, forward):
        is_first_upload = line.startswith("PUT") and not any("PUT" in each for each in lines)
        lines.append(line)
        answer = forward(b"" if is_first_upload else body)
        return None if line == CREATE else answer

    login = {"ONNXFUSE_MLFLOW_USERNAME": "ann", "ONNXFUSE_MLFLOW_PASSWORD": "p:w" * 30}
    authorization = "Basic " + base64.b64encode(":".join(login.values()).encode()).decode()
    start = partial(serving, env=os.environ | login)
    with proxy(mlflow.url, meddle, authorization) as url, case.hooked(url=url, start=start) as ours:
        case.register()
        assert only_job(ours)["state"] == "succeeded"
    assert lines.count(CREATE) == 1
    case.assert_one_result()


def test_a_number_that_comes_again_is_a_new_version(case, mlflow):
    with case.hooked() as service:
        case.register()
        only_job(service)
        mlflow.api("DELETE", "registered-models/delete", name=case.name)
        assert case.register() == "1"
        wait_until(lambda: len(listed(service)) == 2)
        assert ended(service, listed(service)[0])["state"] == "succeeded"
        assert deliver(service, case.event()).json()["jobs"] == listed(service)[:1]
    case.assert_one_result()


def test_the_scan_finds_what_was_missed_and_does_nothing_twice(case, mlflow):
    with serving(case.data_dir, *case.arguments(scan="1")):
        wait_until(mlflow.our_experiment)
    case.register()
    for kind, mlmodel in (("skipped", "flavors: {sklearn: {}}"), ("failed", "[")):
        (case.folder / kind).mkdir()
        (case.folder / kind / "MLmodel").write_text(mlmodel)
        mlflow.register(case.key + kind, f"{case.uri}/{kind}", **case.run)
    with serving(case.data_dir, *case.arguments(scan="600")) as service:
        wait_until(lambda: len(listed(service)) == 3)
        states = [ended(service, job_id)["state"] for job_id in listed(service)]
        assert states == ["failed", "succeeded", "succeeded"]
    # An empty store is as one whose jobs have all expired.
    with serving(case.tmp_path / "empty", *case.arguments(scan="1")) as service:
        case.wait_for_scan()
        assert len(listed(service)) == 1
    case.assert_one_result()


def test_the_scan_leaves_old_versions_alone_unless_asked(case, mlflow):
    if experiment := mlflow.our_experiment():
        mlflow.api("POST", "experiments/update", experiment_id=experiment, new_name=case.key)
    case.register()
    with serving(case.data_dir, *case.arguments(scan="1")):
        wait_until(mlflow.our_experiment)
        case.wait_for_scan()
        assert case.versions() == {"1": {}}
        tag = {"key": "onnxfuse.scan_since_ms", "value": "0"}
        experiment = {"experiment_id": mlflow.our_experiment()}
        mlflow.api("POST", "experiments/set-experiment-tag", **experiment, **tag)
        wait_until(lambda: "onnxfuse.handled" in case.versions()["1"])
    case.assert_one_result()


def test_the_hook_needs_the_address_of_mlflow(tmp_path):
    environment = os.environ | {"ONNXFUSE_MLFLOW_WEBHOOK_SECRET": SECRET}
    result = run("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path, env=environment)
    assert result.returncode != 0
    assert "needs mlflow_url" in result.stderr
