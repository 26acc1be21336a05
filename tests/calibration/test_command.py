import errno
import os
import random
from unittest.mock import Mock

import pytest

from tests.support.calibrations import honest_run, split_row
from tests.support.studies import evaluated
from vqagate.core.errors import DataError
from vqagate.data.calibration_file import read_calibration

AVERAGE = ("--promise", "average")


def phase_row(right, **fields):
    answer = "the surgical phase is preparation"
    row = {"question": "What is the surgical phase?", "most_likely_answer": answer, "type": "Phase"}
    return row | {"reference": answer if right else "closure", "generated_answers": [answer] * 20} | fields


def test_many_cases_are_certified_and_the_right_answers_are_served(calibrate):
    code, output, file = calibrate(honest_run(600, 200))
    assert (code, file["version"], file["certified"], file["scope"]) == (0, 3, True, "new-cases")
    assert (file["promise"], file["confidence"]) == ("confident", 0.95)
    assert file["risk"] <= file["max_risk"] == 0.1
    assert 0.6 < file["coverage"] < 0.8
    assert file["fitted_rows"] + file["tested"]["rows"] == 600
    assert len(file["by_case"]) == file["operations"] == 140
    assert "In a typical new operation like the 140 that were tested, at most 10% of the answers" in output
    assert f"coverage {file['coverage']:.3f}" in output


@pytest.mark.parametrize(
    ("flags", "cases", "code"), [((), 29, 1), ((), 30, 0), (AVERAGE, 8, 1), (AVERAGE, 9, 0)]
)
def test_each_promise_needs_its_fewest_operations(calibrate, flags, cases, code):
    exit_code, output, file = calibrate([split_row(0, True, case=f"op{n}") for n in range(cases)], *flags)
    assert (exit_code, file["certified"], bool(file["thresholds"])) == (code, not code, not code)
    assert (f"needs at least {cases + 1} operations" in output) == bool(code)


def test_twenty_operations_are_told_what_the_average_gives_and_it_states_no_confidence(calibrate):
    code, advice, _ = calibrate(rows := honest_run(100, 20))
    exit_code, output, file = calibrate(rows, *AVERAGE)
    assert (code, exit_code, file["promise"], file["confidence"]) == (1, 0, "average", None)
    assert f"--promise average would pass, and answer {file['coverage']:.0%} of these" in advice
    assert file["statement"].startswith("In a typical new operation")
    assert "confidence" not in output


@pytest.mark.parametrize(("flags", "cases"), [((), 40), (AVERAGE, 100), ((), None)])
def test_the_order_of_the_rows_changes_nothing(calibrate, tmp_path, flags, cases):
    rows, files = honest_run(200, cases or 1), []
    rows = rows if cases else [row | {"case": None} for row in rows]
    for seed in range(2):
        random.Random(seed).shuffle(rows)
        files.append(calibrate(rows, *flags)[2])
        (tmp_path / "calibration.json").unlink()
    assert files[0] == files[1]
    assert files[0]["certified"]


@pytest.mark.parametrize("flags", [("--scope", "these-cases"), (*AVERAGE, "--confidence", "0.9")])
def test_a_promise_that_is_not_on_offer_is_wrong_usage(calibrate, flags):
    code, output, file = calibrate(honest_run(5, 1), *flags)
    assert (code, file, "average" in output) == (2, None, True)


def one_wrong_in_four(cases):
    return [split_row(0, number > 0, case=f"op{case}") for case in range(cases) for number in range(4)]


@pytest.mark.parametrize(("cases", "is_split"), [(15, False), (4, True)])
def test_the_operations_that_it_advises_are_just_enough(calibrate, tmp_path, cases, is_split):
    """A rerun keeps the split only of an attempt that could have passed."""
    _, output, _ = calibrate(one_wrong_in_four(cases), max_risk=0.33)
    needed, attempt = int(output.split("about ")[1].split()[0]), (tmp_path / "calibration.json").read_text()
    assert calibrate(one_wrong_in_four(needed - 2), max_risk=0.33)[0] == 1
    (tmp_path / "calibration.json").write_text(attempt)
    code, _, file = calibrate(one_wrong_in_four(needed), max_risk=0.33)
    assert (code, "fitted_on" in file) == (0, is_split)


def test_the_looser_bound_that_it_advises_passes_though_it_sets_operations_aside(calibrate):
    code, output, _ = calibrate(rows := one_wrong_in_four(28))
    looser = float(output.split("would pass --max-risk ")[1].split(". ")[0])
    exit_code, _, file = calibrate(rows, "--scope", "new-cases", max_risk=looser)
    assert (code, exit_code, len(file["fitted_on"])) == (1, 0, 8)


def test_a_model_that_is_surely_wrong_is_told_that_more_data_will_not_help(calibrate):
    code, output, _ = calibrate([split_row(0, number % 2 == 0) for number in range(200)])
    assert code == 1
    assert "would not help" in output


