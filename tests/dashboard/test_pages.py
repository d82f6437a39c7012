"""What the pages show."""

import json
import re

import pytest
from onnx import helper
from playwright.sync_api import expect

from tests.dashboard.browser import (
    MARKUP,
    choose,
    download,
    expect_fits_a_phone,
    expect_no_markup,
    expect_state,
    optimize,
    press,
)
from tests.e2e.jobs import ended, held_in_queue, listed, submit
from tests.e2e.models import GELU, gelu_model
from tests.e2e.test_upgrade import FOR_EVER, RELEASES, OldLocalStore
from tests.support.program import ROOT


def test_markup_in_names_stays_text(service, page):
    model = gelu_model(half=0.6)
    for node in model.graph.node:
        node.name = f"{MARKUP} {node.output[0]}"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = MARKUP
    model.graph.node.append(
        helper.make_node("Odd", ["x"], [MARKUP], domain="own", **{MARKUP: MARKUP})
    )
    model.graph.output.append(helper.make_tensor_value_info(MARKUP, 1, [MARKUP]))
    model.opset_import.append(helper.make_opsetid("own", 1))

    def expect_text(locator):
        expect(locator.first).to_contain_text(MARKUP)
        expect_no_markup(page)

    page.goto(service.url)
    choose(page, {f"{MARKUP}.onnx": model.SerializeToString()})
    expect_text(page.get_by_label("Chosen files"))
    optimize(page)
    expect_text(page.locator("h1"))
    expect_text(page.get_by_role("region", name="Declined").get_by_role("cell"))
    expect(page.locator("summary")).to_have_text("A constant has another value 1")
    expect_text(page.locator(".drawing title"))
    expect_text(page.get_by_role("region", name="Inputs and outputs"))
    page.get_by_role("group", name="After").get_by_role("button", name="Odd").click()
    details = page.get_by_role("region", name="Node", exact=True)
    expect(details).to_contain_text(f"{MARKUP} = {MARKUP}Readsfloat32 [{MARKUP}, 8]")
    page.get_by_role("link", name="Overview").click()
    expect_text(page.get_by_role("region", name="Jobs").get_by_role("link"))


def test_a_transformers_block_is_drawn_and_every_page_fits_a_phone(service, page):
    job_id = submit(service, (ROOT / "tests/models/zoo/bert.ts-eager-14.onnx").read_bytes())
    ended(service, job_id)
    block = service.request("GET", f"/jobs/{job_id}/block").json()
    page.set_viewport_size({"width": 340, "height": 700})
    for path, part in (("", "Model"), ("jobs", "Throughput"), (f"jobs/{job_id}", "Operators")):
        page.goto(f"{service.url}/#/{path}")
        expect(page.get_by_role("region", name=part)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
    for side in ("before", "after"):
        drawing = page.get_by_role("group", name=side.title(), exact=True)
        expect(drawing.locator(".node")).to_have_count(len(block[side]))
        edges = sum(len(set(node["inputs"])) for node in block[side])
        expect(drawing.locator("[marker-end]")).to_have_count(edges)
        whole = "e => e.scrollHeight <= e.clientHeight && e.scrollWidth <= e.clientWidth"
        assert drawing.evaluate(whole)
    gains = page.get_by_role("region", name="Gains")
    expect(gains).to_contain_text("Speed-upNot timed")
    expect(gains).to_contain_text("Attention2 of 2fusedOldest runtime1.17")
    expect(page.get_by_role("region", name="Verification")).to_have_count(0)
    ports = page.get_by_role("region", name="Inputs and outputs")
    expect(ports.get_by_role("row", name="input_ids int64 [")).to_be_visible()

    details = page.get_by_role("region", name="Node", exact=True)
    page.locator(".node", has=page.get_by_text("Softmax", exact=True)).dispatch_event("click")
    expect(details).to_contain_text("axis = -1Replaced byAttention")
    page.locator(".node.kin").click()
    expect(details).to_contain_text("num_heads = ")
    expect(page.locator(".node.kin text", has_text="Softmax")).to_have_count(1)

    operators = page.get_by_role("region", name="Operators")
    expect(operators.get_by_role("row")).to_have_count(1 + 8)
    operators.get_by_role("button", name="Show all").click()
    expect(operators.get_by_role("row", name="Softmax 2 0")).to_be_visible()


def test_long_names_push_no_column_out_of_sight(service, page):
    word = "Long" * 50
    model = gelu_model(half=0.6)
    for node in model.graph.node:
        node.name = word + node.output[0]
    model.graph.node.append(helper.make_node(word, ["x"], [word], domain="own"))
    model.graph.output.append(helper.make_tensor_value_info(word, 1, [word]))
    model.opset_import.append(helper.make_opsetid("own", 1))
    page.goto(service.url)
    choose(page, {f"{word}.onnx": model.SerializeToString()})
    optimize(page)
    expect(page.locator("[aria-label=Gains] + *")).to_contain_text("Nothing was rewritten")
    expect_fits_a_phone(page)
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("link", name=word)).to_be_visible()
    expect_fits_a_phone(page)


