"""Scripts for fuzz_job.c and the sweeps of tests/faults/test_jobs.py; see job/script.h."""

import hashlib
import json
import signal
from collections.abc import Iterator

from onnx import TensorProto

from tests.e2e.folders import zipped
from tests.e2e.models import gelu_model
from tests.quantize.nets import WIDTH, Net

SECRET = "a-secret-of-some-length"  # As in job/scene.c.
EXIT, SIGNAL, TIME, MEMORY = range(4)
WHEN = "2030-01-02T03:04:05.678+01:00"
COMMIT = "a" * 40
MLMODEL = """flavors:
  onnx: {data: model.onnx}
  python_function: {env: {conda: conda.yaml}}
saved_input_example_info: {artifact_path: example.json}
"""
TEXTS = {
    "MLmodel": MLMODEL,
    "requirements.txt": "-r more.txt\nonnx<=1.17\n",
    "more.txt": "onnxruntime>=1.20,<2\n",
    "conda.yaml": "dependencies:\n- pip:\n  - onnxruntime==1.22.0\n",
    "example.json": "{}",
}


def product() -> bytes:
    """It has a weight to quantize, in the file `data`."""
    net = Net()
    model = net.finish(net.linear(net.rows())).model()
    (weight,) = model.graph.initializer
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="data")
    return model.SerializeToString()


