"""Verification, asked for and shown in the dashboard."""

import io
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import MARKUP, choose, optimize, payloads, unfold
from tests.e2e.models import GELU, gelu_model


def ask_to_verify(service, page, model=GELU):
    page.goto(service.url)
    choose(page, {"net.onnx": model})
    page.get_by_label("Verify the result").check()
    return page.get_by_role("region", name="Verification")


def test_given_inputs_are_verified_and_timed(service, page):
    inputs = io.BytesIO()
    np.savez(inputs, x=np.linspace(-2, 2, 24, dtype=np.float32).reshape(3, 8))
    card = ask_to_verify(service, page)
    page.get_by_label("An .npz file").set_input_files(payloads({"in.npz": inputs.getvalue()}))
    page.get_by_label("Time both models").check()
    job_id = optimize(page)
    expect(card.locator(".badge")).to_have_text(["verified", "ok"])
    expect(card).to_contain_text("1 given input set")
    timing = service.request("GET", f"/jobs/{job_id}/report").json()["verification"]["timing"]
    speedup = f"{timing['speedup']:.2f}\N{MULTIPLICATION SIGN}"
    gains = page.get_by_role("region", name="Gains")
    expect(gains).to_contain_text(f"Speed-up{speedup} ± {timing['spread']:.2f}")
    expect(gains).to_contain_text("largest error, on given inputs")
    for side in ("original_ms", "result_ms"):
        assert sum(each[side] for each in timing["operators"]) == pytest.approx(timing[side])
    names = page.get_by_role("region", name="Time by operator").locator("td:first-child")
    expect(names).to_have_text([each["op"] for each in timing["operators"]])
    assert any("Gelu" in each["op"] and each["result_ms"] for each in timing["operators"])

    page.get_by_role("link", name="Overview").click()
    row = page.get_by_role("row", name=f"net.onnx succeeded verified {speedup}")
    expect(row).to_be_visible()
    page.get_by_role("searchbox").fill(MARKUP)
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.get_by_role("searchbox").fill("NET.o")
    expect(row).to_be_visible()


def test_a_quantized_result_shows_its_drift(service, page):
    card = ask_to_verify(service, page, gelu_model(width=128).SerializeToString())
    unfold(page, "Passes")
    page.locator("[value=int8]").check()
    optimize(page)
    expect(card).to_contain_text(re.compile(r"Drift: relative 0\.0\d+, cosine \S+, kl \d"))
    expect(card).to_contain_text("tolerance 0.25 for relative drift")


def test_a_mismatch_names_its_pass_and_offers_no_model(service, page):
    card = ask_to_verify(service, page)
    page.get_by_label("Tolerance").fill("0.000005")
    page.get_by_label("Time both models").check()
    unfold(page, "Passes")
    page.locator("[value=float16]").check()
    optimize(page, "failed")
    expect(card.get_by_role("alert")).to_contain_text("First caused by float16")
    gains = page.get_by_role("region", name="Gains")
    expect(gains).to_contain_text("Not timedthe job did not get that farDriftDiffers")
    expect(page.get_by_role("button", name="Download")).to_have_count(0)
