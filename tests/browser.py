"""A real browser, for the tests of pages."""

import pytest

from tests.stores import need


@pytest.fixture
def page():
    """A tab of headless Chromium, with the `errors` of its scripts and the URLs it `fetched`."""
    chromium = need("chromium", "the browser test")
    from playwright.sync_api import sync_playwright

    quiet = ["background-networking", "component-update", "sync", "quic", "gpu"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[f"--disable-{name}" for name in quiet]
        )
        page = browser.new_page(viewport={"width": 1400, "height": 850})
        page.set_default_timeout(120_000)
        page.errors, page.fetched = [], []
        page.on("pageerror", lambda error: page.errors.append(error))
        page.on("response", lambda response: page.fetched.append(response.url))
        yield page
        browser.close()
