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


SIZES = {"upright": (768, 1024), "level": (1024, 768), "laptop": (1366, 657)}
# Each selected element that is cut, scrolled out of sight or covered, or that holds text which is.
_UNSEEN = """(selector) => [...document.querySelectorAll(selector)].filter((it) => {
    const range = document.createRange();
    range.selectNodeContents(it);
    const boxes = [it.getBoundingClientRect(), ...range.getClientRects()].filter((box) => box.width > 6);
    const holder = it.closest(".card, .verdict, .stage") ?? it;
    return !boxes.length || boxes.some(({ left, top, right, bottom }) =>
        [[left + 3, top + 8], [right - 3, bottom - 8]]
            .some((point) => !holder.contains(document.elementFromPoint(...point))));
}).map((it) => it.textContent || it.id)"""


def unseen(page, selector):
    assert page.locator(selector).count()
    return page.evaluate(_UNSEEN, selector)
