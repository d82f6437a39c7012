"""Steps that the dashboard's tests share."""

import os
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import FilePayload, Page, expect

from tests.support.program import BINARY, HANG_TIMEOUT_S

TOKEN = "both-scopes"
READ_TOKEN = "reads-only"
MARKUP = "<img src=x onerror=alert(1)><b>bold"
PHONE_WIDTH = 340


def payloads(files: dict[str, bytes]) -> list[FilePayload]:
    return [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]


def choose(page: Page, files: dict[str, bytes]) -> None:
    page.get_by_label("Model and data files").set_input_files(payloads(files))


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()


def unfold(page: Page, title: str) -> None:
    page.locator("summary", has_text=title).click()


def expect_state(page: Page, state: str) -> None:
    expect(page.get_by_role("status")).to_contain_text(state)


def expect_no_markup(page: Page) -> None:
    expect(page.locator("img[src=x], b")).to_have_count(0)


def expect_fits_a_phone(page: Page) -> None:
    page.set_viewport_size({"width": PHONE_WIDTH, "height": 700})
    expect(page.locator("html")).to_have_js_property("scrollWidth", PHONE_WIDTH)
    clipped = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)"
    assert page.locator(".scroll").evaluate_all(clipped) == []


def run_command(line: str, folder: Path) -> None:
    """As if it were pasted into a shell there."""
    script = f'onnxfuse() {{ "$0" "$@"; }}; {line}'
    environment = os.environ | {"ONNXFUSE_VERIFY_PYTHON": sys.executable}
    subprocess.run(
        ["sh", "-c", script, BINARY],
        cwd=folder,
        env=environment,
        check=True,
        timeout=HANG_TIMEOUT_S,
    )


def optimize(page: Page, state: str = "succeeded") -> str:
    """Sends the form, and gives the job's id once its page shows this state."""
    press(page, "Optimize")
    expect_state(page, state)
    return page.url.rpartition("/")[2]


def download(page: Page) -> bytes:
    with page.expect_download() as started:
        press(page, "Download")
    return Path(started.value.path()).read_bytes()


def enter_token(page: Page, token: str) -> None:
    press(page, "Token")
    page.get_by_role("dialog").get_by_label("Token", exact=True).fill(token)
    press(page, "Use token")


def tab_to(page: Page, name: str) -> None:
    """Presses Tab until the control with this label or text has the focus."""
    focused = "e => e.ariaLabel ?? (e.labels?.[0] ?? e).textContent"
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate_handle("document.activeElement").evaluate(focused).startswith(name):
            return
    raise AssertionError(f"Tab never reaches {name}")
