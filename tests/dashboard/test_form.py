"""The form offers every option of a job, with its choices and its range."""

import json

from playwright.sync_api import expect

from tests.dashboard.browser import choose, download, optimize, payloads, press, unfold
from tests.e2e.jobs import held_in_queue, job_of, submit
from tests.e2e.models import GELU
from tests.e2e.peer import reply, running_peer
from tests.e2e.sampled import HUGE, SQUARE
from tests.e2e.service import serving, wait_until


def test_every_option_has_a_control_with_its_values(service, page):
    page.goto(service.url)
    unfold(page, "More options")
    page.get_by_label("Verify the result").check()
    for option in service.request("GET", "/passes").json()["options"]:
        if option["name"] == "passes":  # It has a picker of its own.
            continue
        control = page.locator(f"[name={option['name']}]")
        expect(control.first).to_be_visible()
        if "enum" in option:
            values = "all => all.flatMap(e => [...(e.options ?? [e])]).map(e => e.value)"
            assert [each for each in control.evaluate_all(values) if each] == option["enum"]
        if "maximum" in option:
            limits = [option.get("minimum", option.get("exclusiveMinimum")), option["maximum"]]
            assert [float(control.get_attribute(key)) for key in ("min", "max")] == limits


def test_an_option_that_the_page_does_not_know_is_offered(service, page):
    catalogue = service.request("GET", "/passes").json()
    words = {"summary": "what it is", "details": ""}
    catalogue["options"] += [
        {"name": "which_side", "type": "choice", "enum": ["left", "right"]} | words,
        {"name": "loud", "type": "switch"} | words,
        {"name": "level", "type": "integer", "minimum": 1, "maximum": 3} | words,
    ]
    page.route("**/passes", lambda route: route.fulfill(json=catalogue))
    page.goto(service.url)
    unfold(page, "More options")
    expect(page.locator("pre")).to_contain_text("-F model=@model.onnx -o")
    page.get_by_label("Which side").select_option("left")
    page.get_by_label("Loud").check()
    page.get_by_label("Level").fill("4")
    expect(page.locator("pre")).to_contain_text("-F which_side=left -F level=4 -F loud=true")
    unfold(page, "More options")
    press(page, "Optimize")
    expect(page.get_by_label("Level")).to_be_focused()


def test_the_folded_options_reach_the_job_and_its_page(service, page):
    page.goto(service.url)
    choose(page, {"net.onnx": GELU})
    unfold(page, "Passes")
    page.locator("[value=float16]").check()
    unfold(page, "More options")
    page.get_by_label("Where the weights go").select_option("always")
    page.get_by_label("Required passes").fill("gelu")
    page.get_by_label("Keep in float32").fill("MatMul, Gelu")
    expect(page.locator("pre")).to_contain_text("-o net.fused.tar")
    chosen = {"external_data": "always", "require": ["gelu"], "float16_keep": ["MatMul", "Gelu"]}
    assert chosen.items() <= job_of(service, optimize(page))["options"].items()
    expect(page.locator("dl.facts")).to_contain_text("External dataalwaysFloat16 keepMatMul, Gelu")


def test_samples_are_a_file_or_generated(service, page):
    page.goto(service.url)
    choose(page, {"net.onnx": SQUARE})
    unfold(page, "Passes")
    page.locator("[value=float16]").check()
    unfold(page, "More options")
    page.get_by_label("Generate the samples").check()
    expect(page.locator("pre")).to_contain_text("-F samples=generated")
    page.get_by_label("Generate the samples").uncheck()
    page.get_by_label("Real inputs").set_input_files(payloads({"real.npz": HUGE}))
    expect(page.locator("pre")).to_contain_text("-F samples=@real.npz")
    assert job_of(service, optimize(page))["options"]["samples"] == "given"


def test_a_model_comes_from_a_url_and_its_end_is_told(page, tmp_path, monkeypatch):
    monkeypatch.setenv("ONNXFUSE_CALLBACK_SECRET", "whsec_" + "c2VjcmV0" * 4)
    with running_peer() as peer, serving(tmp_path, "--allowed-origins", peer.url) as service:
        page.goto(service.url)
        page.get_by_label("Or fetch it from a URL").fill(peer.at("/net.onnx", reply(body=GELU)))
        unfold(page, "More options")
        page.get_by_label("Callback URL").fill(peer.at("/done", reply()))
        expect(page.locator("pre")).not_to_contain_text("model=@")
        job_id = optimize(page)
        assert download(page) == service.optimize().content
        wait_until(lambda: peer.heard_at("/done"))
        assert job_id.encode() in peer.heard_at("/done")[0].body
        page.close()


def test_each_step_of_a_job_is_put_in_words(service, page):
    steps = {
        "Fetching the model": {"step": "fetch", "done": 0, "total": 0},
        "Computing new weights: 1.0 KiB of 4.0 KiB": {
            "step": "weights",
            "done": 1024,
            "total": 4096,
        },
        "Running gelu": {"step": "gelu", "done": 1, "total": 2},
        "Verifying the result": {"step": "verify", "done": 0, "total": 0},
        "Publishing the result": {"step": "publish", "done": 0, "total": 0},
    }
    # No job can be held at each step, so the page is told of them by a stand-in.
    events = []
    page.route("**/events", lambda route: route.fulfill(body=events[-1]))
    with held_in_queue(service.data_dir):
        for words, step in steps.items():
            events.append(f"event: progress\ndata: {json.dumps(step)}\n\n")
            page.goto(f"{service.url}/#/jobs/{submit(service)}")
            expect(page.get_by_role("region", name="Progress")).to_contain_text(words)
        page.close()
