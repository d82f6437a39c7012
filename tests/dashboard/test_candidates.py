"""Making a candidate of a search that the tab did not send."""

import json
import sys

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import download, expect_state, payloads, press, run_command
from tests.e2e.hub import jobs_of, running_hub
from tests.e2e.jobs import ended, job_of
from tests.e2e.models import GELU
from tests.e2e.peer import reply, running_peer
from tests.e2e.service import serving
from tests.e2e.tuning import MODEL, SAMPLES

PLAIN = "default,int8,precisions:t2"
CALIBRATED = f"{PLAIN},calibrated"


def tuning_of(drifts):
    """What a search measures depends on the machine, so the page is told of these plans."""
    same = {"speedup": 2, "spread": 0.1, "bytes": 1, "reason": None}
    candidates = [
        same | {"summary": plan, "plan": plan, "drift": x, "fits": x <= 0.001, "chosen": i == 0}
        for i, (plan, x) in enumerate(drifts.items())
    ]
    samples = {"are_real": True, "examples": {"held_out": 4}}
    found = {"candidates": candidates, "samples": samples, "sites": [], "notes": []}
    return found | {"max_drift": 0.001, "measure": "cosine", "is_complete": True}


def open_as_searched(page, service, job_id, *searches):
    report = service.request("GET", f"/jobs/{ended(service, job_id)['id']}/report").json()
    for model, drifts in zip(report.get("models", {"": report}).values(), searches, strict=True):
        model["tuning"] = tuning_of(drifts)
    page.route(f"**/{job_id}/report", lambda route: route.fulfill(json=report))
    page.goto(f"{service.url}/#/jobs/{job_id}")
    return page.get_by_role("region", name="Search")


def make(page, card):
    press(page, "Make this candidate")
    expect(card).to_have_count(0)
    expect_state(page, "succeeded")
    return download(page)


@pytest.mark.parametrize("query", ["", "?version=2"])
def test_a_job_from_a_url_is_made_again(page, tmp_path, query):
    plan = CALIBRATED if query else PLAIN
    options = {"passes": "default,int8", "quantize_keep": ["@a", "it's, b"], "data_name": "@w"}
    with running_peer() as peer:
        url = peer.at("/a/net.onnx", reply(body=MODEL)) + query
        flags = ("--allowed-origins", peer.url, "--verify-python", sys.executable)
        with serving(tmp_path / "data", *flags) as service:
            fields = {"model_url": url, "options": json.dumps(options)}
            job_id = service.request("POST", "/jobs", params=fields).json()["id"]
            card = open_as_searched(page, service, job_id, {plan: 0})
            line = card.locator("pre").inner_text()
            expect(card.locator("input[required]")).to_have_count(2 if query else 0)
            if query:
                card.get_by_label("whole URL").fill(url)
                press(page, "Make this candidate")
                expect(card.get_by_label("samples")).to_be_focused()
                card.get_by_label("samples").set_input_files(payloads({"real.npz": SAMPLES}))
            made = make(page, card)
            stored = job_of(service, page.url.rpartition("/")[2])["options"]
    assert [heard.target for heard in peer.heard] == [f"/a/net.onnx{query}"] * 2
    assert (stored["plan"], stored["quantize_keep"]) == (plan, options["quantize_keep"])
    (tmp_path / "net.onnx").write_bytes(MODEL)
    (tmp_path / "samples.npz").write_bytes(SAMPLES)
    run_command(f"{line} --report report.json", tmp_path)
    assert (tmp_path / "net.fused.onnx").read_bytes() == made
    assert "it's, b" in (tmp_path / "report.json").read_text()


def test_each_model_of_a_folder_has_its_command(service, page, tmp_path):
    models = {"onnx/a.onnx": GELU, "onnx/b.onnx": MODEL}
    fields = {"shapes": "S=3", "require": "gelu", "external_data": "keep"}
    files = [("model", each) for each in models.items()]
    job_id = service.request("POST", "/jobs", files=files, data=fields).json()["id"]
    others = {f"default,-{name}": 0.0010004 for name in ("clip", "erfc", "gemm", "unpad")}
    others |= {f"{plan},-transpose": 0.5 for plan in others}
    cards = open_as_searched(page, service, job_id, {"default": 0}, {PLAIN: 0.0009996} | others)
    gains = page.get_by_role("region", name="Gains")
    expect(gains).to_contain_text("0.0009996cosine, budget 0.001, the most of 2 models")
    expect(cards.last.get_by_role("cell", name="0.0010004")).to_have_count(4)
    expect(cards.first).to_contain_text("this job had several")
    (tmp_path / "onnx").mkdir()
    for (path, model), card in zip(models.items(), cards.all(), strict=True):
        (tmp_path / path).write_bytes(model)
        run_command(card.locator("pre").inner_text(), tmp_path)
        assert (tmp_path / path).with_suffix(".fused.onnx").exists()

    chart = cards.last.get_by_role("img")
    point = "e => Chart.getChart(e).getDatasetMeta(1).data.at(-1).getCenterPoint()"
    chart.click(position=chart.evaluate(point))
    expect(cards.last.locator("pre")).to_contain_text("-transpose")
    expect(cards.last.get_by_role("button", name="Show fewer")).to_be_visible()


def test_a_hooks_job_names_its_file_and_says_why_it_has_no_button(page, tmp_path):
    config = tmp_path / "onnxfuse.ini"
    with running_hub() as hub:
        config.write_text(f"{hub.settings()}[rule a]\nhook = huggingface\nmatch = *\nverify = no\n")
        with serving(tmp_path / "data", "--config", config) as service:
            (job,) = jobs_of(service, hub.push("team/net", {"onnx/a b.onnx": MODEL})).values()
            card = open_as_searched(page, service, job["id"], {PLAIN: 0})
            expect(card).to_contain_text("only for its hook")
            expect(card.get_by_role("button")).to_have_text(["Copy"])
            line = card.locator("pre").inner_text()
    (tmp_path / "a b.onnx").write_bytes(MODEL)
    run_command(line, tmp_path)
    assert b"MatMulInteger" in (tmp_path / "a b.fused.onnx").read_bytes()
