"""`vqagate.Gate`, as a program uses it."""

import gc
import io
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import vqagate
from tests.support.calibrations import OPPOSITE, honest_run
from tests.support.images import encoded, scene
from tests.support.service import ask, serving
from tests.support.studies import command, dataset, read_jsonl, write_jsonl
from tests.support.weightless import ANSWER, PROBE, QUESTION, without_weights


class Mine:
    name = "mine"

    def __init__(self, reply=lambda question, temperatures: [ANSWER] * len(temperatures)):
        self.reply, self.frames, self.threads = reply, [], set()

    def generate(self, image, question, temperatures):
        self.frames.append(image)
        self.threads.add(threading.get_ident())
        return ["Yes."] if question.endswith(PROBE) else self.reply(question, temperatures)


@pytest.fixture(autouse=True)
def _weightless(monkeypatch):
    without_weights(monkeypatch)


def test_its_decision_is_the_http_body():
    with vqagate.Gate(backbone=Mine()) as gate, serving(policy="guarded") as client:
        mine, served = gate.ask(scene(), QUESTION).to_dict(), ask(client).json()
    assert mine["answer"] == ANSWER
    assert mine["signals"].keys() == {"qa-snne-entailment", "disagreement", "relevance", "premise"}
    assert mine | {"id": "", "timings_ms": {}} == served | {"id": "", "timings_ms": {}}


def test_every_form_of_a_frame_gives_the_same_pixels(tmp_path):
    frame, model = scene(), Mine()
    frame.save(path := tmp_path / "frame.png")
    pixels = np.asarray(frame)
    with vqagate.Gate(backbone=model) as gate:
        for image in (
            path,
            str(path),
            encoded(frame, "PNG"),
            frame,
            frame.convert("RGBA"),
            pixels,
            pixels / 255,
        ):
            gate.ask(image, QUESTION)
    assert {each.tobytes() for each in model.frames} == {frame.tobytes()}


@pytest.mark.parametrize(
    "image", ["missing.png", b"text", None, io.StringIO(), np.zeros((3, 64, 64)), np.zeros((8, 8), np.uint8)]
)
def test_what_is_no_frame_is_refused(image):
    with vqagate.Gate(backbone=Mine()) as gate, pytest.raises(vqagate.VqagateError):
        gate.ask(image, QUESTION)


def test_it_scores_answers_made_elsewhere():
    with vqagate.Gate(backbone=Mine()) as gate:
        assert gate.score(QUESTION, ANSWER, [ANSWER] * 3).answer == ANSWER
        assert gate.score(QUESTION, ANSWER, [ANSWER, OPPOSITE, ANSWER]).reasons == ["samples_conflict"]
        assert gate.score(QUESTION, OPPOSITE, [ANSWER] * 5, policy="paper", method="snne").risk is None
        for samples in ("one text", [ANSWER], [ANSWER, None]):
            with pytest.raises(vqagate.VqagateError):
                gate.score(QUESTION, ANSWER, samples)


def test_arguments_outrank_the_environment_and_that_the_file(monkeypatch, tmp_path):
    (config := tmp_path / "gate.toml").write_text("samples = 6\ntop_k = 6\nmax_batch = 6")
    for name, value in {"SAMPLES": "7", "TOP_K": "7", "BACKBONE_URL": "http://127.0.0.1:1/v1"}.items():
        monkeypatch.setenv(f"VQAGATE_{name}", value)
    with vqagate.Gate(backbone=Mine(), samples=8, config=config) as gate:
        assert gate.ask(scene(), QUESTION).samples_drawn == 8
        settings = gate._engine.setup.settings
        assert (settings.top_k, settings.max_batch) == (7, 6)
    with pytest.raises(vqagate.VqagateError, match="Did you mean samples"):
        vqagate.Gate(backbone=Mine(), sampels=8)


def test_threads_get_their_own_answers_and_the_model_sees_one_thread():
    model = Mine(lambda question, temperatures: [question.split()[-1]] * len(temperatures))
    with vqagate.Gate(backbone=model, policy="paper") as gate, ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda n: gate.ask(scene(), f"Say word{n}").answer, range(48)))
    assert (answers, len(model.threads)) == ([f"word{n}" for n in range(48)], 1)


def test_a_closed_gate_leaves_no_thread_and_refuses():
    before = set(threading.enumerate())
    with vqagate.Gate(backbone=Mine()) as gate:
        gate.ask(scene(), QUESTION)
    gate.close()
    assert set(threading.enumerate()) <= before
    for call in (lambda: gate.ask(scene(), QUESTION), lambda: gate.score(QUESTION, ANSWER, [ANSWER] * 2)):
        with pytest.raises(vqagate.VqagateError, match="closed"):
            call()


def test_a_closed_gate_lets_go_of_its_model_though_a_closed_session_is_kept():
    model = weakref.ref(backbone := Mine())
    with vqagate.Gate(backbone=backbone) as gate, gate.session() as session:
        session.watch("grasper", QUESTION)
        session.decide(scene(), 0.0)
    del backbone
    gc.collect()
    assert model() is None
    with pytest.raises(vqagate.VqagateError, match="closed"):
        session.watch("grasper", QUESTION)


@pytest.mark.parametrize("reply", [ANSWER, None, [], [None] * 21, [ANSWER] * 22])
def test_a_model_s_malformed_reply_is_an_error(reply):
    with vqagate.Gate(backbone=Mine(lambda *_: reply)) as gate, pytest.raises(vqagate.VqagateError):
        gate.ask(scene(), QUESTION)


def test_the_public_names_load_no_model_library():
    script = (
        "import sys, vqagate; [getattr(vqagate, n) for n in vqagate.__all__]; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_a_model_of_one_s_own_can_be_recorded_and_calibrated(tmp_path, monkeypatch):
    monkeypatch.setenv("VQAGATE_BACKBONE", f"{__name__}:Mine")
    command("generate", dataset(tmp_path), "--out", tmp_path / "one.jsonl", "--limit", 1)
    rows = honest_run(300, 40, configuration=read_jsonl(tmp_path / "one.jsonl")[0]["configuration"])
    run, path = write_jsonl(tmp_path / "run.jsonl", rows), tmp_path / "calibration.json"
    command("calibrate", run, "--max-risk", 0.1, "--out", path)
    monkeypatch.setenv("VQAGATE_CALIBRATION", str(path))
    with vqagate.Gate(backbone=Mine()) as certified, vqagate.Gate(backbone=Mine(), policy="paper") as plain:
        assert certified.ask(scene(), QUESTION).certificate.max_risk == 0.1
        assert plain.ask(scene(), QUESTION).certificate is None
    monkeypatch.setattr(Mine, "version", 2, raising=False)
    with pytest.raises(vqagate.VqagateError, match="another configuration"):
        vqagate.Gate(backbone=Mine())
