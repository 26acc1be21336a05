"""In a real Chromium: a fine-tuned backbone's questions, three screens, and a gate that falls silent.

`SCREENSHOTS=FOLDER pytest` saves each screen that is checked.
"""

import os
import re
import threading
from contextlib import contextmanager

import pytest
from PIL import ImageDraw
from playwright.sync_api import expect

from tests.support.browser import SIZES, browser_page, unseen
from tests.support.images import encoded
from tests.support.service import eventually, metric, serving
from tests.support.video import PATIENCE, be_patient, tissue, write_video
from tests.support.weightless import ScriptedBackbone
from vqagate.core.decision import Region
from vqagate.core.generation import Generation
from vqagate.core.repertoire import Kind, Repertoire, Taught
from vqagate.language.things import Things

WHERE, STATE = "Where is the grasper located?", "What is the grasper doing?"
TOOLS, PHASE = "What tools are operating?", "What is the surgical phase?"
SAFETY = "Are only two structures seen entering the gallbladder?"
REPLIES = {
    WHERE: ["grasper is located at left top"],
    STATE: ["action done by grasper is retracting"],
    TOOLS: ["the tools operating are bipolar, grasper, irrigator"],
    PHASE: ["the surgical phase is calot triangle dissection"],
    SAFETY: ["yes", "no"],
}
WORDS = ".card :is(h2, h3, .words, .chance:not(:empty), .offer), .verdict > :is(h2, p:not(:empty))"


def drawing(step):
    pen = ImageDraw.Draw(frame := tissue(step))
    pen.line((0, 10, 100, 55), "#7b7f88", 18)
    for tip in ((128, 58), (118, 78)):
        pen.line((100, 55, *tip), "#d5d8dd", 7)
    return frame


def taught():
    backbone = ScriptedBackbone(lambda _, question, __: (REPLIES.get(question, ["no"]) * 21)[:21])
    backbone.takes_probes = False
    backbone.repertoire = Repertoire(
        things=["grasper", "gallbladder"],
        kinds=[
            Kind(wordings=[mask.text], questions={"|".join(mask.things): at})
            for at, mask in enumerate(map(Things(["grasper", "gallbladder"]).mask, REPLIES))
        ],
        questions=[
            Taught(text=text, kind=at, answers=dict(enumerate(answers)))
            for at, (text, answers) in enumerate(REPLIES.items())
        ],
    )
    backbone.unfamiliar = lambda _, question: () if question in REPLIES else ("question",)
    box = Region(label="grasper", box_xywh=(0.27, 0.22, 0.16, 0.26))
    backbone.sight = lambda _, question, __: Generation(premises=[], regions=[box] * (question == WHERE))
    return backbone


@pytest.fixture(scope="module")
def browser():
    with browser_page() as (page, _):
        yield page.context.browser


@pytest.fixture(scope="module")
def client():
    with pytest.MonkeyPatch.context() as patch:
        be_patient(patch)
        with serving(taught(), policy="guarded") as client:
            yield client


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", [*map(drawing, range(200))])


@pytest.fixture
def page(browser, client):
    page, errors = browser.new_page(viewport={"width": 1024, "height": 768}), []
    page.on("pageerror", lambda error: errors.append(error))
    # A busy page is never idle, and only then would it finish these.
    page.add_init_script(
        "HTMLCanvasElement.prototype.toBlob = OffscreenCanvas.prototype.convertToBlob = null"
    )
    page.goto(str(client.base_url))
    yield page
    page.close()
    assert errors == []


def enter(page, field, text):
    page.fill(field, text)
    page.press(field, "Enter")


def choose_a_frame(page):
    page.set_input_files("#file", {"name": "a.png", "mimeType": "image/png", "buffer": encoded(drawing(0))})


def follow(page, clip, *questions):
    page.get_by_role("link", name="Live").click()
    for question in questions:
        enter(page, "#watch-question", question)
    page.set_input_files("#live-file", clip)
    page.evaluate("document.getElementById('live-video').playbackRate = 0.1")
    expect(page.locator("#watches .answer").first).to_be_visible(timeout=20_000)


def assert_all_is_seen(page, name, stage):
    for size, (width, height) in SIZES.items():
        page.set_viewport_size({"width": width, "height": height})
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{size}.png")
        assert unseen(page, f"main:not([hidden]) :is({WORDS}), {stage}") == [], size
        assert page.locator(stage).bounding_box()["height"] > 250, size


def test_ask_offers_completes_and_suggests_questions_and_keeps_a_frame_s_answers(page):
    choose_a_frame(page)
    page.fill("#question", "wher gra")
    page.locator("#ask-offers .offer").first.click()
    expect(page.locator(".statement")).to_have_text("grasper top left")
    assert_all_is_seen(page, "ask", "#stage")
    enter(page, "#question", "and what is it doing?")
    expect(page.locator(".understood")).to_have_text(f"Understood as: {STATE}")
    enter(page, "#question", "Which surgical phase comes next?")
    expect(page.locator(".verdict h2")).to_have_text("No answer")
    assert_all_is_seen(page, "ask-refused", "#stage")
    page.locator(".verdict").get_by_role("button", name=PHASE).click()
    expect(page.locator(".statement")).to_have_text("phase calot triangle dissection")
    expect(page.locator("#earlier .words")).to_have_text(["grasper retracting", "grasper top left"])
    assert_all_is_seen(page, "ask-three", "#stage")
    choose_a_frame(page)
    expect(page.locator(".verdict, .card")).to_have_count(0)
    page.locator("#ask-offers").get_by_text("All questions").click()
    assert {*page.locator("#askable .offer").all_text_contents()} == {*REPLIES}
    page.locator("#askable").get_by_text(SAFETY).click()
    expect(page.locator(".verdict")).to_contain_text("contradicts itself")


