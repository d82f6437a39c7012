"""A search, asked for and shown in the dashboard."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import (
    MARKUP,
    choose,
    download,
    expect_fits_a_phone,
    expect_no_markup,
    expect_state,
    optimize,
    payloads,
    press,
    run_command,
    unfold,
)
from tests.e2e.jobs import job_of
from tests.e2e.models import op_types
from tests.e2e.tuning import MODEL, SAMPLES, SEARCH

STEM = f'-it\'s "$(touch made)" {MARKUP}'


def test_a_search_is_charted_and_any_candidate_can_be_made(service, page, tmp_path):
    page.goto(service.url)
    choose(page, {f"{STEM}.onnx": MODEL})
    page.get_by_label("Drift budget").fill(SEARCH["max_drift"])
    page.get_by_label("Measure of drift").select_option("cosine")
    page.locator("[type=file][name=samples]").set_input_files(payloads({"real.npz": SAMPLES}))
    unfold(page, "Passes")
    page.get_by_label("Preset or list").fill(SEARCH["passes"])
    unfold(page, "More options")
    page.get_by_label("Do not quantize").fill("it's,$(none)")
    job_id = optimize(page)
    report = service.request("GET", f"/jobs/{job_id}/report").json()
    candidates = report["tuning"]["candidates"]
    (chosen,) = (each for each in candidates if each["chosen"])
    (listed,) = service.request("GET", "/jobs").json()["jobs"]
    assert listed["summary"] == {"verdict": None, "speedup": pytest.approx(chosen["speedup"])}
    gains = page.get_by_role("region", name="Gains")
    expect(gains).to_contain_text(f"Speed-up{chosen['speedup']:.2f}\N{MULTIPLICATION SIGN}")
    expect(gains).to_contain_text("cosine, budget 0.5")
    card = page.get_by_role("region", name="Search")
    expect(card.locator(".badge")).to_have_text(["chosen"])
    lines = card.get_by_role("img").evaluate(
        "e => Object.fromEntries(Chart.getChart(e).data.datasets.map(s => [s.label, s.data]))"
    )
    assert [point["x"] for point in lines.pop("Budget")] == [0.5, 0.5]
    speedups = sorted(point["y"] for points in lines.values() for point in points)
    assert speedups == sorted(each["speedup"] for each in candidates)

    wanted = card.get_by_role("radio", name="int8_per_tensor").first
    wanted.check()
    press(page, "Make this candidate")
    expect(card).to_have_count(0)
    expect_state(page, "succeeded")
    assert "max_drift" not in job_of(service, page.url.rpartition("/")[2])["options"]
    made = download(page)
    assert op_types(made) != op_types(MODEL)

    # Which candidate wins depends on the machine, so the page is told of a mixed one.
    site = {"weight": None, "kind": "product"}
    report["tuning"]["sites"] = [
        site | {"node": f"/layer.{layer}/{MARKUP}", "precision": precision}
        for layer, precision in enumerate(["int8", "float"])
    ]
    page.route("**/report", lambda route: route.fulfill(json=report))
    page.go_back()
    page.reload()
    rows = page.get_by_role("region", name="Precision by layer").locator("tbody tr")
    expect(rows).to_have_text([f"/layer.0int8{MARKUP}", f"/layer.1float{MARKUP}"])
    expect(page.get_by_role("button", name="Make this candidate")).to_have_count(0)
    expect(card).to_contain_text("The service dropped the upload")
    expect_no_markup(page)
    wanted.check()
    line = card.locator("pre").inner_text()
    expect_fits_a_phone(page)
    (tmp_path / f"{STEM}.onnx").write_bytes(MODEL)
    run_command(line, tmp_path)
    assert (tmp_path / f"{STEM}.fused.onnx").read_bytes() == made
    assert not (tmp_path / "made").exists()
