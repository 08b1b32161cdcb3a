"""A real Chromium on the real server."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000  # a loaded machine is slow, and a passing test never waits this long
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-gpu"]


@pytest.fixture(scope="package")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def complaints():
    """The page's console errors and warnings, and its requests to any other host."""
    return []


@pytest.fixture
def page(browser, complaints):
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)

        def on_console(message):
            if message.type in ("error", "warning"):
                complaints.append(message.text)

        def on_request(request):
            if not request.url.removeprefix("blob:").startswith(("http://127.0.0.1:", "data:")):
                complaints.append(request.url)

        context.on("console", on_console)
        context.on("weberror", lambda error: complaints.append(error.error.stack))
        context.on("request", on_request)
        yield context.new_page()
    assert complaints == []


@pytest.fixture
def signed_in(page, http, url):
    page.goto(url + http.post("/v1/sign-in-links").json()["link"])
    expect(page.get_by_role("heading", name="Sessions")).to_be_visible()
    return page