def test_three_answers_and_their_reasons_fit_and_looking_back_hides_no_part_of_the_picture(page, clip):
    follow(page, clip, WHERE, TOOLS, PHASE)
    values = ["grasper top left", "tools bipolar, grasper, irrigator", "phase calot triangle dissection"]
    expect(page.locator("#watches .words")).to_have_text(values)
    expect(page.locator("#strip-names li")).to_have_text([WHERE, TOOLS, PHASE])
    page.press("#strip", "ArrowLeft")
    assert_all_is_seen(page, "live-past", "#live-stage")
    banner, stage = (page.locator(each).bounding_box() for each in ("#live-banner", "#live-stage"))
    assert banner["y"] > stage["y"] + stage["height"]
    page.click("#live-return")
    assert_all_is_seen(page, "live", "#live-stage")
    for question in (SAFETY, "Which surgical phase comes next?"):
        page.locator(".card .close").nth(1).click()
        enter(page, "#watch-question", question)
    expect(page.locator(".card").nth(1)).to_contain_text("contradicts itself")
    expect(suggestion := page.locator(".card").get_by_role("button", name=PHASE)).to_be_visible()
    assert_all_is_seen(page, "live-reasons", "#live-stage")
    suggestion.click()
    expect(page.locator(".card h3")).to_have_text([WHERE, SAFETY, PHASE])


def test_questions_and_video_outlast_a_visit_to_review_and_the_questions_a_reload(page, client, clip):
    follow(page, clip, WHERE, "And what is it doing?")
    expect(page.locator(".card h3").last).to_have_text(f"{STATE} for “And what is it doing?”")
    page.get_by_role("link", name="Review").click()
    page.wait_for_function("() => document.getElementById('live-video').paused")
    eventually(lambda: metric(client, "vqagate_live_sessions") == 0)
    page.get_by_role("link", name="Live").click()
    expect(page.locator(".card.answer")).to_have_count(2, timeout=20_000)
    for change, words in [("pause()", "is paused"), ("currentTime = 99", "has ended")]:
        page.evaluate(f"void (document.getElementById('live-video').{change})")
        expect(page.locator(".card .words")).to_have_text([f"The video {words}."] * 2)
    page.locator(".card .close").first.click()
    page.reload()
    expect(page.locator(".card h3 span")).to_have_text([STATE])


def sleep(page, seconds):
    """As a tablet does: the day goes on, while the page's own clock and its timers stand still."""
    page.evaluate("(ms) => { const now = Date.now; Date.now = () => now() + ms }", 1000 * seconds)


def test_an_answer_s_age_counts_up_and_it_leaves_the_screen_in_time_although_the_tablet_slept(page, clip):
    follow(page, clip, WHERE)
    page.evaluate("void (WebSocket.prototype.send = () => {})")
    sleep(page, 20)
    expect(page.locator(".card.answer .chance")).to_have_text(re.compile(r"[2-5]\d\.\d s old"))
    sleep(page, PATIENCE)
    expect(page.locator(".card .words")).to_have_text("The last answer is too old to show.")


def test_a_moment_that_one_looks_back_at_stays_after_it_has_left_the_strip(page, clip):
    follow(page, clip, WHERE)
    page.press("#strip", "ArrowLeft")
    sleep(page, 200)
    expect(page.locator("#strip")).to_have_attribute("aria-valuenow", "0", timeout=20_000)
    expect(page.locator(".card .words")).to_have_text("grasper top left")


@contextmanager
def frozen(client):
    """The service's event loop stands still, and its sockets stay open."""
    release = threading.Event()
    require_ready = client.service.require_ready
    client.service.require_ready = lambda: release.wait(60) and require_ready()
    try:
        yield
    finally:
        release.set()
        del client.service.require_ready


def test_every_screen_says_so_when_the_gate_freezes_and_recovers_with_it(page, client, clip):
    follow(page, clip, WHERE, SAFETY)
    with frozen(client):
        expect(page.locator("#service")).to_have_text("No contact")
        expect(page.locator(".card.error")).to_have_count(2)
        expect(page.locator("#live-frame")).to_be_hidden()
        assert_all_is_seen(page, "live-silent", "#live-stage")
        page.get_by_role("link", name="Ask").click()
        choose_a_frame(page)
        enter(page, "#question", WHERE)
        expect(page.locator(".verdict")).to_contain_text("The gate does not answer")
        assert_all_is_seen(page, "ask-silent", "#stage")
        page.get_by_role("link", name="Review").click()
        assert unseen(page, "#silence") == []
    page.get_by_role("link", name="Live").click()
    expect(page.locator(".card.answer")).to_be_visible(timeout=20_000)
    expect(page.locator("#silence")).to_be_hidden()
