"""Folders, archives and several models, in a browser."""

import subprocess

from playwright.sync_api import expect

from tests.dashboard.browser import choose, download, optimize, press
from tests.e2e.folders import EXPORT, check_export, write_folder, zipped
from tests.e2e.large import unpack
from tests.e2e.models import GELU
from tests.support.program import HANG_TIMEOUT_S


def without_report(tar):
    files = unpack(tar)
    del files["report.json"]
    return files


def test_a_chosen_folder_and_its_curl_line(service, page, tmp_path):
    page.goto(service.url)
    with page.expect_file_chooser() as chooser:
        press(page, "Choose a folder")
    chooser.value.set_files(write_folder(tmp_path / "export", EXPORT))
    expect(page.get_by_label("Chosen files")).to_contain_text("modelonnx/decoder.onnx")
    line = page.locator("pre").inner_text() + " --noproxy '*'"
    optimize(page)
    check_export(without_report(download(page)))
    expect(page.get_by_role("row", name="onnx/decoder.onnx 7 → 3")).to_be_visible()
    subprocess.run(["sh", "-c", line], cwd=tmp_path / "export", check=True, timeout=HANG_TIMEOUT_S)
    check_export(without_report((tmp_path / "export/encoder.fused.tar").read_bytes()))


def test_a_dropped_folder(service, page, tmp_path):
    page.goto(service.url)
    expect(page.locator(".drop")).to_be_visible()
    data = {
        "items": [],
        "files": [str(write_folder(tmp_path / "export", EXPORT))],
        "dragOperationsMask": 1,
    }
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 5, "y": 200, "data": data})
    expect(page.get_by_label("Chosen files")).to_contain_text("config.json")
    optimize(page)
    check_export(without_report(download(page)))


def test_a_second_model_is_no_data_file(service, page):
    page.goto(service.url)
    choose(page, {"a.onnx": GELU, "b.onnx": GELU})
    optimize(page)
    ports = page.get_by_role("region", name="Inputs and outputs")
    expect(ports.locator("summary")).to_have_text(["a.onnx", "b.onnx"])
    expect(ports.get_by_role("row", name="x float32 [")).to_be_visible()
    alone = service.optimize().content
    assert without_report(download(page)) == {"a.onnx": alone, "b.onnx": alone}


def test_a_zip(service, page):
    page.goto(service.url)
    choose(page, {"export.zip": zipped(EXPORT)})
    optimize(page)
    check_export(without_report(download(page)))
