"""Rules in the configuration file, and what every hook has in common."""

from datetime import UTC, datetime

import pytest

from tests.e2e.hub import jobs_of, running_hub
from tests.e2e.jobs import ended, job_of
from tests.e2e.peer import reply, running_peer
from tests.e2e.service import detail, run, serving
from tests.e2e.verifying import PYTHON
from tests.integration import mlflow_case

RULE = "[rule all]\nhook = huggingface\nmatch = a/*\n"
MLFLOW = "[rule a]\nhook = mlflow\nmatch = *\n"
INT8 = RULE + "passes = int8\n"
HOOK = "huggingface_url = http://127.0.0.1:9\nhuggingface_webhook_secret = sesame\n"
SECRET = {"X-Webhook-Secret": "sesame"}


def config(tmp_path, text):
    (tmp_path / "my.ini").write_text(text)
    return f"--config={tmp_path / 'my.ini'}"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[rule a]\nmatch = *\n", "[rule a]: a rule needs hook"),
        ("[rule a]\nhook = mlfow\n", 'my.ini:2: unknown hook "mlfow"; did you mean "mlflow"?'),
        (RULE + "pases = gelu\n", 'did you mean "passes"?'),
        (RULE + "passes = gleu\n", 'unknown pass "gleu"'),
        (RULE + "match = ,\n", "match is empty"),
        (RULE + "workers = 2\n", "move it above the rules"),
        (RULE + "publish_to = bucket/x\n", "s3://BUCKET/PREFIX"),
        (RULE + "publish_to = s3://b/x\nverify = no\n", "add publish_unverified = true"),
        (RULE + "external_data = keep\n", "without its weights"),
        (RULE + "folder = true\n", "neither folder nor data_name"),
        (RULE + "data_name = w.bin\n", "neither folder nor data_name"),
        (RULE + "passes = int8\nsamples = given\n", '"samples" must be "generated" or an .npz'),
        (RULE + "passes = int8_static\n", 'needs "samples"'),
        (RULE + "samples_artifact = s.npz\n", '"samples" needs the pass'),
        (INT8 + "samples_artifact = ../s.npz\n", "within the model's folder"),
        (INT8 + "samples_artifact = /s.npz\n", "within the model's folder"),
        (INT8 + "samples_artifact = s.csv\n", "the path of an .npz file"),
        (INT8 + "samples_artifact = s.npz\nsamples = generated\n", "not both"),
        (RULE + "drift = kl\n", '"drift" needs "max_drift"'),
        (RULE + "max_drift = much\n", '"max_drift" must be a number'),
        (RULE + "max_drift = 0.1\nplan = default\n", 'leave out "max_drift"'),
        (RULE + "plan = default,int8,precisions:t2,calibrated\n", 'needs the "samples"'),
        (RULE + "model_url = http://127.0.0.1:9/m\n", "model_url"),
        ("[rule a]\nhook = mlflow\nmatch = *\npublish_to = s3://b\n", "a registered model"),
        ("[rule a]\nhook = MLflow\nmatch = *\nverify = no\n", "my.ini: [rule a]: with verify = "),
        ("[rule a]\nmatch = *\nhook = url\n", 'my.ini:3: unknown hook "url"; choose from mlflow,'),
        ("[rule a]\nhook = s3\n", "needs hook (mlflow, huggingface or s3) and match"),
        (RULE + "match = b-*|c-*\n", "my.ini:4: match knows only *, ? and [...]"),
        (MLFLOW + "passes = float16\nfloat16_io = true\n", "cannot take float16_io: it changes"),
        (MLFLOW + "outputs = y\n", "[rule a]: a rule for MLflow cannot take outputs"),
        (MLFLOW + "token = last\n", "keeps the signature and input example of its source"),
        (MLFLOW + "shapes = batch=1\n", "cannot take shapes"),
        (RULE + "hook = s3\n", "my.ini:4: hook is set twice"),
    ],
)
@pytest.mark.parametrize("flag", ["--print-config", "--listen=127.0.0.1:0"])
def test_a_bad_rule_is_refused(tmp_path, flag, text, words):
    done = run("serve", flag, "--data-dir", tmp_path, config(tmp_path, text))
    assert done.returncode == 2
    assert words in done.stderr


def test_only_mlflow_has_a_signature_to_keep(tmp_path):
    text = f"{RULE}outputs = y\nshapes = batch=1\n{MLFLOW}passes = float16\nfloat16_io = false\n"
    assert run("serve", "--print-config", config(tmp_path, text)).returncode == 0


def test_token_in_a_rule_is_the_option_unless_it_could_be_a_secret(tmp_path):
    assert run("serve", "--print-config", config(tmp_path, RULE + "token = last\n")).returncode == 0
    refused = run("serve", "--print-config", config(tmp_path, RULE + "token = s3cret\n")).stderr
    assert "token is a setting" in refused
    assert "s3cret" not in refused


def test_a_rule_may_generate_samples(tmp_path):
    text = "[rule a]\nhook = s3\nmatch = *\npasses = int8_static\nsamples = generated\n"
    assert run("serve", "--print-config", config(tmp_path, text)).returncode == 0


def test_a_rule_may_use_a_preset_below_it_and_quotes(tmp_path):
    text = (
        '[Rule]\nhook = "S3"\nmatch = "a b/*"\npasses = "mine", "gelu"\n[presets]\nmine = cleanup\n'
    )
    assert run("serve", "--print-config", config(tmp_path, text)).returncode == 0


