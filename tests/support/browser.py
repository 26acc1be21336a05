from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.paths import program


@contextmanager
def browser_page(*flags):
    """A page in the system's Chromium, and the list of every URL that it asks for."""
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path, args=flags).new_page()
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        yield page, requested
