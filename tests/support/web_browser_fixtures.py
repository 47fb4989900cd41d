"""Real Chromium, one for each module of tests."""

import re

import pytest

WAIT_MS = 90_000


@pytest.fixture(scope="module")
def browser(program):
    """Not for the whole run: while it is open, no other test could start an event loop."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-gpu"]
        )


@pytest.fixture
def page(browser):
    """Fails the test on a script error in any tab, or on a request to any other site."""
    faults = []
    context = browser.new_context(
        ignore_https_errors=True, locale="en-GB", timezone_id="Pacific/Auckland"
    )
    context.set_default_timeout(WAIT_MS)
    own = re.compile(r"(blob:)?https?://127\.0\.0\.1:|data:")
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("request", lambda request: own.match(request.url) or faults.append(request))
    context.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield context.new_page()
    context.close()
    assert faults == []
