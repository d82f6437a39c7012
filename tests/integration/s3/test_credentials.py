"""Temporary credentials that SeaweedFS issues and checks. Every address is on loopback."""

import json
import time
from datetime import UTC, datetime
from urllib.parse import parse_qs

import pytest

from tests.e2e.bucket import LIVES_S, ended_fetch, fetches_late_in_life, fetching, put_off_fetch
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

    def relay(ends_s):
        """It brings the expiry forward, as no STS takes a wish for less than 15 minutes."""

        def answer(handler):
            content = account.ask(sts.heard[-1].body).content
            issued.append(credentials_in(content))
            ends = datetime.fromtimestamp(ends_s, UTC).isoformat()
            reply(body=content.replace(issued[-1]["Expiration"].encode(), ends.encode()))(handler)

        return answer

    token_file = tmp_path / "token"
    with running_peer() as sts:
        variables = web_identity(account, token_file, sts.url)
        for life_s in LIVES_S:
            sts.heard.clear()
            token_file.write_text("replaced before its first use")
            first, newest = account.identity(), account.identity(subject="later")
            with fetching(tmp_path, variables, PUBLISH) as service:
                token_file.write_text(first + "\n")
                ends_s = time.time() + life_s
                sts.at("/", relay(ends_s), relay(ends_s + 3000))
                check_published(account, service)
                token_file.write_text(newest)
                # The first fetch itself may have lasted into the second half.
                if len(sts.heard) == 1 and fetches_late_in_life(service, ends_s):
                    assert len(sts.heard) == 2
                    check_published(account, service)
                    break
        else:
            pytest.fail("no fetch ended in time")
    sent = [parse_qs(heard.body.decode())["WebIdentityToken"] for heard in sts.heard]
    assert sent == [[first], [newest]]
    log = (tmp_path / "log").read_text()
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
