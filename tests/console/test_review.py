"""The review view in a real Chromium, whose clock moves only when a test lets time pass.

`WALK_STEPS=500 WALK_SEED=3 pytest` takes a longer walk.
"""

import json
import os
import time
from random import Random

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser_page
from tests.support.reviews import KEYS, Reviewer, fill, sure_or_split
from tests.support.service import serving

STEPS, SEED = int(os.environ.get("WALK_STEPS", 14)), int(os.environ.get("WALK_SEED", 0))
SIGNED = {"right": "✓ right", "wrong": "✗ wrong", "unsure": "? cannot tell", None: ""}
KEY_OF = {"right": "r", "wrong": "w", "unsure": "c", None: "u"}
IS_STILL = """() => document.getElementById("review-view").ariaBusy === "false"
    && [...document.querySelectorAll("#shown img")].every((it) => !it.hidden && it.complete)"""
SCREEN = """() => ({
    marks: [...document.querySelectorAll("#list button")]
        .map((it) => [it.dataset.id, it.children[1].textContent]),
    chosen: document.querySelector("#shown a")?.textContent ?? null,
    reference: document.getElementById("reference").value,
})"""


@pytest.fixture(scope="module")
def browser():
    with browser_page() as (page, _):
        yield page.context.browser


class Screen:
    """One reviewer's page."""

    def __init__(self, browser, client, key, address="#review"):
        # Nothing is drawn on a graphics card here, so every pixel takes time.
        self.page, self.key, self.errors = browser.new_page(viewport={"width": 900, "height": 600}), key, []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.page.clock.install(time=0)
        self.page.clock.pause_at(1)
        self.page.goto(f"{client.base_url}/{address}")
        self.sign_in()

    def sign_in(self):
        self.page.fill("#key", self.key)
        self.page.press("#key", "Enter")
        self.look()

    def reload(self):
        self.page.reload()
        self.sign_in()

    def wait(self):
        while not self.page.evaluate(IS_STILL):
            time.sleep(0.01)
        return self.page.evaluate(SCREEN)

    def look(self):
        """Until the decision counts as seen."""
        self.page.clock.fast_forward(300)  # a key waits so long for the rest of a word
        shown = self.wait()
        self.page.clock.fast_forward(1100)
        while shown["chosen"] and self.page.get_attribute("#marking", "data-seen") is None:
            self.page.clock.fast_forward(400)
        return shown

    def type(self, keys):
        self.page.keyboard.type(keys)
        return self.look()

    def open(self, tab):
        self.page.get_by_role("link", name=tab, exact=True).click()
        expect(self.page.locator("#tabs [aria-current]")).to_have_text(tab)
        return self.look()


def marks_in_store(reviewer, ids):
    marks = {each: reviewer.read(each)["mark"] for each in ids}
    return {id: (mark["verdict"], mark["reference"] or "") for id, mark in marks.items() if mark}


class Walker:
    """It acts at random, and keeps its own account of the marks that it meant."""

    def __init__(self, screen, random):
        self.screen, self.page, self.random = screen, screen.page, random
        self.meant, self.drafts = {}, {}

    def step(self, action):
        # Each mark leads to a decision without one, so left alone the walk would seldom change a mark.
        marked = [id for id, mark in self.screen.wait()["marks"] if mark]
        if marked and self.random.random() < 0.5:
            self.page.click(f'#list [data-id="{self.random.choice(marked)}"]')
        self.chosen = self.screen.look()["chosen"]
        self.held = self.meant.get(self.chosen, (None, ""))
        if self.chosen or action in self.ANYWHERE:
            action(self)
        shown = self.screen.look()
        assert shown["marks"] == [[id, SIGNED[self.meant.get(id, [None])[0]]] for id, _ in shown["marks"]]
        if id := shown["chosen"]:
            assert shown["reference"] == self.drafts.get(id, self.meant.get(id, (None, ""))[1])

    def _means(self, verdict):
        kept = "" if (self.held[0], verdict) == ("wrong", "right") else self.held[1]
        self.meant[self.chosen] = verdict, self.drafts.pop(self.chosen, kept)

    def _keys_for(self, verdict):
        return KEY_OF[verdict] * (1 if self.held[0] in {None, verdict} else 2)

    def mark_by_key(self):
        verdict, too_many = (
            self.random.choice(["right", "wrong", "unsure"]),
            self.random.choice(["", "r", "ww"]),
        )
        self.page.keyboard.type(self._keys_for(verdict) + too_many)
        self._means(verdict)

    def mark_by_clicks(self):
        verdict = self.random.choice(["right", "wrong", "unsure"])
        self.page.click(f"[data-mark={verdict}]", click_count=self.random.choice([1, 2, 3]))
        self.page.keyboard.press("Space")
        self._means(verdict)

    def mark_and_undo(self):
        self.page.keyboard.type(self._keys_for("wrong"))
        if self.random.random() < 0.5:
            self.screen.look()
        assert self.screen.type("u")["chosen"] == self.chosen
        self.drafts.pop(self.chosen, None)

    def unmark(self):
        self.page.click("#unmark")
        self.meant.pop(self.chosen, None)

    def correct(self):
        text = f"lower right {self.random.randrange(99)}"
        self.page.keyboard.press("e")
        self.page.keyboard.press("Control+a")
        self.page.keyboard.type(text)
        if self.random.random() < 0.6:
            self.page.keyboard.type("\nj")
        else:
            self.page.click("#keys")
        if self.held[0]:
            self.meant[self.chosen] = self.held[0], text
        else:
            self.drafts[self.chosen] = text

    def type_astray(self):
        self.page.keyboard.type(self.random.choice(["lower cuff", "right lower", "upper left", "cutting"]))

    def move(self):
        self.page.keyboard.type(self.random.choice(["j", "k", "jjj", "kk", "j" * 12]))

    def skip_or_settle(self):
        for button in (self.page.locator("#skip"), self.page.locator("[data-settle=right]")):
            if button.is_visible() and self.chosen not in self.drafts:
                return button.click()
        return None

    def filter(self):
        self.screen.open("All decisions")
        self.page.focus("#filters [name=verdict]")
        self.page.keyboard.type(self.random.choice(["wrong", "any", "any", "right", "unreviewed"]))
        self.page.fill("[name=case]", self.random.choice(["", "", "OP-1"]))
        self.page.keyboard.press("Escape")

    def reload(self):
        self.screen.reload()
        self.drafts.clear()  # the browser has asked whether to leave them

    def queue(self):
        self.screen.open("Queue")
        self.page.click("#sitting button")

    ANYWHERE = (filter, reload, queue)
    ACTIONS = (mark_by_key, mark_by_clicks, mark_and_undo, unmark, correct, type_astray, move, skip_or_settle)


