"""AWS's variables, and what a real S3 or agent does not do on demand.

An address that is not on loopback appears only under --print-config, which makes no request.
"""

import json
import re
import time
from datetime import datetime, timedelta, timezone

import pytest

from tests.e2e.bucket import (
    LIVES_S,
    ended_fetch,
    environment_with,
    fetches_late_in_life,
    fetching,
    put_off_fetch,
)
from tests.e2e.models import GELU
from tests.e2e.peer import reply, running_peer
from tests.e2e.service import run, wait_until

OBJECT = "/models/m.onnx"
MODEL = reply(body=GELU)


def printed(*flags, **variables):
    done = run("serve", "--print-config", *flags, env=environment_with(variables))
    return dict(re.findall(r"^#?(\w+) = (.*?)(?:  # \w+)?$", done.stdout, re.MULTILINE))


@pytest.mark.parametrize(
    ("kind", "variables", "url"),
    [
        ("web_identity", {"AWS_REGION": "eu-west-1"}, "https://sts.eu-west-1.amazonaws.com"),
        ("web_identity", {"AWS_DEFAULT_REGION": "cn-a-1"}, "https://sts.cn-a-1.amazonaws.com.cn"),
        ("container", {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/a"}, "http://169.254.170.2/a"),
        ("container", {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "@a"}, "http://169.254.170.2/@a"),
        ("keys", {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/a"}, ""),
    ],
)
def test_default_addresses_as_text(kind, variables, url):
    assert printed(f"--s3-credentials={kind}", **variables)["s3_credentials_url"] == url


def test_the_variables_give_way_to_settings_and_to_keys_of_our_own():
    aws = {"AWS_REGION": "a", "AWS_ACCESS_KEY_ID": "b", "AWS_SESSION_TOKEN": "c"}
    assert printed(**aws).items() >= {"s3_region": "a", "s3_session_token": "(hidden)"}.items()
    assert printed("--s3-region=d", **aws)["s3_region"] == "d"
    assert printed("--s3-credentials=none", **aws)["s3_access_key"] == ""
    own = printed(ONNXFUSE_S3_ACCESS_KEY="e", **aws)
    assert (own["s3_region"], own["s3_session_token"]) == ("us-east-1", "")


def test_quotes_around_a_variable_are_taken_off():
    shown = printed(ONNXFUSE_DATA_DIR='"/a b"', ONNXFUSE_MLFLOW_USERNAME="'c\"", AWS_REGION="'d'\n")
    assert (shown["data_dir"], shown["mlflow_username"], shown["s3_region"]) == (
        "/a b",
        "'c\"",
        "d",
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--s3-credentials=role", "takes keys, web_identity"),
        ("--s3-credentials=container", "needs s3_credentials_url"),
        ("--s3-role-arn=a", "need s3_credentials ="),
        ("--s3-credentials=web_identity --s3-credentials-url={url}", "needs s3_role_arn"),
        ("--s3-credentials=container --s3-credentials-url={url} --s3-identity-file=no", "read s3_"),
        ("--s3-credentials=container --s3-credentials-url=http://a.localhost:{port}", "be https"),
    ],
)
def test_a_bad_setting_stops_the_start(tmp_path, flags, words):
    with running_peer() as peer:
        flags = flags.format(url=peer.url, port=peer.url.rpartition(":")[2]).split()
        flags += ["--listen=127.0.0.1:0", "--data-dir=data"]
        done = run("serve", *flags, env=environment_with({}), cwd=tmp_path)
    assert done.returncode != 0
    assert words in done.stderr


def issued(name, ends_s=None):
    """The time has an offset, which a reader must not take for UTC."""
    ends = datetime.fromtimestamp(ends_s or time.time() + 86400, timezone(timedelta(hours=2)))
    members = {"AccessKeyId": name, "SecretAccessKey": f"key-{name}", "Token": f"token-{name}"}
    return reply(body=json.dumps(members | {"Expiration": ends.isoformat()}).encode())


def refusal(status, code, message=""):
    return reply(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode())


@pytest.fixture
def peer():
    with running_peer() as running:
        yield running


def container(peer):
    return {
        "ONNXFUSE_S3_CREDENTIALS": "container",
        "ONNXFUSE_S3_ENDPOINT": peer.url,
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{peer.url}/private-path",
        "AWS_CONTAINER_AUTHORIZATION_TOKEN": "pod-token",
    }


def tokens_sent(peer):
    return [heard.headers.get("x-amz-security-token") for heard in peer.heard_at(OBJECT)]


def test_nothing_is_looked_up_unasked(peer, tmp_path):
    peer.at(OBJECT, MODEL)
    with fetching(tmp_path, container(peer) | {"ONNXFUSE_S3_CREDENTIALS": ""}) as service:
        assert ended_fetch(service)["state"] == "succeeded"
    assert [(heard.target, heard.headers.get("authorization")) for heard in peer.heard] == [
        (OBJECT, None)
    ]


def test_revoked_credentials_are_replaced_and_s3s_words_hide_them(peer, tmp_path):
    peer.at("/private-path", issued("ONE"), issued("TWO"))
    peer.at(OBJECT, refusal(400, "ExpiredToken"), MODEL, refusal(403, "No", "not\ntoken-TWO."))
    with fetching(tmp_path, container(peer)) as service:
        assert ended_fetch(service)["state"] == "succeeded"
        assert ended_fetch(service)["error"]["detail"].endswith("403 (No): not (hidden).")
    assert tokens_sent(peer) == ["token-ONE", "token-TWO", "token-TWO"]
    assert "token-" not in (tmp_path / "log").read_text()


def test_credentials_serve_on_while_their_renewal_fails(peer, tmp_path):
    peer.at(OBJECT, MODEL)
    for life_s in LIVES_S:
        peer.heard.clear()
        with fetching(tmp_path, container(peer)) as service:
            ends_s = time.time() + life_s
            peer.at("/private-path", issued("ONE", ends_s), reply(500), issued("TWO"))
            assert ended_fetch(service)["state"] == "succeeded"
            if fetches_late_in_life(service, ends_s):
                assert [heard.target for heard in peer.heard] == ["/private-path", OBJECT] * 2
                assert tokens_sent(peer) == ["token-ONE"] * 2
                time.sleep(1)
                wait_until(lambda: ended_fetch(service) and "token-TWO" in tokens_sent(peer))
                break
    else:
        pytest.fail("no fetch ended in time")
    assert "credentials_not_renewed" in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (reply(403, b'{"code": "No", "message": "not pod-token"}'), "403 (No): not (hidden)"),
        (reply(body=b'{"AccessKeyId": "a", "SecretAccessKey": "key-a"}'), "their expiry"),
        (issued("A\r\nB: c"), "lacks usable keys"),
        (reply(302, location="/elsewhere"), "answered 302"),
    ],
)
def test_a_bad_answer_of_the_agent_puts_the_job_off(peer, tmp_path, answer, words):
    peer.at("/private-path", answer)
    with fetching(tmp_path, container(peer)) as service:
        assert words in put_off_fetch(service)[0]["error"]["detail"]
    assert {heard.target for heard in peer.heard} == {"/private-path"}
    assert not re.search("private-path|pod-token|key-a", (tmp_path / "log").read_text())


def test_s3_goes_through_the_proxy_and_the_agent_does_not(peer, tmp_path):
    peer.at("/private-path", issued("ONE"))
    with running_peer() as proxy:
        proxy.at(peer.url + OBJECT, MODEL)
        with fetching(
            tmp_path, container(peer) | {"ONNXFUSE_OUTGOING_PROXY": proxy.url}
        ) as service:
            assert ended_fetch(service)["state"] == "succeeded"
    assert (len(proxy.heard), len(peer.heard)) == (1, 1)
