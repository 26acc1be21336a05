"""In a real Chromium."""

import base64
import json
import threading

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser_page
from tests.support.calibrations import OPPOSITE
from tests.support.dicom import dicom
from tests.support.images import encoded, scene
from tests.support.service import FRAME, ask, bearer, eventually, serving
from tests.support.weightless import ANSWER, QUESTION, ScriptedBackbone, saying

HOSTILE = (
    """<img src=x onerror="document.title='run'"><script>document.title='run'</script> "'&amp; {{7*7}}"""
)
SPLIT = [ANSWER] * 13 + [OPPOSITE] * 8
HAND_OVER = """([kind, data]) => {
    const transfer = new DataTransfer();
    const bytes = Uint8Array.from(atob(data), (c) => c.charCodeAt(0));
    transfer.items.add(new File([bytes], "f.png", { type: "image/png" }));
    const options = { bubbles: true, cancelable: true, dataTransfer: transfer, clipboardData: transfer };
    const event = new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, options);
    document.getElementById("stage").dispatchEvent(event);
}"""
# A second of red and then a second of blue.
RECORD_VIDEO = """async () => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 320, height: 240 });
    const pen = canvas.getContext("2d");
    const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: "video/webm" });
    const recorded = new Promise((done) => (recorder.ondataavailable = ({ data }) => done(data)));
    recorder.start();
    for (let step = 0; step < 40; step++) {
        pen.fillStyle = step < 20 ? "red" : "blue";
        pen.fillRect(0, 0, 320, 240);
        await new Promise((done) => setTimeout(done, 50));
    }
    recorder.stop();
    return [...new Uint8Array(await (await recorded).arrayBuffer())];
}"""


@pytest.fixture(scope="module")
def browser():
    with browser_page() as opened:
        yield opened


@pytest.fixture
def page(browser):
    page, requested = browser
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    assert (errors, page.title()) == ([], "vqagate")
    assert [url for url in requested if not url.startswith(("http://127.0.0.1:", "blob:", "data:"))] == []


def choose(page, data=FRAME, name="frame.png", kind="image/png"):
    page.set_input_files("#file", {"name": name, "mimeType": kind, "buffer": data})


def put(page, question=QUESTION):
    page.fill("#question", question)
    page.press("#question", "Enter")
    return page.locator(".verdict")


def naming_the_colour():
    def reply(frame, question, sampling):
        red, _, blue = frame.getpixel((80, 60))
        return ["red" if red > blue else "blue"] * 21

    return ScriptedBackbone(reply)


def test_an_answer_and_an_abstention_differ_in_words_and_show_what_decided(page):
    backbone = ScriptedBackbone(lambda frame, question, _: SPLIT if "now" in question else [ANSWER] * 21)
    with serving(backbone, policy="guarded") as client:
        page.goto(str(client.base_url))
        expect(put(page)).to_contain_text("Choose a frame first")
        choose(page)
        expect(put(page).locator("h2")).to_have_text("Answer")
        expect(page.locator(".statement")).to_have_text("grasper top left")
        assert page.locator(".verdict h2").bounding_box()["height"] >= 44
        choose(page)
        verdict = put(page, "Where is the grasper now?")
        expect(verdict.locator("h2")).to_have_text("No answer")
        for words in ("samples_conflict", "Risk0.40abstains from 0.20", "QA-SNNE entailment-3."):
            expect(verdict).to_contain_text(words)
        assert ANSWER not in page.content()
        expect(page.locator("footer")).to_contain_text("not a medical device")


def test_a_frame_is_dropped_pasted_or_taken_from_a_video_or_a_dicom_clip(page):
    with serving(naming_the_colour()) as client:
        page.goto(str(client.base_url))
        for kind, colour in [("drop", "red"), ("paste", "blue")]:
            page.evaluate(HAND_OVER, [kind, base64.b64encode(encoded(scene(colour=colour))).decode()])
            expect(put(page).locator(".statement")).to_have_text(f"grasper {colour}")
        choose(page, bytes(page.evaluate(RECORD_VIDEO)), "clip.webm", "video/webm")
        eventually(lambda: page.evaluate("document.getElementById('video').readyState >= 2"))
        for second, colour in [(0.3, "red"), (1.8, "blue")]:
            page.evaluate("(second) => { document.getElementById('video').currentTime = second }", second)
            expect(page.locator(".verdict")).to_have_count(0)
            expect(put(page).locator(".statement")).to_have_text(f"grasper {colour}")
        choose(page, dicom([scene(), scene(colour="blue")]), "clip.dcm", "application/dicom")
        expect(put(page)).to_contain_text("Fill in “DICOM frame”, 0 to 1")
        page.fill("#index", "1")
        expect(put(page).locator(".statement")).to_have_text("grasper blue")


def test_a_late_answer_never_stands_beside_another_frame(page):
    release = threading.Event()
    backbone = ScriptedBackbone(lambda *_: release.wait(20) and [ANSWER] * 21)
    with serving(backbone) as client:
        page.goto(str(client.base_url))
        choose(page)
        put(page)
        eventually(lambda: backbone.calls)
        choose(page, encoded(scene(colour="blue")))
        release.set()
        page.wait_for_timeout(500)
        expect(page.locator(".verdict")).to_have_count(0)


def test_hostile_text_stays_text_in_both_views(page):
    with serving(saying(*[HOSTILE] * 21)) as client:
        page.goto(str(client.base_url))
        choose(page)
        page.fill("#case", HOSTILE)
        expect(put(page, HOSTILE).locator(".statement")).to_have_text(HOSTILE)
        page.get_by_role("link", name="Review").click()
        for place in ("#list bdi", "#detail h3", ".said", ".meaning bdi"):
            expect(page.locator(place)).to_have_text(HOSTILE)
        expect(page.locator("#shown .facts").last).to_contain_text(HOSTILE)
        assert page.locator("main script, img[src=x]").count() == 0


def test_a_reviewer_filters_marks_from_the_keyboard_and_exports(page):
    backbone = ScriptedBackbone(lambda frame, question, _: SPLIT if "now" in question else [ANSWER] * 21)
    with serving(backbone, policy="guarded", keep_frames=True, api_keys="c", reviewer_keys="r") as client:
        for question in ["Where is the grasper now?"] * 4 + [QUESTION]:
            ask(client, question=question, headers=bearer("c"))
        page.goto(f"{client.base_url}/#review")
        for key, words in [("", "Enter a valid key"), ("c", "VQAGATE_REVIEWER_KEYS"), ("r", "")]:
            page.fill("#key", key)
            page.press("#key", "Enter")
            expect(page.locator("#review-status")).to_contain_text(words)
        expect(page.locator("#list li")).to_have_count(5)
        page.select_option("[name=decision]", "abstain")
        expect(page.locator("#list li")).to_have_count(4)
        expect(page.locator(".meaning h4")).to_have_text(
            ["12 with the answer's meaning", "8 with another meaning"]
        )
        expect(page.locator("#detail img")).to_be_visible()

        for keys, marks in [("r", ["✓ right", ""]), ("elower right\nw", ["✓ right", "✗ wrong"])]:
            expect(page.locator("#review-view[aria-busy=false] #marking[data-seen]")).to_be_visible()
            page.keyboard.type(keys)
            expect(page.locator("#list b")).to_have_text([*marks, "", ""])
        with page.expect_download() as download:
            page.click("#export")
        rows = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    assert [(row["correct"], row["reference"]) for row in rows] == [(False, "lower right"), (True, "")]
