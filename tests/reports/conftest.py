import contextlib

import pytest

from tests.helpers.needs import need_module, need_program


@pytest.fixture(scope="module")
def browse():
    """Opens a file in headless Chromium, and fails if it logs, throws or loads anything else."""
    chromium = need_program("chromium")
    with need_module("playwright.sync_api").sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        events = []
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", events.append)
        page.on("request", lambda request: events.append(request.url))

        @contextlib.contextmanager
        def visit(file):
            events.clear()
            page.goto(file.as_uri())
            yield page
            assert events == [file.as_uri()]

        yield visit
