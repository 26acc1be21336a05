"""`calibrate` rests no bound on rows that it knows would make it false."""

import pytest

import vqagate
from tests.support.calibrations import honest_run, split_row
from tests.support.reviews import KEYS, Reviewer, fill, sure_or_split
from tests.support.service import serving
from tests.support.studies import command


def rows_used(file):
    return file["fitted_rows"] + file["tested"]["rows"]


def test_a_run_of_training_cases_alone_is_refused(calibrate):
    with pytest.raises(vqagate.VqagateError, match=r"600 rows are left out.*trained or validated on"):
        calibrate(honest_run(600, 200, seen_in_training=True))


def test_training_cases_cannot_make_up_for_the_errors_on_others(calibrate):
    trained = [split_row(0, True, case=f"train{n % 300}", seen_in_training=True) for n in range(1500)]
    unseen = [split_row(0, n % 3 > 0, case=f"op{n % 20}") for n in range(60)]
    code, output, file = calibrate(trained + unseen)
    assert (code, file["certified"], rows_used(file)) == (1, False, 60)
    assert "1500 rows are left out" in " ".join(output.split())


def test_one_row_from_training_takes_its_whole_case_out(calibrate):
    rows = honest_run(600, 200)
    rows[0] |= {"case": rows[0]["case"].upper(), "seen_in_training": True}
    assert rows_used(calibrate(rows)[2]) == 597


@pytest.mark.parametrize(
    "identity",
    [
        {"decision_id": "0" * 32, "case": "op"},
        {"frame_sha256": "0" * 64, "case": "op"},
        {"image_path": "frames/1.png", "case": "op", "time": 2.0},
    ],
)
def test_copies_of_one_decision_count_once(calibrate, identity):
    code, output, file = calibrate([split_row(0, True, **identity)] * 60)
    assert (code, file["certified"], rows_used(file)) == (1, False, 1)
    assert "59 rows are left out" in " ".join(output.split())


@pytest.mark.parametrize("marks", [(True, False), (False, True)])
def test_of_copies_that_differ_the_wrong_one_counts(calibrate, marks):
    rows = [split_row(0, True, decision_id=f"{n:032}", correct=it) for it in marks for n in range(200)]
    code, _, file = calibrate(rows)
    assert (code, rows_used(file)) == (1, 200)


def test_other_questions_on_one_frame_are_no_copies(calibrate):
    rows = [split_row(0, True, image_path="1.png", case="op") for _ in range(50)]
    rows = [row | {"question": f"{row['question']} ({number})"} for number, row in enumerate(rows)]
    assert rows_used(calibrate(rows)[2]) == 50


def test_a_row_without_premises_takes_no_check_out_of_the_certificate(calibrate):
    absent = {"sight": {"premises": [{"subject": "grasper", "chance": 0}]}}
    rows = [split_row(0, True), split_row(0, False, **absent)] * 200 + [split_row(0, True, sight={})]
    code, output, file = calibrate(rows)
    assert (code, file["checks"], file["tested"]["wrong"]) == (0, ["premise"], 0)
    assert "could not run on 1 rows" in output


def test_a_weighted_sample_is_refused_with_what_to_do(calibrate):
    rows = honest_run(200, 40, reviewed_share=0.5, review_chance=1)
    assert calibrate(rows)[0] == 0
    rows[7]["review_chance"] = 0.5
    with pytest.raises(vqagate.VqagateError, match=r"can miss an operation's served answers.*export again"):
        calibrate(rows)


@pytest.fixture
def reviewed(tmp_path):
    """A service with 200 decisions, its reviewer, and a function that calibrates on some exports."""
    with serving(sure_or_split(), policy="guarded", **KEYS) as client:
        ann, ids = Reviewer(client, "ann"), fill(client, [f"op{number}" for number in range(200)])

        def calibrate_on(copies=1, **filters):
            [use] = ann.get("configurations").json()
            export = ann.get(f"configurations/{use['id']}/run", **filters).raise_for_status().text
            (run := tmp_path / "run.jsonl").write_text(export * copies)
            output = command("calibrate", run, "--max-risk", 0.1, "--out", tmp_path / "calibration.json")
            return " ".join(output.split())

        yield ann, ids, calibrate_on


def test_marks_that_a_reviewer_picked_certify_nothing(reviewed):
    ann, ids, calibrate_on = reviewed
    for each in ids[:120]:
        ann.mark(each, "right")
    with pytest.raises(vqagate.VqagateError, match=r"120 rows are left out.*outside the review queue"):
        calibrate_on()


def test_a_whole_review_certifies_and_a_filtered_or_doubled_export_gains_nothing(reviewed):
    ann, ids, calibrate_on = reviewed
    for number, each in enumerate(ids):
        ann.mark(each, "right" if number else "wrong")
    assert "left out" not in calibrate_on()
    assert "200 rows are left out, because they repeat" in calibrate_on(copies=2)
    with pytest.raises(vqagate.VqagateError, match="199 rows are left out"):
        calibrate_on(verdict="right")
