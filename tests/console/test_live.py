"""In a real Chromium, with a fake camera."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser_page
from tests.support.dicom import dicom
from tests.support.images import encoded, scene
from tests.support.service import eventually, metric, serving
from tests.support.video import be_patient, motion_jpeg, reading_the_scene, tissue, write_video
from tests.support.weightless import ANSWER, QUESTION, ScriptedBackbone
from vqagate.core.decision import Region
from vqagate.core.generation import Generation
from vqagate.store import Filter

BOX = Region(label="<b>grasper</b>", box_xywh=(0.1, 0.2, 0.3, 0.4))
TOP_LEFT, BOTTOM_RIGHT = "grasper top left", "grasper bottom right"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    camera = motion_jpeg(tmp_path_factory.mktemp("camera") / "camera.mjpeg", map(tissue, range(200)))
    flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with browser_page(*flags, f"--use-file-for-fake-video-capture={camera}") as (page, _):
        yield page


@pytest.fixture
def page(browser, monkeypatch):
    be_patient(monkeypatch)
    errors = []
    browser.on("pageerror", lambda error: errors.append(error))
    browser.set_viewport_size({"width": 1280, "height": 720})
    yield browser
    browser.goto("about:blank")
    assert errors == []


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(
        tmp_path_factory.mktemp("clip") / "clip.mp4", [tissue(it, it // 100) for it in range(200)]
    )


def pointing():
    backbone = reading_the_scene()
    backbone.sight = lambda *_: Generation(regions=[BOX])
    return backbone


def enter(page, field, text):
    page.fill(field, text)
    page.press(field, "Enter")


def test_a_camera_is_followed_with_regions_follow_ups_and_a_timeline(page):
    with serving(pointing(), api_keys="k/?>", reviewer_keys="r") as client:
        page.goto(f"{client.base_url}/#live")
        page.fill("#live-case", "op 1")
        page.click("#live-camera")
        enter(page, "#watch-question", QUESTION)
        expect(page.locator(".card")).to_contain_text("Enter a valid key")
        enter(page, "#key", "k/?>")
        expect(page.locator(".card.answer .words")).to_have_text(TOP_LEFT, timeout=20_000)
        expect(page.locator(".card h2")).to_have_text("Answer")
        expect(page.locator("#live-marks text")).to_have_text(BOX.label)
        expect(page.locator("#live-marks rect").first).to_have_attribute("x", "100")
        enter(page, "#watch-question", "And what is it doing?")
        expect(page.locator(".card h3").last).to_contain_text("What is the grasper doing?")
        assert (
            page.locator(".card.answer .words").first.evaluate(
                "it => parseFloat(getComputedStyle(it).fontSize)"
            )
            > 36
        )

        page.click("#strip", position={"x": 1, "y": 5})
        expect(page.locator("#live-banner")).to_contain_text("Not live")
        expect(page.locator(".card h2").first).to_have_text("No view")
        page.click("#live-return")
        expect(page.locator(".card.answer")).to_have_count(2)
        page.click("#live-stop")
        assert page.locator(".card.answer").count() == 0
        eventually(lambda: metric(client, "vqagate_live_sessions") == 0)
        assert {each.case for each in client.service.trail.find(Filter())} == {"op 1"}


def test_a_seek_or_a_lost_gate_takes_the_answer_away(page, clip):
    with serving(reading_the_scene()) as client:
        page.goto(f"{client.base_url}/#live")
        enter(page, "#watch-question", QUESTION)
        page.set_input_files("#live-file", clip)
        page.evaluate("document.getElementById('live-video').playbackRate = 0.1")
        expect(page.locator(".card.answer .words")).to_have_text(TOP_LEFT, timeout=20_000)
        seek = """() => new Promise((done) => {
            const video = Object.assign(document.getElementById("live-video"), { currentTime: 4.5 });
            video.addEventListener("seeking", () => done(document.querySelectorAll(".card.answer").length));
        })"""
        assert page.evaluate(seek) == 0
        expect(page.locator(".card.answer .words")).to_have_text(BOTTOM_RIGHT, timeout=20_000)
    expect(page.locator(".card h2")).to_have_text("Error")


def test_erasing_the_case_ends_the_video_instead_of_beginning_the_case_again(page, clip):
    with serving(reading_the_scene()) as client:
        page.goto(f"{client.base_url}/#live")
        page.fill("#live-case", "op1")
        enter(page, "#watch-question", QUESTION)
        page.set_input_files("#live-file", clip)
        page.evaluate("document.getElementById('live-video').playbackRate = 0.1")
        expect(page.locator(".card.answer")).to_be_visible(timeout=20_000)
        assert client.post("/v1/audit/erasures", json={"case": "op1"}).is_success
        expect(page.locator("#live-hint")).to_contain_text("were erased", timeout=20_000)
        assert client.get("/v1/audit/decisions").json() == []


def test_playing_at_once_after_asking_drops_both_the_answer_and_its_frame(page, clip):
    with serving(reading_the_scene()) as client:
        page.goto(str(client.base_url))
        page.set_input_files("#file", clip)
        page.wait_for_function("() => document.getElementById('video').readyState >= 2")
        page.fill("#question", QUESTION)
        page.evaluate("""async () => {
            const video = document.getElementById("video");
            document.getElementById("ask-form").requestSubmit();
            await Promise.resolve();
            video.playbackRate = 8;
            await video.play();
            await new Promise((done) => video.addEventListener("ended", done));
        }""")
        expect(page.locator(".verdict")).to_have_count(0)
        page.press("#question", "Enter")
        expect(page.locator(".statement")).to_have_text(BOTTOM_RIGHT)


def test_dicom_and_tiff_show_a_picture_and_faults_are_told_in_the_screens_words(page, tmp_path):
    def choose(name, data):
        (tmp_path / name).write_bytes(data)
        page.set_input_files("#file", tmp_path / name)

    def shows_a_picture():
        page.wait_for_function(
            "() => (it => !it.hidden && it.naturalWidth === 320)(document.getElementById('preview'))"
        )

    with serving() as client:
        page.goto(str(client.base_url))
        choose("clip.dcm", dicom([scene(), scene(colour="blue")]))
        expect(page.locator("#stage-hint")).to_contain_text("Fill in “DICOM frame”", timeout=20_000)
        page.fill("#index", "1")
        shows_a_picture()
        choose("old.avi", b"RIFF" + bytes(999))
        expect(page.locator("#stage-hint")).to_contain_text("cannot play that video")
        choose("frame.tiff", encoded(scene(), "TIFF"))
        shows_a_picture()
        assert client.service.trail.find(Filter()) == []
        (tmp_path / "frame.tiff").write_bytes(b"changed on disk")
        page.fill("#case", "op\u00a0\u200b1")
        enter(page, "#question", QUESTION)
        expect(page.locator(".statement")).to_have_text(re.compile("^“Case” takes"))
        enter(page, "#case", "op 1")
        expect(page.locator(".statement")).to_have_text(TOP_LEFT)


def test_on_an_upright_tablet_a_double_click_asks_once_and_nothing_moves_or_is_cut_off(page):
    wordings = [ANSWER, *(f"{ANSWER} {' '.join(['now'] * each)}" for each in range(20))]
    (backbone := ScriptedBackbone(lambda *_: wordings)).sight = lambda *_: Generation(
        regions=[BOX], premises=[]
    )
    page.set_viewport_size({"width": 820, "height": 1180})
    with serving(backbone, policy="guarded") as client:
        page.goto(str(client.base_url))
        page.set_input_files("#file", {"name": "a.png", "mimeType": "image/png", "buffer": encoded(scene())})
        page.fill(
            "#question", f"{QUESTION} Please look at the whole of the frame before you answer this one."
        )
        before = [page.locator(each).bounding_box() for each in ("#question", "#stage", "footer")]
        page.locator("#ask-form .primary").dblclick(delay=60)
        expect(page.locator(".statement")).to_have_text("top left")
        expect(page.locator("#marks text")).to_have_text(BOX.label)
        assert [page.locator(each).bounding_box() for each in ("#question", "#stage", "footer")] == before
        assert page.locator("#question").evaluate("it => it.scrollHeight <= it.clientHeight + 1")
        expect(page.locator(".bar")).to_have_count(1)
        expect(page.locator(".verdict")).to_contain_text("the risk above decided")
        assert len(client.service.trail.find(Filter())) == 1
