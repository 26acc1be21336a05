"""Whole decisions, for each policy on each kind of evidence.

A change that means to move one rewrites the file, with `python -m tests.gate.test_pinned_path`.
"""

import json
import math
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import vqagate
from tests.support.calibrations import OPPOSITE, calibration
from tests.support.images import scene
from tests.support.paths import CASES
from tests.support.weightless import ANSWER, QUESTION, without_weights

PINNED = CASES / "pinned-path.json"
OFF_QUESTION = "The grasper is retracting."
REPLIES = {
    "agreeing": [ANSWER] * 21,
    "three against": [ANSWER] * 18 + [OPPOSITE] * 3,
    "split": [ANSWER, OPPOSITE] * 10 + [ANSWER],
    "off the question": [OFF_QUESTION] * 21,
    "off the question and split": [OFF_QUESTION] * 5 + [OPPOSITE] * 16,
    "absent": ["no grasper is visible"] * 21,
    "empty": [""] + [ANSWER] * 20,
    "short": [ANSWER] * 4,
}


def odds(chance):
    return {"tokens": [{"text": ANSWER, "logprob": math.log(chance)}]}


SELECTOR = {"selector": {"weights": {"answer-probability": 1.0, "snne": 0.1}, "intercept": 0.3}}
DESCRIPTIONS = {
    "words alone": {},
    "not there": {"premises": [{"subject": "grasper", "chance": 0.2}]},
    "points there": {"regions": [{"label": "grasper", "box_xywh": [0.1, 0.1, 0.2, 0.2]}]},
    "points elsewhere": {"regions": [{"label": "grasper", "box_xywh": [0.7, 0.7, 0.2, 0.2]}]},
    "sure": odds(0.95) | SELECTOR,
    "unsure": odds(0.5) | SELECTOR,
    "tentative": odds(0.9) | {"is_tentative": True},
}


class Scripted:
    name = "scripted"

    def generate(self, image, question, temperatures):
        if question != QUESTION:
            return ["Yes."]
        self.left, taken = self.left[len(temperatures) :], self.left[: len(temperatures)]
        return taken

    def describe_answer(self, image, question, answer):
        return self.description


class Wordy:
    name, needs = "wordy", frozenset({"answer"})

    def read(self, evidence):
        return vqagate.Reading(len(evidence.answer), "too_short" if len(evidence.answer) < 27 else None)


def calibrated(weights):
    checks = ["premise", "region", "answer-probability"]
    scorer = {"weights": weights, "intercept": -2}
    return {"scorer": scorer, "checks": checks, "configuration": {"samples": 20}}


POLICIES = {
    "guarded": {},
    "paper": {"policy": "paper"},
    "own threshold": {"method": "snne", "threshold": -3.95},
    "extra signal": {"signals": [Wordy()]},
    "early stopping": {"early_stopping": True},
    "no probe": {"premise_probe": False},
    "calibrated": {"calibration": calibrated({})},
    "calibrated with weights": {"calibration": calibrated({"gate": 5.0, "premise": 1.0})},
}


def decisions_under(policy):
    settings, backbone, made = dict(POLICIES[policy]), Scripted(), {}
    with TemporaryDirectory() as folder:
        if "calibration" in settings:
            path = Path(folder, "calibration.json")
            path.write_text(calibration(**settings["calibration"]).model_dump_json())
            settings["calibration"] = path
        with vqagate.Gate(backbone=backbone, **settings) as gate:
            for replies, description in product(REPLIES, DESCRIPTIONS):
                backbone.left, backbone.description = REPLIES[replies], DESCRIPTIONS[description]
                made[f"{replies}, {description}"] = summed_up(gate.ask(scene(), QUESTION))
            for name, (answer, *samples) in REPLIES.items():
                made[f"{name}, scored"] = summed_up(gate.score(QUESTION, answer, samples))
    return made


def summed_up(decision):
    body = json.loads(decision.model_dump_json(), parse_float=lambda text: round(float(text), 4))
    measured = body["uncertainty"] and [body["uncertainty"][name] for name in ("score", "threshold", "max")]
    risk = body.get("risk") and list(body["risk"].values())
    figures = [body["probability_correct"], body["signals"], len(body["regions"]), body["samples_drawn"]]
    return [body["answer"] or body["reasons"], measured, risk, *figures]


@pytest.mark.parametrize("policy", POLICIES)
def test_the_pinned_decisions_are_unchanged(policy, monkeypatch):
    without_weights(monkeypatch)
    assert decisions_under(policy) == json.loads(PINNED.read_text())[policy]


if __name__ == "__main__":
    without_weights(pytest.MonkeyPatch())
    PINNED.write_text(json.dumps({name: decisions_under(name) for name in POLICIES}, separators=",:") + "\n")
