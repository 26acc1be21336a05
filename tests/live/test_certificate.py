"""From a data set with times to a session that states the bound."""

import json

import numpy as np
import pytest

from tests.support.studies import command, read_jsonl, write_jsonl
from tests.support.video import OTHER, tissue
from tests.support.weightless import ANSWER, QUESTION, ScriptedBackbone, without_weights
from vqagate import Gate
from vqagate.config import wiring

# By the grey of a frame's corner: the model is sure, is unsure and wrong, or is sure of the other place.
REPLIES = [[ANSWER] * 21, [OTHER] * 11 + [ANSWER] * 10, [OTHER] * 21]


def frame(step, state):
    (image := tissue(step)).paste((100 * state,) * 3, (0, 0, 4, 4))
    return image


@pytest.fixture
def study(monkeypatch, tmp_path):
    def reply(image, question, _):
        return REPLIES[image.getpixel((1, 1))[0] // 100] if question == QUESTION else ["yes"]

    without_weights(monkeypatch)
    monkeypatch.setattr(wiring, "build_backbone", lambda _: ScriptedBackbone(reply))

    def calibrated(states, truth_when_unsure=ANSWER, gap=0.5, cases=6):
        rows = []
        for step, state in enumerate(states):
            frame(step, state).save(tmp_path / f"{step}.bmp")
            truth = [ANSWER, truth_when_unsure, OTHER][state]
            row = {"image": f"{step}.bmp", "question": QUESTION, "reference": truth, "time": step * gap}
            rows += [row | {"case": f"op{case}"} for case in range(cases)]
        np.random.default_rng(0).shuffle(rows)
        run, out = tmp_path / "run.jsonl", tmp_path / "calibration.json"
        command("generate", write_jsonl(tmp_path / "qa.jsonl", rows), "--out", run)
        said = command("calibrate", run, "--max-risk", 0.4, "--confidence", 0.9, "--out", out)
        return out, said, read_jsonl(run)

    return calibrated


def followed(calibration, states, gap=0.5, **settings):
    with Gate(calibration=calibration, **settings) as gate, gate.session() as session:
        session.watch("grasper", QUESTION)
        assert gate.ask(frame(0, 0), QUESTION).certificate
        return [session.decide(frame(step, state), step * gap)[0] for step, state in enumerate(states)]


def test_calibrate_counts_exactly_what_a_session_shows_and_the_session_states_its_bound(study):
    states = [0, 0, 0, 1, 0, 0, 2, 0, 0, 2, 2, 2, 1, 0, 0, 0]
    file, said, rows = study(states)
    decisions, bound = followed(file, states), json.loads(file.read_text())["live"]
    served = [(state, each.answer) for state, each in zip(states, decisions, strict=True) if each.answer]
    wrong = sum(answer != (OTHER if state == 2 else ANSWER) for state, answer in served)
    assert (bound["tested"]["served"], bound["tested"]["wrong"]) == (6 * len(served), 6 * wrong)
    assert {each["view"].get("fault") for each in rows if each["time"] == 0} == {"frozen"}
    assert "as live video" in said
    assert all("frames 0.5 s apart" in each.certificate.statement for each in decisions if each.answer)
    assert not any(each.certificate for each in followed(file, states, view_check="basic"))
    assert not any(each.certificate for gap in (0.04, 5) for each in followed(file, states[:5], gap)[2:])


def test_no_answer_is_held_on_frames_that_give_another(study):
    states = [0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1]
    file, _, _ = study(states, truth_when_unsure="grasper is located at left bottom")
    assert json.loads(file.read_text())["live"]["tested"]["wrong"] == 0
    shown = zip(states, followed(file, states), strict=True)
    assert {state for state, each in shown if each.answer} == {0}


def test_the_part_that_frames_have_in_common_is_judged_as_a_part(study, monkeypatch):
    lower = "grasper is located at left bottom"
    monkeypatch.setitem(globals(), "REPLIES", [REPLIES[0], [lower] * 21])
    monkeypatch.setattr(ScriptedBackbone, "unfamiliar", lambda *_: ())  # as a fine-tuned one says
    file, _, _ = study(states := [0, 1] * 4, truth_when_unsure=lower)
    tested = json.loads(file.read_text())["live"]["tested"]
    assert (tested["served"], tested["wrong"]) == (6 * 7, 0)
    assert [each.answer for each in followed(file, states)] == [None, lower, *["on the left"] * 6]


def test_frames_that_are_far_apart_certify_no_video(study):
    file, said, _ = study([0] * 4, gap=7)
    assert "No bound is stated for live video" in said
    assert [bool(each.answer and not each.certificate) for each in followed(file, [0] * 3)] == [
        False,
        True,
        True,
    ]
