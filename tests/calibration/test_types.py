"""Bounds of a type's own."""

import pytest

from tests.support.calibrations import calibration, split_row
from tests.support.images import scene
from tests.support.weightless import ANSWER, QUESTION, ScriptedBackbone, weightless_gate
from vqagate.core.errors import DataError
from vqagate.data.calibration_file import state_promise

SAFE = "Is the critical view of safety achieved?"


def safety_run():
    """Each no is right, and one yes in twelve is wrong."""
    rows = [split_row(0, True, case=f"op{number}") for number in range(200)]
    for number in range(400):
        said = "yes" if number % 2 else "no"
        row = {
            "question": SAFE,
            "most_likely_answer": said,
            "generated_answers": [said] * 20,
            "type": "Safety",
            "sight": {"premises": []},
        }
        rows.append(row | {"reference": "no" if number % 24 == 1 else said, "case": f"op{number // 2}"})
    return rows


@pytest.mark.parametrize(
    ("flags", "served"),
    [([], ["yes", "no"]), (["--own-risk", "safety:yes=0.02"], ["no"]), (["--own-risk", "Safety=0.01"], [])],
)
def test_a_type_or_its_yeses_can_have_a_stricter_bound(calibrate, tmp_path, flags, served):
    code, output, file = calibrate(safety_run(), *flags, max_risk=0.15)
    assert (code, "No bound is certified for safety questions" in output) == (0, bool(flags))
    assert ("2%" in file["statement"], "1%" in file["statement"]) == (False, False)

    def answer(text, question):
        backbone = ScriptedBackbone(lambda *_: [text] * 21)
        with weightless_gate(backbone, calibration=tmp_path / "calibration.json") as gate:
            return gate.ask(scene(), question).answer

    assert [text for text in ("yes", "no") if answer(text, SAFE)] == served
    assert answer(ANSWER, QUESTION) == ANSWER


def test_a_bound_that_was_not_earned_is_neither_stated_nor_held_against_the_others(calibrate, tmp_path):
    _, output, _ = calibrate(safety_run()[:280], "--own-risk", "safety=0.4", max_risk=0.001)
    assert "No bound is certified for the other questions" in output
    page = (tmp_path / "calibration.html").read_text()
    assert ("<td>5.0% <small>4/80" in page, '<td class="above">50.0%' in page) == (True, True)
    made = calibration(own_bounds={"safety": 0.3})
    assert (made.bounds, made.certificate.max_risk) == ({"all": 0.1}, 0.1)


def test_the_advice_counts_operations_for_the_bound_that_needs_fewest(calibrate):
    _, output, _ = calibrate(safety_run()[200:206] + safety_run()[:3], "--own-risk", "location=0.5")
    assert "at least 6 operations for 50%" in output
    assert "about 6 in all would do for one of the bounds" in output


def test_a_bound_for_a_type_that_the_run_lacks_is_refused(calibrate):
    with pytest.raises(DataError, match=r"names safty, and the types .* are location, safety"):
        calibrate(safety_run(), "--own-risk", "safty=0.02")


@pytest.mark.parametrize(("flags", "code"), [([], 0), (["--by-type"], 1), (["--own-risk", "safety=0.1"], 1)])
def test_the_confidence_is_shared_among_the_bounds(calibrate, flags, code):
    rows = [row | {"correct": True} for row in safety_run() if int(row["case"][2:]) < 33]
    assert calibrate(rows, *flags)[0] == code


def test_the_sentence_names_the_answers_under_each_bound():
    assert state_promise({"all": 0.1, "safety:yes": 0.02}, 0.95, 200) == (
        "In a typical new operation like the 200 that were tested, at most 2% of the answers that the gate "
        "gives to safety questions (other than a plain no) and at most 10% of its other answers are wrong, "
        "with 95% confidence; this is an average over operations, so a single one can be worse."
    )
    by_type = state_promise({"tools": 0.1, "location": 0.1}, None, 20)
    assert "gives to location questions, and likewise to tools questions are expected to be wrong" in by_type