LONG_PLAN = "default,int8,precisions:" + "tf" * 120
BUDGETS = {
    "own": ("max_drift = 0.01\ndrift = kl", {"max_drift": 0.01, "drift": "kl"}),
    "preset": ("passes = fast", {"max_drift": 0.001, "drift": "cosine"}),
    "both": ("passes = fast\nmax_drift = 0", {"max_drift": 0, "drift": "cosine"}),
    "plan": (f"plan = {LONG_PLAN[:150]}\nplan = {LONG_PLAN[150:]}", {"plan": LONG_PLAN}),
}


def test_each_hook_gives_its_jobs_the_budget_or_the_plan_of_its_rule(tmp_path):
    """No job gets as far as a search: the hub's file is no model, and the others are not there."""
    text = "".join(
        f"[rule {hook} {name}]\nhook = {hook}\nmatch = {name}*\n{lines}\n"
        for hook in ("mlflow", "huggingface", "s3")
        for name, (lines, _) in BUDGETS.items()
    )
    text += "[presets]\nfast = default, max_drift=0.001, drift=cosine\n"
    with running_hub() as hub, running_peer() as peer:
        text = (
            f"mlflow_url = {peer.url}\nmlflow_webhook_secret = {mlflow_case.SECRET}\n"
            f"mlflow_scan_s = 0\ns3_endpoint = {peer.url}\ns3_webhook_secret = sesame\n"
            f"{hub.settings()}{text}"
        )
        with serving(tmp_path / "data", config(tmp_path, text), *PYTHON) as service:
            for name, (_, wanted) in BUDGETS.items():
                ids = [
                    mlflow_case.deliver(service, version_event(name)).json()["jobs"][0],
                    post_object_event(service, name).json()["jobs"][0],
                    jobs_of(service, hub.push(f"{name}/a", {"m.onnx": b"?"}))["m.onnx"]["id"],
                ]
                for options in (job_of(service, each)["options"] for each in ids):
                    keys = options.keys() & {"max_drift", "drift", "plan"}
                    assert {key: options[key] for key in keys} == wanted


def version_event(name):
    data = {"name": name, "version": "1"}
    when = datetime.now(UTC).isoformat()
    return {"entity": "model_version", "action": "created", "timestamp": when, "data": data}


def post_object_event(service, bucket):
    s3 = {"bucket": {"name": bucket}, "object": {"key": "m.onnx"}}
    event = {"Records": [{"eventName": "ObjectCreated:Put", "s3": s3}]}
    headers = {"Authorization": "Bearer sesame"}
    return service.request("POST", "/hooks/s3", json=event, headers=headers)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("mlflow_url = ftp://127.0.0.1:9\n", "mlflow_url must be an http or https URL"),
        ("huggingface_url = http://127.0.0.1:9?a\n", "huggingface_url must be an http"),
        ("mlflow_webhook_secret = sesame\n", "mlflow_webhook_secret needs mlflow_url"),
        ("s3_webhook_secret = sesame\n", "s3_webhook_secret needs s3_endpoint"),
        (f"{HOOK}{RULE}publish_to = s3://b/x\n", "[rule all]: publish_to needs s3_endpoint"),
    ],
)
def test_a_source_checks_its_settings_at_the_start(tmp_path, text, words):
    done = run("serve", "--listen=127.0.0.1:0", "--data-dir", tmp_path, config(tmp_path, text))
    assert done.returncode == 1
    assert words in done.stderr


def test_a_hook_without_a_rule_does_not_start(tmp_path):
    done = run("serve", "--listen=127.0.0.1:0", "--data-dir", tmp_path, config(tmp_path, HOOK))
    assert done.returncode != 0
    assert "no [rule NAME] has hook = huggingface" in done.stderr


def test_a_hook_takes_its_secret_and_no_token(tmp_path):
    token = "t" * 32
    with serving(tmp_path / "data", config(tmp_path, f"token = {token}\n{HOOK}{RULE}")) as service:

        def post(headers, body):
            return service.request("POST", "/hooks/huggingface", headers=headers, data=body)

        detail(post({"Authorization": f"Bearer {token}"}, b"{}"), 401, "unauthorized")
        assert "not a JSON object" in detail(post(SECRET, b"[1"), 400, "invalid_request")
        detail(post(SECRET, b" " * (2**20 + 1)), 413, "limit_exceeded")


def test_another_origin_cannot_redirect_our_credentials_home(tmp_path):
    commit = "a" * 40
    event = {
        "event": {"scope": "repo.content", "action": "update"},
        "repo": {"type": "model", "name": "a/b", "headSha": commit},
        "updatedRefs": [{"ref": "refs/heads/main", "oldSha": None, "newSha": commit}],
    }
    with running_peer() as home, running_peer() as other:
        away = other.at("/away", reply(302, location=home.at("/private", reply(404))))
        home.at(f"/api/models/a/b/tree/{commit}", reply(302, location=away))
        text = (
            f"huggingface_url = {home.url}\nhuggingface_webhook_secret = sesame\n"
            f"huggingface_token = ours\nallowed_origins = {home.url}, {other.url}\n{RULE}"
        )
        with serving(tmp_path / "data", config(tmp_path, text)) as service:
            answer = service.request("POST", "/hooks/huggingface", headers=SECRET, json=event)
            ended(service, answer.json()["jobs"][0])
    assert [heard.headers.get("authorization") for heard in home.heard] == ["Bearer ours", None]
