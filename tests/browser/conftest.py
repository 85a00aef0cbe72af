"""Chromium, and a real run to look at. `make test-browser` installs what this needs."""

import os
import shutil

import pytest

from support.shown_run import shown_run


@pytest.fixture(scope="session")
def shown(tmp_path_factory, sandboxed):
    return shown_run(tmp_path_factory)


@pytest.fixture(scope="module")
def browser(shown):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as driver:
        program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        yield driver.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens an address, and checks afterwards that the page loaded nothing from elsewhere and raised no error."""
    requests, complaints, homes = set(), [], []
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("request", lambda request: requests.add(request.url))
        # Chromium also reports each request that the server refuses, which the page deals with.
        page.on("console", lambda said: said.text.startswith("Failed to load resource") or complaints.append(said.text))
        page.on("pageerror", complaints.append)

        def visit(address, width=1280):
            homes.append(address.partition("?")[0].partition("#")[0])
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(address)
            page.locator("html[data-drawn]").wait_for()
            return page

        yield visit
    assert ([url for url in requests if not url.startswith(tuple(homes))], complaints) == ([], [])
