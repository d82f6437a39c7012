"""Events that reach two replicas at once. tests/integration/test_mlflow.py has MLflow's."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.hub import deliver, running_hub
from tests.e2e.jobs import ended, listed
from tests.e2e.models import FUSED_OPS, GELU, op_types
from tests.integration.replicas.cluster import BUCKET
from tests.integration.test_s3_events import SECRET, aws, post


@pytest.fixture
def hub():
    with running_hub() as running:
        yield running


@pytest.fixture
def replicas(cluster, hub, tmp_path):
    rules = "".join(
        f"[rule {hook}]\nhook = {hook}\nmatch = *\nverify = false\npublish_unverified = true\n"
        f"publish_to = s3://{BUCKET}/out-{cluster.name}\n"
        for hook in ("s3", "huggingface")
    )
    config = tmp_path / "onnxfuse.ini"
    config.write_text(f"s3_webhook_secret = {SECRET}\n{hub.settings()}{rules}")
    return [cluster.start(f"--config={config}", f"--role={role}") for role in ("api", "all")]


def job_after_race(replicas, send, event):
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(send, replicas * 4, [event] * 8)
    [job_id] = {job for answer in answers for job in answer.json()["jobs"]}
    return ended(replicas[0], job_id)


def published_ops(cluster, job):
    key = job["origin"]["published"].removeprefix(f"s3://{BUCKET}/")
    return op_types(cluster.seaweed.get(BUCKET, key))


def test_an_object_gets_one_job(cluster, replicas):
    key = f"in-{cluster.name}/m.onnx"
    cluster.seaweed.put(BUCKET, key, GELU)
    job = job_after_race(replicas, post, aws(key, BUCKET))
    assert published_ops(cluster, job) == FUSED_OPS
    assert listed(replicas[1]) == [job["id"]]


def test_a_commit_gets_one_job_for_each_model_that_it_changes(cluster, hub, replicas):
    first = job_after_race(replicas, deliver, hub.push("a/b", {"m.onnx": GELU}))
    job = ended(replicas[0], first["origin"]["jobs"]["m.onnx"])
    assert published_ops(cluster, job) == FUSED_OPS
    second = job_after_race(replicas, deliver, hub.push("a/b", {"README.md": b"new"}))
    assert second["origin"]["jobs"] == first["origin"]["jobs"]
    assert listed(replicas[1]) == [second["id"], job["id"], first["id"]]
