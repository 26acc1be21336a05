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
from tests.support.reviews import KEYS, NAMED_KEYS, Reviewer, fill, promised, sure_or_split
from tests.support.service import ask, bearer, serving

STEPS, SEED = int(os.environ.get("WALK_STEPS", 14)), int(os.environ.get("WALK_SEED", 0))
SIGNED = {
    "right": "✓ right",
    "wrong": "✗ wrong",
    "unsure": "? cannot tell",
    "disputed": "≠ disputed",
    None: "",
}
KEY_OF = {"right": "r", "wrong": "w", "unsure": "c", None: "u"}
IS_STILL = """() => document.getElementById("review-view").ariaBusy === "false"
    && [...document.querySelectorAll("#shown img")].every((it) => !it.hidden && it.complete)"""
SCREEN = """() => ({
    marks: [...document.querySelectorAll("#list button")]
        .map((it) => [it.dataset.id, it.children[1].textContent]),
    own: document.querySelector("[data-mark][aria-pressed=true]")?.dataset.mark ?? null,
    chosen: document.querySelector("#shown a")?.textContent ?? null,
    reference: document.getElementById("reference").value,
})"""


@pytest.fixture(scope="module")
def browser():
    with browser_page() as (page, _):
        yield page.context.browser


class Screen:
    """One reviewer's page."""

    def __init__(self, browser, client, key, address="#review", size=(900, 600)):
        # Nothing is drawn on a graphics card here, so every pixel takes time.
        self.page, self.key, self.errors = (
            browser.new_page(viewport={"width": size[0], "height": size[1]}),
            key,
            [],
        )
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
        if id := shown["chosen"]:
            assert shown["own"] == self.meant.get(id, [None])[0]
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
        self.page.select_option(
            "[name=verdict]", self.random.choice(["wrong", "", "", "right", "unreviewed"])
        )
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
        expect(page.locator("#count")).to_have_text("3 of 3 reviewed: 1 right, 2 wrong")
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
        screen.wait()
        assert [each["decision_id"] for each in exported(page)] == ids[:2]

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


def test_two_reviewers_and_a_third_who_settles_see_one_list_one_count_and_one_export(browser, store):
    with serving(sure_or_split(), policy="guarded", keep_frames=True, **NAMED_KEYS, **store) as client:
        ids = fill(client, ["op1", "op2"] * 3, lambda number: number % 3 == 0)
        ann = Screen(browser, client, "ann", "#review/queue?count=4")
        ann.page.click("#sitting button")
        drawn = [ann.look()["chosen"]]
        ann.page.keyboard.type("eleft\n")
        assert [ann.type(key)["reference"] for key in "ru"] == ["", "left"]  # a slip, and its undoing
        ann.page.click("[data-mark=wrong]")
        drawn += [ann.look()["chosen"], ann.type("w")["chosen"], ann.type("c")["chosen"]]
        ann.type("r")

        bob = Screen(browser, client, "bob", "#review/queue?count=3")
        bob.page.click("#sitting button")
        assert bob.look()["chosen"] == drawn[0]
        assert not {"Withheld", "Served", "Lée"} & {*bob.page.inner_text("#detail").split()}
        assert [bob.type(key)["chosen"] for key in "rwr"] == [*drawn[1:3], drawn[2]]
        expect(bob.page.locator("#review-status")).to_contain_text(
            "disagrees. U undoes that. That was the last"
        )

        page = (cy := Screen(browser, client, "cy", "#review/promise", (1366, 657))).page
        expect(page.locator("#promise")).to_contain_text("between Médecin A and Reviewer B")
        page.get_by_role("link", name="Settle 2 disagreements").click()
        expect(page.locator("#list li")).to_have_count(2)
        page.click(f'#list [data-id="{drawn[0]}"]')
        cy.look()
        frame, panel = (page.locator(each).bounding_box() for each in ("#shown img", "#settling"))
        assert frame["height"] > 250
        assert frame["y"] + frame["height"] < page.locator("#unmark").bounding_box()["y"] < 620
        assert panel["x"] + panel["width"] < frame["x"]
        page.fill("#wording", "top left")
        page.click("[data-settle=right]")
        cy.look()
        cy.type("u")
        page.click("[data-settle=wrong]")
        cy.look()

        ann.page.goto(f"{client.base_url}/#review/{drawn[0]}")
        expect(ann.page.locator("#other-marks")).to_contain_text("Settled by Reviewer C")
        for keys in ("e side\n", "cc", "u"):
            ann.look()
            ann.type(keys)
        expect(ann.page.locator("#other-marks")).to_contain_text("Settled by Reviewer C: ✗ wrong — top left")

        findings = dict(zip(drawn, ["wrong", "wrong", "disputed", "right"], strict=True))
        filters = [(name, "", "") for name in ("right", "wrong", "unsure", "disputed", "unreviewed")]
        filters += [("reviewed", "answer", ""), ("reviewed", "abstain", "op2"), ("reviewed", "", "")]
        for verdict, decision, case in filters:
            wanted = [
                id
                for number, id in enumerate(ids)
                if verdict in {findings.get(id, "unreviewed"), id in findings and "reviewed"}
                and decision in {"", "abstain" if number % 3 else "answer"}
                and case in {"", f"op{number % 2 + 1}"}
            ]
            page.goto(
                f"{client.base_url}/#review?order=oldest&verdict={verdict}&decision={decision}&case={case}"
            )
            reviewed = [id for id in wanted if id in findings]
            expect(page.locator("[name=verdict]")).to_have_value(verdict)
            expect(page.locator("[name=decision]")).to_have_value(decision)
            assert cy.wait()["marks"] == [[id, SIGNED[findings.get(id)]] for id in wanted]
            assert page.inner_text("#count").startswith(f"{len(reviewed)} of {len(wanted)} reviewed")
            rows = exported(page) if reviewed else []
            assert [(it["decision_id"], it.get("review_doubt", it["correct"])) for it in rows] == [
                (id, {"right": True, "wrong": False}.get(findings[id], "disputed")) for id in reviewed
            ]
        [row] = [each for each in rows if each["decision_id"] == drawn[0]]
        notes = {it["reviewer_name"]: it.get("reference", "") for it in [*row["marks"], row["settlement"]]}
        assert (notes.pop("Médecin A").count("side"), notes) == (
            1,
            {"Reviewer B": "", "Reviewer C": "top left"},
        )

        page.focus("[name=verdict]")
        page.select_option("[name=verdict]", "unreviewed")
        chosen = cy.look()["chosen"]
        page.focus("[name=verdict]")
        cy.type("w")
        assert (page.input_value("[name=verdict]"), cy.wait()["marks"][0]) == (
            "unreviewed",
            [chosen, "✗ wrong"],
        )
        for screen in (ann, bob, cy):
            assert screen.errors == []
            screen.page.close()