def test_by_type_serves_the_good_type_alone(calibrate, tmp_path, monkeypatch):
    rows = honest_run(300, 50) + [phase_row(number < 150, case=f"op{number % 50}") for number in range(300)]
    assert calibrate(rows)[0] == 1
    code, _, file = calibrate(rows, "--by-type")
    assert (code, list(file["thresholds"]), file["by_type"]["phase"]["served"]) == (0, ["location"], 0)
    assert "grasper" not in (tmp_path / "calibration.json").read_text()

    monkeypatch.setenv("VQAGATE_CALIBRATION", str(tmp_path / "calibration.json"))
    unlike = split_row(0, True, question="Kindly locate that grasper for us")
    figures = evaluated(tmp_path, [split_row(0, True), phase_row(True), unlike], methods="gate")
    assert figures["methods"]["gate"]["abstentions"] == {"uncertified_question": 2}


def test_failures_leave_a_certificate_and_its_page_alone(calibrate, tmp_path):
    assert calibrate([phase_row(True)] * 200)[0] == 0
    kept = {name: (tmp_path / name).read_bytes() for name in ("calibration.json", "calibration.html")}
    for _ in range(2):
        code, output, file = calibrate([phase_row(False)] * 200)
        assert (code, file["certified"], "is left as it was" in output) == (1, True, True)
    assert {name: (tmp_path / name).read_bytes() for name in kept} == kept
    assert not read_calibration(tmp_path / "calibration-failed.json").certified
    assert "No promise" in (tmp_path / "calibration-failed.html").read_text()
    assert calibrate([phase_row(True)] * 300)[0] == 0
    assert (tmp_path / "calibration.json.previous").read_bytes() == kept["calibration.json"]


def test_a_full_disk_leaves_a_certificate_alone(calibrate, tmp_path, monkeypatch):
    calibrate([phase_row(True)] * 200)
    before = {path: path.read_bytes() for path in tmp_path.glob("*calibration*")}
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
    with pytest.raises(DataError, match="No space left"):
        calibrate([phase_row(True)] * 300)
    assert {path: path.read_bytes() for path in tmp_path.glob("*calibration*")} == before


def test_a_review_outranks_the_label(calibrate):
    assert calibrate([split_row(0, True, correct=False)] * 100)[0] == 1


def test_failed_and_vetoed_rows_count_against_coverage(calibrate):
    others = [split_row(0, True, error="failed"), split_row(0, True, cut_off=True)]
    _, _, file = calibrate([split_row(0, True), *others] * 100)
    assert file["coverage"] == pytest.approx(1 / 3, abs=0.06)


def test_it_says_what_limits_the_certificate(calibrate):
    rows = [*honest_run(200, 5), split_row(0, True, case="taught", seen_in_training=True)]
    _, output, file = calibrate(rows, "--label", "rouge")
    assert file["configuration"] is None
    for note in ("recorded no configuration", "trained or validated on", "ROUGE-L label"):
        assert note in output
        assert note in " ".join(file["notes"])


@pytest.mark.parametrize("of_a_video", [lambda n: {"image_path": f"{n}.jpg"}, lambda n: {"time": n}])
def test_frames_without_a_case_cannot_speak_for_new_cases(calibrate, of_a_video):
    with pytest.raises(DataError, match="name no case"):
        calibrate([split_row(0, True, **of_a_video(number)) for number in range(100)])


def test_texts_without_a_case_get_a_promise_that_says_so(calibrate):
    assert (
        "only if each came from an operation of its own" in calibrate([phase_row(True)] * 40)[2]["statement"]
    )


def test_a_run_that_the_checks_withhold_is_told_so(calibrate):
    code, output, _ = calibrate(honest_run(40, 40, cut_off=True))
    assert (code, "withhold every answer" in output) == (1, True)


def test_a_run_of_two_configurations_is_refused(calibrate, configuration):
    rows = [split_row(0, True, configuration=configuration | {"top_k": top_k}) for top_k in (50, 10)]
    with pytest.raises(DataError, match="top_k was 50 and is now 10"):
        calibrate(rows)


def test_runs_that_differ_only_in_their_data_may_be_joined(calibrate, configuration):
    rows = [
        split_row(0, True, configuration=configuration | {"dataset": n % 2, "seed": n}) for n in range(60)
    ]
    assert calibrate(rows)[0] == 0


@pytest.mark.parametrize("rows", [1, 2])
def test_a_tiny_run_is_not_certified(calibrate, rows):
    assert calibrate(honest_run(rows, 1))[0] == 1


@pytest.mark.parametrize("max_risk", [0, 1, 10, "nan"])
def test_a_risk_that_is_no_share_is_wrong_usage(calibrate, max_risk):
    assert calibrate(honest_run(5, 1), max_risk=max_risk)[::2] == (2, None)
