"""Fixtures that run the built web app in Chromium.

A console error or a content security policy violation fails the test.
"""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from leitai.server.web_app import STATIC_DIRECTORY

AXE_SCRIPT_PATH = Path(__file__).parents[2] / "web/node_modules/axe-core/axe.min.js"
CSP_VIOLATION_SCRIPT = """addEventListener("securitypolicyviolation", (event) =>
    console.error(`Policy violation: ${event.violatedDirective} ${event.blockedURI}`))"""

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    """Launch Chromium once per module, because a running Playwright blocks asyncio tests."""
    executable_paths = filter(
        None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    )
    if not (chromium_path := next(executable_paths, None)):
        pytest.skip("browser tests need Chromium on PATH")
    if not (STATIC_DIRECTORY / "index.html").exists():
        pytest.skip("browser tests need the built app: run `npm ci && npm run build` in web/")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path)


@pytest.fixture
def create_page(browser):
    """Return a function that opens a page in a new browser context with Playwright's `options`.

    `expected_errors` lists substrings of the console errors that the test causes, such as "409".
    """
    contexts, errors = [], []

    def open_page(expected_errors=(), **options):
        def record_console_error(message):
            is_expected = any(substring in message.text for substring in expected_errors)
            if message.type == "error" and not is_expected:
                errors.append(f"{message.text} ({message.location['url']})")

        contexts.append(browser.new_context(**{"locale": "en-US", **options}))
        page = contexts[-1].new_page()
        page.add_init_script(CSP_VIOLATION_SCRIPT)
        page.on("console", record_console_error)
        page.on("pageerror", lambda error: errors.append(str(error)))
        return page

    yield open_page
    # Closing a context aborts its requests, which can log further errors.
    errors_before_close = list(errors)
    for context in contexts:
        context.close()
    assert errors_before_close == []


@pytest.fixture
def page(create_page):
    return create_page()


@pytest.fixture
def assert_accessible():
    """Return a function that asserts that axe-core finds no violation in a page's current state."""
    if not AXE_SCRIPT_PATH.exists():
        pytest.skip("accessibility checks need axe-core: run `npm ci` in web/")

    def assert_no_violations(page):
        page.evaluate(AXE_SCRIPT_PATH.read_text(encoding="utf-8"))
        violations = page.evaluate("axe.run().then((result) => result.violations)")
        assert [(rule["id"], node["html"]) for rule in violations for node in rule["nodes"]] == []

    return assert_no_violations


@pytest.fixture(autouse=True)
def _start_server_before_pages(start_server):
    """Set up `start_server` first, so that pages close before their server stops."""