def test_a_wording_goes_only_where_it_is_sent_and_an_erased_decision_leaves_the_screen(browser):
    with serving(sure_or_split(), policy="guarded", **KEYS) as client:
        [one, *_], ann, bob = fill(client, ["op1"] * 3), Reviewer(client, "ann"), Reviewer(client, "bob")
        ann.mark(one, "wrong", reference="left")
        bob.mark(one, "right")
        page = (cy := Screen(browser, client, "cy", "#review?verdict=disputed")).page

        def settled():
            cy.look()
            return [ann.read(one)["review"][name] for name in ("verdict", "reference")]

        page.click("[data-settle=right]")
        cy.look()
        page.fill("#wording", "top left")
        page.fill("#reference", "my own")
        page.keyboard.press("Enter")
        assert settled() == ["right", None]
        page.click("[data-settle=wrong]")
        assert (settled(), cy.wait()["reference"]) == (["wrong", "top left"], "my own")
        page.fill("#wording", "upper left")
        page.keyboard.press("Enter")
        assert settled() == ["wrong", "upper left"]
        page.click("#export")
        assert cy.wait()["marks"] == []  # as the export finds it, since it is disputed no longer

        cy.open("Queue")
        page.select_option("[name=second_opinions]", "false")
        for key in "rs":
            page.click("#sitting button")
            erasure = {"decision": cy.look()["chosen"]}
            client.post("/v1/audit/erasures", json=erasure, headers=bearer("ann")).raise_for_status()
            shown = cy.type(key)
            assert (shown["chosen"], shown["marks"]) == (None, [])
            expect(page.locator("#review-status")).to_contain_text("has been erased")
        assert cy.errors == []
        page.close()


def test_the_promise_opens_with_its_sentence_and_each_count_leads_to_its_marks(browser, tmp_path):
    with serving(sure_or_split(), calibration=promised(tmp_path), **KEYS) as client:
        page = (screen := Screen(browser, client, "ann", "#review/promise")).page
        expect(page.locator(".standing h2")).to_have_text("? Too early to tell")
        expect(page.locator(".standing")).to_contain_text("at most 10% of the answers")
        ids = fill(client, ["op1", "op2", "op3", "op4"] * 2, is_served=lambda number: number < 4)
        Reviewer(client, "bob").mark(ids[-1], "right")
        screen.open("Queue")
        page.click("#sitting button")
        screen.look()
        for key in "wwww":
            screen.type(key)
        screen.open("The gate's promise")
        expect(page.locator(".standing h2")).to_have_text("✗ The promise is broken")
        expect(page.locator(".standing")).to_contain_text("4 of 4 are wrong (100%)")
        assert ask(client, headers=bearer("c")).json()["reasons"] == ["promise_broken"]
        page.get_by_role("button", name="Refresh").click()
        screen.wait()
        assert page.locator("#promise td a").all_inner_texts()[:3] == ["4", "4", "1"]
        for place, count in enumerate(page.locator("#promise td a").all_inner_texts()):
            page.locator("#promise td a").nth(place).click()
            expect(page.locator("#list li")).to_have_count(int(count))
            listed = {id for id, _ in screen.wait()["marks"]}
            assert listed == {*ids[:4]} if place < 2 else listed.isdisjoint(ids[:4])
            screen.open("The gate's promise")
        assert screen.errors == []
        page.close()


def exported(page):
    with page.expect_download() as download:
        page.click("#export")
    return list(map(json.loads, download.value.path().read_text().splitlines()))
