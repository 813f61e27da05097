"""A real Chromium with no network. Without one these tests fail, and say how to get it."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import Error, sync_playwright

ODD = "</script><b>a_b</b> & $x^2$ 100%, \"q\" 'r'"


@pytest.fixture(scope="module")
def browser():
    installed = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    with sync_playwright() as playwright:
        try:
            yield playwright.chromium.launch(executable_path=installed)
        except Error as error:
            pytest.fail(f"install Chromium, or run `.venv/bin/playwright install chromium` ({error.message[:80]})")


@contextmanager
def opened(browser, address, width=1280, height=800, **options):
    """The page must raise no error, and ask for nothing."""
    context = browser.new_context(viewport={"width": width, "height": height}, offline=True, **options)
    page, problems = context.new_page(), []
    page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda asked: asked.url.startswith(("file:", "data:", "blob:")) or problems.append(asked.url))
    page.goto(address)
    yield page
    assert problems == []
    context.close()


def settled_address(page, part):
    page.wait_for_function("part => location.hash.includes(part)", arg=part)
    return page.evaluate("location.href")