def test_a_drawing_follows_the_keyboard_and_the_window(service, page):
    model = (ROOT / "tests/models/zoo/bert.ts-eager-14.onnx").read_bytes()
    job_id = ended(service, submit(service, model))["id"]
    block = service.request("GET", f"/jobs/{job_id}/block").json()
    page.goto(f"{service.url}/#/jobs/{job_id}")
    name = page.get_by_role("region", name="Node", exact=True).locator("small").first
    page.get_by_role("button", name="Fit").focus()
    for key, side, index in [
        ("Tab Space", "before", 0),
        ("ArrowDown ArrowDown", "before", 2),
        ("Tab End ArrowUp", "after", -2),
        ("Shift+Tab Enter", "before", 2),
    ]:
        for each in key.split():
            page.keyboard.press(each)
        expect(name).to_have_text(block[side][index]["name"])

    page.keyboard.press("End")
    press(page, "Zoom in")
    assert page.locator(".drawing").first.evaluate("e => e.scrollTop") > 0
    press(page, "Fit")
    page.set_viewport_size({"width": 820, "height": 700})
    for drawing in page.locator(".drawing").all():
        expect(drawing).to_have_js_property("scrollWidth", drawing.evaluate("e => e.clientWidth"))


def test_attention_is_counted_only_where_its_pass_looked(service, page):
    model = (ROOT / "examples/sample.onnx").read_bytes()
    gains = page.get_by_role("region", name="Gains")
    for fields, text in [
        ({"target": "onnx"}, "Attention0 of 2"),
        ({"passes": "-attention"}, "AttentionNot fusedits pass was left out"),
    ]:
        page.goto(f"{service.url}/#/jobs/{submit(service, model, **fields)}")
        expect(gains).to_contain_text(text)


def test_the_sample_model_is_one_click_away(service, page):
    page.goto(service.url)
    press(page, "Use the sample model")
    expect(page.get_by_label("Chosen files")).to_contain_text("sample.onnx")
    optimize(page)
    sample = (ROOT / "examples/sample.onnx").read_bytes()
    assert download(page) == service.post(data=sample).content


def test_a_tangled_block_is_drawn_without_overlaps(service, page):
    job_id = submit(service)
    inputs = [[], [0], *([0, index // 2 * 2 - 1] for index in range(2, 600))]
    nodes = [{"op": "Add", "name": "", "inputs": each, "is_new": False} for each in inputs]
    block = {"repeats": 1, "before": nodes, "after": []}
    page.route("**/block", lambda route: route.fulfill(json=block))
    page.goto(f"{service.url}/#/jobs/{job_id}")
    drawn = page.locator(".node")
    expect(drawn).to_have_count(600)
    assert (
        drawn.evaluate_all("all => new Set(all.map(e => e.getAttribute('transform'))).size") == 600
    )


def test_the_overview_counts_filters_and_pages(service, page):
    page.goto(service.url + "/#/jobs")
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    for model in [GELU[:-9], *[GELU] * 21]:
        ended(service, submit(service, model))
    rows = page.locator("tbody tr")
    expect(page.get_by_text("22 jobs, by minute")).to_be_visible()
    expect(page.get_by_role("region", name="Fusions over time")).to_contain_text("21 in all")
    expect(rows).to_have_count(20)
    press(page, "Older")
    expect(rows).to_have_count(2)
    page.get_by_label("State").select_option("cancelled")
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.get_by_label("State").select_option("failed")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()
    expect(page.get_by_role("alert")).to_contain_text("The job failed: invalid model")
    expect(page.get_by_role("button", name="Download")).to_have_count(0)


def test_a_job_is_cancelled_and_deleted(service, page, refusals):
    refusals.append(404)
    with held_in_queue(service.data_dir):
        page.goto(f"{service.url}/#/jobs/{submit(service)}")
        press(page, "Cancel job")
        expect_state(page, "cancelled")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    assert listed(service) == []
    page.go_back()
    expect(page.get_by_role("alert")).to_contain_text("Nothing is here")


def test_the_theme_follows_the_system_until_one_is_chosen(service, page):
    page.emulate_media(color_scheme="dark")
    page.goto(service.url)
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    press(page, "Light theme")
    page.reload()
    expect(page.get_by_role("button", name="Dark theme")).to_be_visible()
    expect(page.locator("html")).to_have_css("color-scheme", "light")


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_the_reports_of_each_release_are_shown(page, tmp_path, release):
    store = OldLocalStore(tmp_path)
    store.restore(release / store.kind)
    jobs = json.loads((release / store.kind / "jobs.json").read_text())
    with store.serving(*FOR_EVER) as service:
        for then in (each for each in jobs if "report" in each):
            page.goto(f"{service.url}/#/jobs/{then['job']['id']}")
            expect(page.locator("dl.facts")).to_contain_text(then["job"]["id"])
            expect(page.get_by_role("region", name="Gains")).to_contain_text("Size")
            expect(page.locator("main")).not_to_contain_text(re.compile("undefined|NaN"))
