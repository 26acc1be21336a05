"""The review sample: what it draws, and how `calibrate` reads it."""

import random

import numpy as np
import pytest

from tests.support.calibrations import OPPOSITE, honest_run
from vqagate.calibration.sample import SAMPLE_SIZE, drawn, to_review
from vqagate.data.calibration_file import Counts


@pytest.mark.parametrize("levels", [1, 5, 10**6])
def test_the_queue_reviews_exactly_what_some_threshold_draws(levels):
    generator = np.random.default_rng(0)
    risks, lots, one = generator.integers(levels, size=200), generator.random(200), np.zeros(200, dtype=int)
    ever = np.any([drawn(risks <= threshold, one, lots) for threshold in risks], axis=0)
    assert sorted(to_review(risks.tolist(), lots.tolist())) == np.flatnonzero(ever).tolist()
    assert SAMPLE_SIZE <= ever.sum() < 60


def test_the_estimate_has_no_bias():
    operations, place = np.divmod(np.arange(4000 * 50), 50)
    served, wrong, lots = place < 30, place < 6, np.random.default_rng(0).random(len(place))
    checked = drawn(served, operations, lots)
    assert set(np.bincount(operations, checked)) == {SAMPLE_SIZE}
    assert wrong[checked].mean() == pytest.approx(6 / 30, abs=0.005)


def queue_s_run(cases):
    """Every decision of the operations. Those that the queue does not draw wait for a review."""
    generator, rows = random.Random(0), honest_run(40 * cases, cases, reviewed_share=0.3)
    for own in (rows[case::cases] for case in range(cases)):
        lots = [generator.random() for _ in own]
        needed = to_review([row["generated_answers"].count(OPPOSITE) for row in own], lots)
        for number, row in enumerate(own):
            unreviewed = {"correct": False, "review_doubt": "waiting", "reference": "", "type": None}
            row |= {"review_lot": lots[number]} | ({} if number in needed else unreviewed)
    return rows


def test_a_sample_earns_the_threshold_of_the_whole_from_about_half_the_reviews(calibrate, tmp_path):
    _, _, whole = calibrate(honest_run(40 * 9, 9), "--promise", "average")
    code, output, file = calibrate(rows := queue_s_run(9), "--promise", "average")
    assert sum("review_doubt" not in row for row in rows) < 0.55 * len(rows)
    assert (code, file["coverage"], file["tested"]["checked"]) == (0, whole["coverage"], 9 * SAMPLE_SIZE)
    assert ("more reviews" in output, "count as wrong" in output) == (False, False)
    page = (tmp_path / "calibration.html").read_text()
    assert ("Wrong with no gate" in page, "location</th><td>360</td>" in page) == (False, True)


def test_served_answers_of_which_none_was_drawn_have_no_error_rate():
    assert [Counts(rows=9, served=8, wrong=0, checked=it).error for it in (None, 2, 0)] == [0, 0, None]


def test_a_drawn_answer_without_a_review_counts_as_wrong_and_is_asked_for(calibrate):
    rows = queue_s_run(9)
    left = [row for row in rows if row["case"] == "op0" and "review_doubt" not in row]
    for row in left:
        row |= {"correct": False, "review_doubt": "waiting"}
    code, output, _ = calibrate(rows, "--promise", "average")
    asked_for = int(output.split(" more reviews are needed")[0].split()[-1])
    assert (code, SAMPLE_SIZE <= asked_for <= len(left)) == (1, True)


def test_missing_reviews_are_not_taken_for_a_model_that_no_more_data_would_help(calibrate):
    _, output, _ = calibrate([row | {"correct": False, "review_doubt": "waiting"} for row in queue_s_run(2)])
    assert ("more reviews are needed" in output, "would not help" in output) == (True, False)


def test_a_later_export_s_mark_replaces_an_earlier_one_s_wait(calibrate):
    later = [row | {"decision_id": f"{number:032}"} for number, row in enumerate(queue_s_run(9))]
    earlier = [row | {"correct": False, "review_doubt": "waiting"} for row in later]
    assert calibrate(later + earlier, "--promise", "average")[0] == 0
