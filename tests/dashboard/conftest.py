"""The system's Chromium, and services for it to visit."""

import os
import shutil
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

pytest.register_assert_rewrite(
    "tests.dashboard.browser", "tests.e2e.contract", "tests.e2e.jobs", "tests.e2e.service"
)

from tests.dashboard.browser import READ_TOKEN, TOKEN  # noqa: E402
from tests.e2e.service import serving  # noqa: E402

TIMEOUT_MS = 30_000
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="package")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "the dashboard's tests need Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--no-proxy-server"])


@pytest.fixture
def service(tmp_path):
    with serving(tmp_path / "data", "--verify-python", sys.executable) as running:
        yield running


@pytest.fixture
def guarded(tmp_path):
    tokens = {"ONNXFUSE_TOKEN": TOKEN, "ONNXFUSE_READ_TOKEN": READ_TOKEN}
    with serving(tmp_path / "guarded", env=os.environ | tokens) as running:
        yield running


@pytest.fixture
def refusals():
    """A test adds the statuses that it provokes, which Chromium logs as errors."""
    return []


@pytest.fixture
def page(browser, refusals):
    """Fails a test whose page logs an error, leaves its origin or puts a token in an address."""
    errors, urls = [], []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        yield page
    assert [text for text in errors if not any(f"status of {s}" in text for s in refusals)] == []
    assert len({urlsplit(url).netloc for url in urls}) == 1
    assert [url for url in urls if TOKEN in url or READ_TOKEN in url] == []
