"""A search, asked for and shown in the dashboard."""

from playwright.sync_api import expect

from tests.dashboard.browser import choose, optimize, payloads, unfold
from tests.e2e.tuning import MODEL, SAMPLES


def test_the_form_starts_a_search_and_the_page_lists_its_candidates(service, page):
    page.goto(service.url)
    choose(page, {"net.onnx": MODEL})
    unfold(page, "More options")
    page.get_by_label("Drift budget").fill("0")
    page.get_by_label("Measure of drift").select_option("cosine")
    page.locator("[type=file][name=samples]").set_input_files(payloads({"real.npz": SAMPLES}))
    optimize(page)
    card = page.get_by_role("region", name="Search")
    expect(card).to_contain_text("cosine drift of at most 0")
    expect(card.locator(".badge")).to_have_text(["chosen"])
    expect(card.locator("pre")).to_have_text("default")
