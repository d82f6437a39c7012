"""SeaweedFS with its STS, and an OpenID provider that it trusts, both on loopback."""

import base64
import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import requests

from tests.e2e.peer import reply, running_peer
from tests.integration.seaweed import Seaweed, running_seaweed
from tests.support.program import HANG_TIMEOUT_S

ROLE = "arn:aws:iam::role/Optimizer"
AUDIENCE = "onnxfuse"


def encoded(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


def openssl(*args: str | Path, given: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *args], input=given, capture_output=True, check=True).stdout


@dataclass
class Account:
    s3: Seaweed
    issuer: str
    key_file: Path

    def identity(self, audience: str = AUDIENCE, subject: str = "pod") -> str:
        """A token such as Kubernetes puts in a pod."""
        ends_s = int(time.time()) + 3600
        claims = {"iss": self.issuer, "aud": audience, "sub": subject, "exp": ends_s}
        parts = {"alg": "RS256", "typ": "JWT", "kid": "one"}, claims
        text = ".".join(encoded(json.dumps(part).encode()) for part in parts)
        signature = openssl("dgst", "-sha256", "-sign", self.key_file, given=text.encode())
        return f"{text}.{encoded(signature)}"

    def ask(self, form: Any) -> requests.Response:
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            return session.post(self.s3.url, form, headers=headers, timeout=HANG_TIMEOUT_S)

    def issue(self) -> dict[str, str]:
        response = self.ask(
            {
                "Action": "AssumeRoleWithWebIdentity",
                "Version": "2011-06-15",
                "RoleArn": ROLE,
                "RoleSessionName": "test",
                "WebIdentityToken": self.identity(),
            }
        )
        assert response.ok, response.text
        return credentials_in(response.content)


def credentials_in(answer: bytes) -> dict[str, str]:
    members = ElementTree.fromstring(answer).findall(".//{*}Credentials/*")
    return {member.tag.rpartition("}")[2]: member.text or "" for member in members}


def policy(**statement: Any) -> dict[str, Any]:
    return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow"} | statement]}


def iam_settings(issuer: str) -> dict[str, Any]:
    trust = policy(Principal={"Federated": "*"}, Action=["sts:AssumeRoleWithWebIdentity"])
    provider = {"issuer": issuer, "clientId": AUDIENCE, "jwksUri": f"{issuer}/keys"}
    role = {"roleName": "Optimizer", "roleArn": ROLE, "trustPolicy": trust}
    return {
        "sts": {
            "tokenDuration": "1h",
            "maxSessionLength": "1h",
            "issuer": "tests",
            "signingKey": base64.b64encode(b"k" * 32).decode(),
        },
        "providers": [{"name": "pods", "type": "oidc", "enabled": True, "config": provider}],
        "policy": {"defaultEffect": "Deny"},
        "roles": [role | {"attachedPolicies": ["all"]}],
        "policies": [{"name": "all", "document": policy(Action=["s3:*"], Resource=["*"])}],
    }


@contextmanager
def running_account(folder: Path) -> Iterator[Account]:
    key_file = folder / "provider.pem"
    openssl("genrsa", "-out", key_file, "2048")
    modulus = openssl("rsa", "-in", key_file, "-noout", "-modulus").decode().partition("=")[2]
    key = {"kty": "RSA", "kid": "one", "e": "AQAB", "n": encoded(bytes.fromhex(modulus))}
    with running_peer() as provider:
        provider.at("/keys", reply(body=json.dumps({"keys": [key]}).encode()))
        (folder / "iam.json").write_text(json.dumps(iam_settings(provider.url)))
        with running_seaweed(folder, "-s3.iam.config=iam.json") as s3:
            yield Account(s3, provider.url, key_file)
