"""The files in docker/ give the service a configuration, its secrets and enough memory."""

import os
import re

import pytest
import yaml

from tests.docs.pages import blocks
from tests.e2e.service import run
from tests.support.program import ROOT

DOCKER = ROOT / "docker"
CONFIG_PATH = re.search(r"ONNXFUSE_CONFIG=(\S+)", (DOCKER / "Dockerfile").read_text())[1]
SECRETS = set(re.findall(r"\((\w+)\), KEY_SECRET", (ROOT / "server/config/keys.c").read_text()))
SERVICE_GIB = 2


def secrets_in(text):
    assert "mlflow_webhook_secret" in SECRETS
    return SECRETS & set(re.findall(r"^(\w+) *=", text, re.MULTILINE))


def needed_gib(text, variables, tmp_path):
    (tmp_path / "my.ini").write_text(text)
    flags = ("--config", tmp_path / "my.ini", "--data-dir", tmp_path)
    done = run("serve", "--print-config", *flags, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    assert not secrets_in(text)
    # By default it follows the node's processors.
    assert re.search(r"^workers =", text, re.MULTILINE)

    def number(key):
        return int(re.search(rf"^{key} = (\d+)(GiB)?\b(?!\.)", done.stdout, re.MULTILINE)[1])

    return (
        number("workers") * number("job_memory_bytes")
        + number("verify_workers") * number("verify_memory_bytes")
        + number("tune_memory_bytes")
        + SERVICE_GIB
    )


@pytest.mark.parametrize("name", ["compose.yaml", "compose.replicas.yaml"])
def test_compose(name, tmp_path):
    for service in yaml.safe_load((DOCKER / name).read_text())["services"].values():
        [mount] = (each for each in service["volumes"] if each.endswith(f":{CONFIG_PATH}:ro"))
        text = (DOCKER / mount.partition(":")[0]).read_text()
        assert needed_gib(text, {}, tmp_path) <= int(service["mem_limit"].removesuffix("g"))
        for key in SECRETS - {"database_url"}:
            assert f"ONNXFUSE_{key.upper()}" in service["environment"]


@pytest.mark.parametrize("name", ["onnxfuse-api", "onnxfuse-worker"])
def test_kubernetes(name, tmp_path):
    documents = yaml.safe_load_all((DOCKER / "kubernetes.yaml").read_text())
    objects = {(each["kind"], each["metadata"]["name"]): each for each in documents}
    pod = objects["Deployment", name]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    folder, _, file = CONFIG_PATH.rpartition("/")
    [mount] = (each for each in container["volumeMounts"] if each["mountPath"] == folder)
    [volume] = (each for each in pod["volumes"] if each["name"] == mount["name"])
    text = objects["ConfigMap", volume["configMap"]["name"]]["data"][file]
    variables = {each["name"]: each["value"] for each in container["env"]}
    limit = container["resources"]["limits"]["memory"]
    assert needed_gib(text, variables, tmp_path) <= int(limit.removesuffix("Gi"))


@pytest.mark.parametrize("block", blocks("ini"), ids=str)
def test_the_manual_puts_no_secret_in_a_configuration_file(block):
    assert not secrets_in(block.text)
