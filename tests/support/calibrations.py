"""Calibrations made by hand, and runs to calibrate on."""

import random

from tests.support.weightless import ANSWER, QUESTION
from vqagate.data.calibration_file import Calibration, state_promise

OPPOSITE = "grasper is located at right bottom"


class _Writable(Calibration):
    def write(self, path):
        path.write_text(self.model_dump_json())


def calibration(**fields):
    made = {
        "certified": True,
        "scope": "new-cases",
        "max_risk": 0.1,
        "confidence": 0.95,
        "statement": state_promise({"all": 0.1}, 0.95, 40),
        "coverage": 0.5,
        "label": "clinical",
        "fitted_rows": 30,
        "tested": {"rows": 70, "served": 35, "wrong": 0},
        "scored_with": {},
        "scorer": {},
        "checks": ["premise"],
        "thresholds": {"all": 0.3},
        "score_quantiles": [0.0],
    }
    return _Writable(**made | fields)


def split_row(conflicting, right, **fields):
    samples = [ANSWER] * (20 - conflicting) + [OPPOSITE] * conflicting
    row = {"question": QUESTION, "reference": ANSWER if right else OPPOSITE, "most_likely_answer": ANSWER}
    return row | {"generated_answers": samples, "type": "location", "sight": {"premises": []}} | fields


def honest_run(rows, cases, **fields):
    """Answers are right up to two conflicting samples, and mostly wrong from six."""
    generator = random.Random(0)
    splits = [generator.choice([0, 0, 1, 2, 6, 9]) for _ in range(rows)]
    return [
        split_row(split, split < 6 or generator.random() < 0.2, case=f"op{number % cases}", **fields)
        for number, split in enumerate(splits)
    ]
