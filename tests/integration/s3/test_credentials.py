"""Temporary credentials that SeaweedFS issues and checks. Every address is on loopback."""

import json
import time
from datetime import datetime
from urllib.parse import parse_qs

import pytest

from tests.e2e.bucket import ended_fetch, fetching, put_off_fetch
from tests.e2e.peer import reply, running_peer
from tests.e2e.service import wait_until
from tests.integration.s3.sts import ROLE, credentials_in

PUBLISH = "publish_unverified = true\npublish_to = s3://models/out\n"


def check_published(account, service):
    job = ended_fetch(service)
    assert job["state"] == "succeeded", job
    assert account.s3.get("models", job["origin"]["published"].removeprefix("s3://models/"))


@pytest.mark.parametrize(
    "names",
    [
        "ONNXFUSE_S3_ENDPOINT ONNXFUSE_S3_ACCESS_KEY ONNXFUSE_S3_SECRET_KEY"
        " ONNXFUSE_S3_SESSION_TOKEN",
        "AWS_ENDPOINT_URL_S3 AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN",
    ],
    ids=["own", "aws"],
)
def test_a_token_beside_the_keys(account, tmp_path, names):
    issued = account.issue()
    values = (
        account.s3.url,
        *(issued[k] for k in ("AccessKeyId", "SecretAccessKey", "SessionToken")),
    )
    variables = dict(zip(names.split(), values, strict=True))
    with fetching(tmp_path, variables, PUBLISH) as service:
        check_published(account, service)
    variables.popitem()
    with fetching(tmp_path, variables, PUBLISH) as service:
        assert "403 (InvalidAccessKeyId): " in ended_fetch(service)["error"]["detail"]


def web_identity(account, token_file, sts_url):
    return {
        "ONNXFUSE_S3_CREDENTIALS": "web_identity",
        "ONNXFUSE_S3_ENDPOINT": account.s3.url,
        "AWS_ENDPOINT_URL_STS": sts_url,
        "AWS_ROLE_ARN": ROLE,
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(token_file),
    }


def test_a_web_identity_is_renewed_in_time_with_the_newest_token(account, tmp_path):
    issued = []

    def relay(handler):
        answer = account.ask(sts.heard[-1].body)
        issued.append(credentials_in(answer.content) | {"at_s": time.time()})
        reply(answer.status_code, answer.content)(handler)

    token_file = tmp_path / "token"
    token_file.write_text("replaced before its first use")
    with running_peer() as sts:
        variables = web_identity(account, token_file, sts.at("/", relay))
        with fetching(tmp_path, variables, PUBLISH) as service:
            token_file.write_text(account.identity() + "\n")
            check_published(account, service)
            first_ends_s = datetime.fromisoformat(issued[0]["Expiration"]).timestamp()
            token_file.write_text(newest := account.identity())
            while time.time() < first_ends_s + 0.5:
                check_published(account, service)
                time.sleep(0.2)
    assert issued[1]["at_s"] < first_ends_s
    assert parse_qs(sts.heard[-1].body.decode())["WebIdentityToken"] == [newest]
    log = (tmp_path / "log").read_text()
    assert len(issued) < log.count("succeeded")
    assert not any(each[k] in log for each in issued for k in ("SecretAccessKey", "SessionToken"))


def test_a_refused_identity_puts_the_job_off_until_it_is_mended(account, tmp_path):
    token_file = tmp_path / "token"
    token_file.write_text(wrong := account.identity(audience="another"))
    with fetching(tmp_path, web_identity(account, token_file, account.s3.url)) as service:
        job, state = put_off_fetch(service)
        assert "cannot get credentials for S3" in job["error"]["detail"]
        assert "audience" in job["error"]["detail"]
        token_file.write_text(account.identity())
        wait_until(lambda: state() == "succeeded")
    assert wrong not in (tmp_path / "log").read_text()


def test_a_containers_agent(account, tmp_path):
    issued = account.issue()
    issued["Token"] = issued.pop("SessionToken")
    (tmp_path / "token").write_text("pod-token")
    with running_peer() as agent:
        variables = {
            "ONNXFUSE_S3_CREDENTIALS": "container",
            "ONNXFUSE_S3_ENDPOINT": account.s3.url,
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": agent.at(
                "/v1", reply(body=json.dumps(issued).encode())
            ),
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(tmp_path / "token"),
        }
        with fetching(tmp_path, variables, PUBLISH) as service:
            check_published(account, service)
    assert [heard.headers["authorization"] for heard in agent.heard] == ["pod-token"]
