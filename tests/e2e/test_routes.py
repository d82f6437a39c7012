"""The contract, and the routes that take no model."""

import pytest
import requests
from openapi_spec_validator import validate

from tests.e2e.contract import CONTRACT, CONTRACT_PATH
from tests.e2e.service import detail, run, serving


def test_contract_is_valid_and_is_the_one_served(service):
    validate(CONTRACT)
    assert service.request("GET", "/openapi.yaml").content == CONTRACT_PATH.read_bytes()


def test_one_version_everywhere(service):
    version = service.request("GET", "/healthz").json()["version"]
    assert version == CONTRACT["info"]["version"]
    assert run("--version").stdout == f"onnxfuse {version}\n"


def test_contract_lists_every_option(service):
    offered = detail(service.post(params={"zzzzzzzz": ""}), 400, "invalid_option")
    names = set(offered.partition("choose from ")[2].split(", "))
    operation = CONTRACT["paths"]["/optimize"]["post"]
    form = operation["requestBody"]["content"]["multipart/form-data"]["schema"]
    assert {parameter["name"] for parameter in operation["parameters"]} == names
    assert set(form["properties"]) == names | {"model", "data", "verify_inputs"}
    assert set(CONTRACT["components"]["schemas"]["Options"]["properties"]) == names - {"options"}


def test_catalogue_tells_what_each_target_runs(service):
    catalogue = service.request("GET", "/passes").json()
    assert catalogue["targets"] == CONTRACT["components"]["schemas"]["Target"]["enum"]
    for target in catalogue["targets"]:
        defaults = [each["name"] for each in catalogue["passes"] if target in each["default_on"]]
        assert "gelu" in defaults or target == "onnx"
        assert service.report(target=target)["passes"] == defaults


def test_command_lists_the_same_passes(service):
    names = [each["name"] for each in service.request("GET", "/passes").json()["passes"]]
    rows = run("passes").stdout.partition("\n\n")[0].splitlines()[1:]
    assert [row.split()[0] for row in rows] == names


def test_presets_are_listed_with_the_passes_that_they_run(tmp_path):
    config = tmp_path / "my.ini"
    config.write_text("[presets]\nlean = default, -attention\n")
    with serving(tmp_path / "data", "--config", str(config)) as service:
        presets = service.request("GET", "/passes").json()["presets"]
        assert {"simplify", "O3", "lean"} <= {each["name"] for each in presets}
        for each in presets:
            for target, passes in each["passes"].items():
                assert service.report(target=target, passes=each["name"])["passes"] == passes


@pytest.mark.parametrize("path", ["/optimise", "/healthz/x", "/%ff%0a"])
def test_unknown_path(service, path):
    assert "POST /optimize" in detail(service.request("GET", path), 404, "not_found")


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [("GET", "/optimize", "POST"), ("PUT", "/optimize", "POST"), ("POST", "/passes", "GET, HEAD")],
)
def test_wrong_method(service, method, path, allowed):
    response = service.request(method, path, data=b"ignored")
    assert method in detail(response, 405, "method_not_allowed")
    assert response.headers["Allow"] == allowed


def test_head_is_get_without_the_body(service):
    response = requests.head(service.url + "/healthz", proxies={"http": ""})
    assert (response.status_code, response.content) == (200, b"")