def test_after_a_random_walk_the_store_holds_exactly_the_marks_on_the_screens(browser, store):
    random = Random(f"{SEED} {sorted(store)}")
    with serving(sure_or_split(), policy="guarded", keep_frames=True, **KEYS, **store) as client:
        ids = fill(client, [f"op-{n % 3}" for n in range(max(8, STEPS // 8))], lambda number: number % 3 > 0)
        walkers = {key: Walker(Screen(browser, client, key), random) for key in ("ann", "bob")}
        every = [*Walker.ANYWHERE, *Walker.ACTIONS, Walker.mark_by_key, Walker.mark_by_clicks, Walker.correct]
        for action in random.sample(every * -(-STEPS // len(every)), STEPS):
            random.choice(list(walkers.values())).step(action)
        for key, walker in walkers.items():
            assert (marks_in_store(Reviewer(client, key), ids), walker.screen.errors) == (walker.meant, [])
            walker.page.close()
        assert any(walker.meant for walker in walkers.values())


def test_the_list_keeps_its_place_its_count_and_its_corrections(browser):
    with serving(sure_or_split(), policy="guarded", keep_frames=True, **KEYS) as client:
        ids, ann = fill(client, ["op-2"] * 3 + ["op-3"]), Reviewer(client, "ann")
        page = (screen := Screen(browser, client, "ann")).page
        page.fill("[name=case]", "OP-2")
        page.keyboard.press("Escape")
        assert len(screen.look()["marks"]) == 3
        for keys in ("r", "w", "w", "r", "elower right\nk"):  # the second R is one too many
            screen.type(keys)
        expect(page.locator("#count")).to_have_text("3 of 4 reviewed")
        assert list(marks_in_store(ann, ids).values()) == [
            ("wrong", "lower right"),
            ("wrong", ""),
            ("right", ""),
        ]

        before = marks_in_store(ann, ids)
        for words in ("upper left", "cutting", "retracting"):
            screen.type(words)
        assert marks_in_store(ann, ids) == before

        screen.reload()
        assert (screen.look()["chosen"], len(screen.look()["marks"])) == (ids[1], 3)
        kept = page.evaluate("JSON.stringify([location.href, history.state, localStorage, sessionStorage])")
        assert "op-2" not in kept.lower()
        screen.type("fr")
        assert page.locator("#enlarged img").bounding_box()["width"] > 800
        page.keyboard.press("Escape")
        page.select_option("[name=verdict]", "wrong")
        with page.expect_download() as download:
            page.click("#export")
        assert [
            json.loads(it)["decision_id"] for it in download.value.path().read_text().splitlines()
        ] == ids[:2]

        page.goto(f"{client.base_url}/#review/{ids[3]}")
        expect(page.locator("#shown a")).to_have_text(ids[3])
        screen.look()
        ann.mark(ids[3], "wrong", reference="from another page")
        assert screen.type("r")["reference"] == "from another page"
        expect(page.locator("#review-status")).to_contain_text("Not saved. Your mark was changed")
        page.route("**/mark", lambda route: route.abort())
        assert screen.type("e, typed\n")["reference"].count("typed") == 1
        expect(page.locator("#unsaved")).to_contain_text("Not saved yet")
        assert screen.errors == []
        page.close()


def test_two_reviewers_work_through_the_queue_and_settle_their_disagreement(browser):
    with serving(sure_or_split(), policy="guarded", keep_frames=True, **KEYS) as client:
        fill(client, ["op1", "op2"] * 3, lambda _: False)
        first, second = Reviewer(client, "ann").work(2, "wrong")
        page = (screen := Screen(browser, client, "bob", "#review/queue")).page
        page.fill("[name=count]", "2")
        page.click("#sitting button")
        assert screen.look()["chosen"] == first["id"]
        assert not {"Withheld", "samples_conflict", "Reviewer"} & {*page.inner_text("#review-view").split()}
        assert screen.type("w")["chosen"] == second["id"]
        expect(page.locator("#review-status")).to_contain_text("the gate had withheld that answer")
        screen.reload()
        screen.type("r")
        expect(page.locator("#review-status")).to_contain_text("disagrees. U undoes that. That was the last")
        screen.open("The gate's promise")
        expect(page.locator("#promise")).to_contain_text("50% agreement")
        page.get_by_role("link", name="Settle 1 disagreement").click()
        expect(page.locator("#list li")).to_have_count(1)
        screen.look()
        page.click("[data-settle=right]")
        screen.look()
        screen.type("esaid better\n")
        assert Reviewer(client, "ann").read(second["id"])["review"]["reference"] == "said better"
        screen.open("The gate's promise")
        expect(page.locator("#promise")).to_contain_text("no disagreement")
        assert screen.errors == []
        page.close()