GELU = gelu_model(width=8).SerializeToString()
PRODUCT = product()
WEIGHT_BYTES = 4 * WIDTH * WIDTH
FILES = {
    "gelu": (GELU, 1),
    "product": (PRODUCT, 1),
    "data": (b"\0\0\0\x3f\0\0\x80\xbe\0\0\0\x3e", WEIGHT_BYTES // 12),
    "./samples": (b"PK", 1),
    "./verify_inputs": (b"PK", 1),
    "folder": (zipped({"a.onnx": GELU, "b/c.onnx": GELU}), 1),
}


def server(to, body="", status=200, headers=None, **more):
    return {"to": to, "status": status, "headers": headers or {}, "body": body} | more


def worker(do, **body):
    return {"to": f"worker {do}", "body": body}


def ending(do, kind, number=0, **notes):
    return {"to": f"worker {do}", "ending": kind, "number": number} | notes


def xml(root, *children, **texts):
    inner = "".join(children) + "".join(xml(name, text) for name, text in texts.items())
    return f"<{root}>{inner}</{root}>"


def script(answers, expects="ok", options=None, **more):
    named = {*more.get("inputs", ()), *(each["file"] for each in answers if "file" in each)}
    files = {name: [FILES[name][0].hex(), FILES[name][1]] for name in sorted(named)}
    options = options or {"passes": "gelu"}
    return {"answers": answers, "expects": expects, "options": options, "files": files} | more


DESCRIBE = worker("describe", runtime="1.22.0")
LOAD = [worker("load", provider="CPUExecutionProvider"), worker("run")]
SETS = [{"outputs": [{"name": "y", "ok": True}]}]
VERIFIED = [*LOAD, worker("compare", verdict="verified", sets=SETS)]
SAMPLED = [worker("sample", has_ended=False, done=1, total=2), worker("advance", has_ended=True)]
INT8 = "default,int8,calibrated,precisions:t0"
CHOSEN = {"plan": INT8, "chosen": True, "speedup": 1.5, "drift": 0.01, "relative_drift": 0.02}
TUNING = {"candidates": [{"plan": "default"}, CHOSEN], "measure": "kl", "timing": {"threads": 1}}
END = {"order": "end", "tuning": TUNING, "done": 1000, "total": 1000}


def uploaded_jobs():
    query = {"search": "MODEL", "state": "failed", "source": "s3", "limit": "2", "cursor": "9"}
    timed = [worker("time", timing={"speedup": 1.25}), {"to": "query", "body": query}]
    crash = ending("run", SIGNAL, signal.SIGSEGV, progress="original", step="empty")
    answers = [DESCRIBE, crash, *VERIFIED, *timed]
    options = {"passes": "gelu", "verify_timing": True, "verify_tolerance": 0.1}
    yield "timed", script(answers, options=options, inputs=["gelu", "./verify_inputs"])
    cut_short = ending("compare", MEMORY, progress="result", difference="y differs.")
    answers = [DESCRIBE, *LOAD, cut_short, worker("compare", verdict="verified")]
    options = {"passes": "gelu", "verify": True}
    yield "blamed", script(answers, "verification_failed", options, inputs=["gelu"])
    options = {"passes": "int4_weights", "samples": "generated", "quantize_keep": "Gather"}
    yield "sampled", script([DESCRIBE, *SAMPLED], options=options, inputs=["product", "data"])
    answers = [DESCRIBE, worker("sample", failure="samples", reason="x is missing.")]
    yield "misfit", script(answers, "invalid_option", options, inputs=["product", "data"])
    orders = [
        worker("tune", order="list", plan=INT8, done=1, total=1000),
        worker("resume", order="gather", plan=INT8),
        worker("resume", order="draft", plan=INT8, tuning=TUNING),
        ending("resume", SIGNAL, signal.SIGSEGV),
        worker("tune", order="make", plan="default,attention:multi_head"),
        worker("resume", **END),
    ]
    options = {"max_drift": 0.1, "drift": "kl", "samples": "given"}
    inputs = ["product", "data", "./samples"]
    yield "searched", script([DESCRIBE, *SAMPLED, *orders], options=options, inputs=inputs)


def url_jobs():
    origin = {"kind": "url", "private": "https://files.test/a/model.onnx?key=1"}
    size, etag = len(PRODUCT), {"etag": '"v1"'}
    rest = etag | {"content-range": f"bytes 50-{size - 1}/{size}"}
    moved = server("/a/model.onnx", status=302, headers={"location": "../b/moved.onnx"})
    answers = [
        moved,
        server("moved", headers=etag | {"content-length": str(size)}, file="product", size=50)
        | {"cut": True},
        server("moved", status=206, headers=rest, file="product") | {"from": 50},
        server("/a/data", file="data"),
    ]
    options = {"passes": "float16", "float16_io": True, "external_data": "always"}
    yield "url", script(answers, options=options | {"data_name": "*_data"}, origin=origin)
    yield "url_folder", script([server("model.onnx", file="folder")], origin=origin)


def s3_jobs():
    origin = {"kind": "s3", "bucket": "models", "key": "a/m.onnx", "revision": "1"}
    origin |= {"publish_to": "s3://models/out", "publish_unverified": True}
    answers = [
        server("GET https://s3.test/models/a/m.onnx", file="product"),
        server("a/data", file="data"),
        server("?uploads", xml("InitiateMultipartUploadResult", UploadId="u")),
        server("PUT", headers={"etag": '"<a>"'}),
        server("?uploadId", xml("CompleteMultipartUploadResult")),
    ]
    answers.append(server("a/s.npz", file="./samples"))
    yield "s3", script(answers, origin=origin | {"samples_artifact": "s.npz"})
    refusal = xml("Error", Code="AccessDenied", Message=f"{SECRET} is wrong")
    yield "s3_refusal", script([server("GET", refusal, 403)], "upstream_error", origin=origin)
    keys = {"AccessKeyId": "a", "SecretAccessKey": "b", "Expiration": WHEN}
    issued = xml("Response", xml("Credentials", SessionToken="c", **keys))
    answers = [server("POST", xml("Response", refusal), 503), server("POST", issued)]
    yield "sts", script(answers, task="web_identity")
    yield "agent", script([server("GET", keys | {"Token": "c"})], task="container")
    answers = [server("GET", {"code": "Denied", "message": SECRET}, 403)]
    yield "agent_refusal", script(answers, "upstream_error", task="container")


def hub_jobs():
    commit = {"kind": "huggingface", "repo": "owner/name", "commit": COMMIT}
    size, digest = len(GELU), hashlib.sha256(GELU).hexdigest()
    entry = {"type": "file", "path": "m.onnx", "oid": "1", "lfs": {"oid": digest, "size": size}}
    samples = {"type": "file", "path": "s.npz", "oid": "2", "size": 2}
    limit = {"ratelimit": '"api";r=0;t=5, "pages";r=9;t=1', "retry-after": "2"}
    pages = [
        server("/tree/", status=429, headers=limit),
        server("/tree/", [entry], headers={"link": '<https://hub.test/x?cursor=2>; rel="next"'}),
        server("/tree/", [samples]),
    ]
    yield "hub_commit", script(pages, origin=commit)
    ranges = [
        server("m.onnx", status=206, file="gelu", size=512)
        | {"from": at, "headers": {"content-range": f"bytes {at}-{min(at + 512, size) - 1}/{size}"}}
        for at in range(0, size, 512)
    ]
    origin = commit | {"path": "m.onnx", "file": {"size": size, "sha256": digest}}
    answers = [*ranges, pages[2], server("s.npz", file="./samples")]
    yield "hub_model", script(answers, origin=origin | {"samples_artifact": "s.npz"})
    weights = {"type": "file", "path": "data", "oid": "3", "size": WEIGHT_BYTES}
    answers = [
        server("m.onnx", file="product"),
        server("/tree/", [weights]),
        server("/data", file="data"),
    ]
    yield "hub_data", script(answers, origin=origin | {"file": {"size": len(PRODUCT)}})
    answers = [server("GET", {"error": SECRET}, 401, {"x-error-code": "Gated"})]
    yield "hub_refusal", script(answers, "upstream_error", origin=origin)


def mlflow_jobs():
    origin = {"kind": "mlflow", "model": "m", "version": "1", "publish_to": "n", "rule": "a"}
    version = {"name": "m", "version": "1", "creation_timestamp": 5, "source": "models:/m-1"}
    version |= {"tags": [{"key": "team", "value": "a"}], "description": "A model."}
    tag = {"key": "onnxfuse.source_id", "value": "1"}
    ours = {"name": "n", "version": "2", "source": "models:/m-2", "tags": [tag]}
    sizes = {name: len(text) for name, text in TEXTS.items()} | {"model.onnx": len(GELU)}
    files = [{"path": name, "file_size": size} for name, size in sizes.items()]
    missing = {"error_code": "RESOURCE_DOES_NOT_EXIST", "message": f"no {SECRET}"}
    experiment = server("get-by-name", {"experiment": {"experiment_id": "1", "creation_time": 1}})
    start = [server("versions/get?", {"model_version": version}), server("search?filter", {})]
    logged = {"model": {"info": {"model_id": "m-2", "artifact_uri": "mlflow-artifacts:/new"}}}
    published = [
        server("get-download-uri", {"artifact_uri": "mlflow-artifacts:/old"}),
        server("?path=old", {"files": files}),
        *(server(f"old/{name}", text) for name, text in TEXTS.items()),
        server("old/model.onnx", file="gelu"),
        DESCRIBE,
        worker("tune", **END | {"tuning": TUNING | {"candidates": [CHOSEN | {"plan": "gelu"}]}}),
        *VERIFIED,
        experiment,
        server("POST https://mlflow.test/api/2.0/mlflow/logged-models", logged),
        server("PUT"),
        server("?path=new", lists_uploads=True),
        server("PATCH", {}),
        server("/create", {}),
        server("search?filter", {}),
        server("search?filter", {"model_versions": [ours]}),
        server("set-tag", {}),
    ]
    options = {"passes": "gelu", "max_drift": 0.1, "verify": True}
    yield "mlflow", script(start + published, options=options, origin=origin)
    entry = xml("Contents", Key="r/m/a+b", Size="3", LastModified=WHEN)
    page = xml("ListBucketResult", entry, IsTruncated="true", NextContinuationToken="t")
    in_bucket = [
        server("get-download-uri", {"artifact_uri": "runs:/r/m"}),
        server("runs/get", {"run": {"info": {"run_id": "r", "artifact_uri": "s3://models/r"}}}),
        server("logged-models/search", {"models": []}),
        server("list-type", page),
        server("list-type", xml("ListBucketResult", entry, EncodingType="url")),
        server("set-tag", missing, 404),
    ]
    yield "mlflow_run", script(start + in_bucket, "upstream_error", origin=origin)
    copies = [each | {"creation_timestamp": 6} for each in (ours, ours | {"source": "models:/3"})]
    scanned = [
        experiment,
        server("search?max", {"model_versions": copies, "next_page_token": "t"}),
        server("search?max", {"model_versions": [version]}),
        server("search?filter", {"model_versions": copies}),
        start[0],
        server("delete", {}),
    ]
    yield "scan", script(scanned, task="scan")


def events():
    time, bucket = "2025-01-02T03:04:05.678901+00:00", {"name": "models"}
    version = {"name": "bert", "version": "1", "source": "models:/m-1", "tags": {"a": "b"}}
    created = {"key": "a+b/m%C3%A9.onnx", "size": 10, "sequencer": "0A1b"}
    record = {
        "eventName": "s3:ObjectCreated:Put",
        "eventTime": time,
        "s3": {"bucket": bucket, "object": created | {"versionId": "v", "eTag": "e"}},
    }
    return [
        {
            "entity": "model_version",
            "action": "created",
            "timestamp": time,
            "workspace": "default",
            "data": version,
        },
        {
            "event": {"scope": "repo.content"},
            "repo": {"type": "model", "name": "owner/bert"},
            "updatedRefs": [{"ref": "refs/heads/main", "oldSha": "a" * 40, "newSha": "b" * 40}],
        },
        {"Records": [record]},
        {
            "source": "aws.s3",
            "detail-type": "Object Created",
            "time": time,
            "detail": {"bucket": bucket, "object": created | {"version-id": "v", "etag": "e"}},
        },
        {"Event": "s3:TestEvent"},
        {"TopicArn": "arn"},
    ]


def hook_calls():
    for source, event in zip(("mlflow", "huggingface", "s3"), events(), strict=False):
        yield f"{source}_event", script([{"to": "event", "body": event}], task=source)


def scripts() -> Iterator[tuple[str, dict]]:
    for group in (uploaded_jobs, url_jobs, s3_jobs, hub_jobs, mlflow_jobs, hook_calls):
        yield from group()


def seeds() -> list[bytes]:
    return [json.dumps(each).encode() for _, each in scripts()]
