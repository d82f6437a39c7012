"""The contract, the dashboard and the manual name the sources of server/sources/list.h."""

import re

import pytest
import requests

from tests.e2e.contract import CONTRACT
from tests.e2e.service import detail
from tests.support.program import HANG_TIMEOUT_S, ROOT

SOURCES = re.findall(r"^ +X\((\w+)\)", (ROOT / "server/sources/list.h").read_text(), re.MULTILINE)
SCHEMAS = CONTRACT["components"]["schemas"]


@pytest.fixture
def hooks(service):
    """The sources whose route exists. Asked past the contract, which is what is in question."""
    with requests.Session() as session:
        session.trust_env = False
        answers = {
            name: session.get(f"{service.url}/hooks/{name}", timeout=HANG_TIMEOUT_S).status_code
            for name in SOURCES
        }
    assert set(answers.values()) == {404, 405}
    return [name for name in SOURCES if answers[name] == 405]


def test_each_folder_is_in_the_list():
    folders = [path.name for path in (ROOT / "server/sources").iterdir() if path.is_dir()]
    assert sorted(folders) == sorted(SOURCES)


def test_the_contract_names_each_source_and_hook(hooks):
    assert SCHEMAS["Job"]["properties"]["origin"]["properties"]["kind"]["enum"] == SOURCES
    assert SCHEMAS["JobSource"]["enum"] == ["jobs", "optimize", *hooks]
    paths = [path for path in CONTRACT["paths"] if path.startswith("/hooks/")]
    assert paths == [f"/hooks/{name}" for name in hooks]


def test_the_dashboard_and_the_manual_name_each_hook(hooks):
    script = (ROOT / "server/dashboard/static/history.js").read_text()
    choices = script.partition('"Any route"')[2].partition("}")[0]
    assert re.findall(r"(\w+): ", choices) == ["jobs", "optimize", *hooks]
    manual = (ROOT / "docs/guides/registries.md").read_text()
    assert re.findall(r"`POST /hooks/(\w+)`", manual) == hooks


def test_a_hook_is_off_without_its_secret(service, hooks):
    for name in hooks:
        response = service.request("POST", f"/hooks/{name}", json={})
        assert f"{name}_webhook_secret" in detail(response, 404, "not_found")


def test_jobs_are_filtered_by_the_name_of_a_hook_and_of_no_other_source(service, hooks):
    for name in SOURCES:
        response = service.request("GET", "/jobs", params={"source": name})
        if name in hooks:
            assert response.json()["jobs"] == []
        else:
            choices = f"must be jobs, optimize, {', '.join(hooks[:-1])} or {hooks[-1]}"
            assert detail(response, 400, "invalid_request").endswith(choices)
