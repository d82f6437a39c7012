"""From upload to download, in a browser."""

import hashlib
import os
import re
import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import (
    READ_TOKEN,
    TOKEN,
    choose,
    download,
    enter_token,
    expect_state,
    optimize,
    payloads,
    press,
    tab_to,
    unfold,
)
from tests.dashboard.proxy import behind_prefix
from tests.e2e.jobs import held_in_queue, held_running, job_of
from tests.e2e.models import FUSED_OPS, GELU, gelu_model, op_types, weights_of, with_external_data
from tests.support.program import HANG_TIMEOUT_S

BEARER = {"Authorization": f"Bearer {TOKEN}"}


def test_a_job_is_followed_from_upload_to_download(service, page):
    page.goto(service.url)
    choose(page, {"net.onnx": GELU})
    with ExitStack() as running:
        with held_in_queue(service.data_dir):
            running.enter_context(held_running(service.data_dir, optimize(page, "queued")))
        expect_state(page, "running")
    expect_state(page, "succeeded")
    result = download(page)
    assert result == service.optimize().content
    assert op_types(result) == FUSED_OPS
    expect(page.get_by_role("img", name="Rewrites: gelu 1")).to_be_visible()
    expect(page.get_by_role("row", name="Erf 1 0")).to_be_visible()
    expect(page.locator(".drawing .new text")).to_have_text(["Gelu"])


def test_a_model_is_dropped_after_its_data_files(service, page):
    model, data = with_external_data("a.bin", "b.bin")
    files = {name: list(content) for name, content in (data | {"net.onnx": model}).items()}
    page.goto(service.url)
    transfer = page.evaluate_handle(
        """(files) => {
            const transfer = new DataTransfer();
            for (const [name, bytes] of Object.entries(files))
                transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        files,
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": transfer})
    optimize(page)
    assert weights_of(download(page)) == weights_of(GELU)


def test_the_options_reach_the_job(service, page):
    page.goto(service.url)
    choose(page, {"net.onnx": GELU})
    page.get_by_label("Target").select_option("cuda")
    page.get_by_label("Oldest ONNX Runtime").fill("1.20")
    page.get_by_label("Raise the opset").fill("20")
    page.get_by_label("Assume right padding").check()
    unfold(page, "Passes")
    press(page, "None")
    page.locator("[value=group_norm]").check()
    options = job_of(service, optimize(page))["options"]
    chosen = {"target": "cuda", "opset": 20, "assume": ["right_padding"], "passes": ["group_norm"]}
    assert chosen.items() <= options.items()
    assert options["runtime"] == "1.20"
    expect(page.locator("dl.facts")).to_contain_text(re.compile(r"Runs onONNX Runtime 1\.\d+"))


def test_a_refused_preset_is_explained_and_the_form_is_kept(service, page, refusals):
    refusals.append(400)
    page.goto(service.url)
    choose(page, {"net.onnx": GELU})
    unfold(page, "Passes")
    page.get_by_label("Preset or list").fill("gleu")
    press(page, "Optimize")
    expect(page.get_by_role("alert")).to_contain_text('did you mean "gelu"')
    page.get_by_label("Preset or list").fill("norms")
    assert job_of(service, optimize(page))["options"]["passes"] == [
        "layer_norm",
        "instance_norm",
        "channel_norm",
        "rms_norm",
    ]


def test_the_token_is_asked_for_and_sent_everywhere(guarded, page, refusals):
    refusals.extend([401, 403])
    page.goto(guarded.url)
    expect(page.get_by_role("alert")).to_contain_text("needs a token")
    enter_token(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("does not know this token")
    enter_token(page, READ_TOKEN)
    choose(page, {"net.onnx": GELU})
    press(page, "Optimize")
    expect(page.get_by_role("alert")).to_contain_text("write scope")
    enter_token(page, TOKEN)
    with held_in_queue(guarded.data_dir):
        optimize(page, "queued")
    expect_state(page, "succeeded")
    assert download(page) == guarded.post(data=GELU, headers=BEARER).content


def test_a_large_result_is_streamed_to_a_file(guarded, page, refusals, tmp_path):
    refusals.append(401)
    path = tmp_path / "wide.onnx"
    path.write_bytes(gelu_model(width=2900).SerializeToString())
    # No test can answer the system's file dialog, so the file is one of the browser's own.
    page.add_init_script("""window.showSaveFilePicker = async ({ suggestedName }) => window.saved =
        await (await navigator.storage.getDirectory()).getFileHandle(suggestedName, {create: true})
    """)
    page.goto(guarded.url)
    enter_token(page, TOKEN)
    page.get_by_label("Model and data files").set_input_files(path)
    job_id = optimize(page)
    press(page, "Download")
    expect(page.get_by_role("progressbar")).to_have_count(0)
    digest = page.evaluate("""async () => [...new Uint8Array(
        await crypto.subtle.digest("SHA-256", await (await saved.getFile()).arrayBuffer()))]""")
    expected = guarded.request("GET", f"/jobs/{job_id}/model", headers=BEARER).content
    assert bytes(digest) == hashlib.sha256(expected).digest()


@pytest.mark.parametrize("stem", ["net", '-it\'s $(a); "b",c\\'])
def test_the_copied_curl_line_gives_the_same_model(guarded, page, refusals, tmp_path, stem):
    refusals.append(401)
    model, data = with_external_data("a b.bin", "c.bin")
    files = {f"{stem}.onnx": model} | data
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    page.goto(guarded.url)
    enter_token(page, TOKEN)
    choose(page, files)
    unfold(page, "Passes")
    page.locator("[value=gelu]").uncheck()
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    line = page.evaluate("navigator.clipboard.readText()")
    assert TOKEN not in line
    environment = os.environ | {"ONNXFUSE_TOKEN": TOKEN, "no_proxy": "*"}
    subprocess.run(
        ["sh", "-c", line], cwd=tmp_path, env=environment, check=True, timeout=HANG_TIMEOUT_S
    )
    optimize(page)
    result = (tmp_path / f"{stem}.fused.onnx").read_bytes()
    assert result == download(page)
    assert "Erf" in op_types(result)


def test_the_keyboard_is_enough(service, page):
    page.goto(service.url)
    expect(page.get_by_role("heading", name="Optimize a model")).to_be_visible()
    with page.expect_file_chooser() as chooser:
        tab_to(page, "Model and data files")
        page.keyboard.press("Space")
    chooser.value.set_files(payloads({"net.onnx": GELU}))
    tab_to(page, "Target")
    page.keyboard.press("End")
    tab_to(page, "Optimize")
    page.keyboard.press("Enter")
    expect_state(page, "succeeded")
    tab_to(page, "Download")
    with page.expect_download() as started:
        page.keyboard.press("Enter")
    assert started.value.suggested_filename == "net.fused.onnx"
    assert started.value.path().read_bytes() == service.optimize(target="onnx").content


def test_it_works_behind_a_path_prefix(service, page):
    with behind_prefix(service.url) as url:
        page.goto(url)
        choose(page, {"net.onnx": GELU})
        expect(page.locator("pre")).to_contain_text(url + "optimize")
        optimize(page)
        assert download(page) == service.optimize().content
        page.get_by_role("link", name="Overview").click()
        expect(page.get_by_role("link", name="net.onnx")).to_be_visible()
        page.close()
