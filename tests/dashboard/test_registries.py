"""A hook's job links to its registry."""

from playwright.sync_api import expect

from tests.dashboard.browser import MARKUP, expect_no_markup
from tests.e2e.hub import jobs_of, running_hub
from tests.e2e.models import GELU
from tests.e2e.service import serving

RULE = "[rule all]\nhook = huggingface\nmatch = team/*\nverify = false\n"


def test_a_link_leads_to_the_registry_and_nowhere_else(page, tmp_path):
    config = tmp_path / "onnxfuse.ini"
    with running_hub() as hub:
        config.write_text(hub.settings() + RULE)
        with serving(tmp_path / "data", "--config", config) as service:
            (job,) = jobs_of(service, hub.push("team/net", {"a #1.onnx": GELU})).values()
            page.goto(f"{service.url}/#/jobs/{job['id']}")
            links = page.get_by_role("status").get_by_role("link")
            source = f"{hub.url}/team/net/blob/{hub.heads['team/net']}/a%20%231.onnx"
            expect(links).to_have_attribute("href", source)

            page.route(f"**/jobs/{job['id']}", lambda route: route.fulfill(json=job))
            place = {"model": f"a/{MARKUP}", "version": "2"}
            job["origin"] = {
                "kind": "mlflow",
                "registry": f"{hub.url}/m",
                "published": place,
            } | place
            page.reload()
            expect(links).to_have_text(["Source in MLflow", "Result in MLflow"])
            assert links.last.get_attribute("href").startswith(
                f"{hub.url}/m/#/models/a%2F%3Cimg%20"
            )
            job["origin"]["registry"] = "javascript:alert(1)//"
            page.reload()
            expect(page.get_by_role("region", name="Request")).to_contain_text(MARKUP)
            expect(links).to_have_count(0)
            expect_no_markup(page)
