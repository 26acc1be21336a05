import hashlib
import json
import random

import numpy as np
import pytest
from scipy import stats

from tests.support.studies import command, run_row, write_jsonl
from vqagate.evaluation import report

QUICK = {"generated_answers": ["left", "right"]}


@pytest.fixture
def compared(tmp_path, monkeypatch):
    """Runs the command on runs named a, b and so on, and gives its comparisons and its output."""

    def run(*runs, page=False):
        paths = [
            write_jsonl(tmp_path / f"{name}.jsonl", rows) for name, rows in zip("abc", runs, strict=False)
        ]
        if not page:
            monkeypatch.setattr(report, "render_page", lambda *_: "")  # its plots take most of the time
        output = command("evaluate", *paths, "--out", tmp_path / "out", "--methods", "snne")
        return json.loads((tmp_path / "out/metrics.json").read_text())["comparisons"], output

    return run


def row(frame, right=True, **fields):
    return run_row(right, image_path=f"{frame}.png", **QUICK | fields)


def unpaired_lines(comparison):
    return [{why: it["first_lines"] for why, it in own.items()} for own in comparison["unpaired"].values()]


def test_the_interval_is_that_of_a_paired_bootstrap_of_cases(compared, tmp_path):
    generator = np.random.default_rng(1)
    old = generator.random((40, 3)) < generator.random((40, 1))
    new = old | (generator.random((40, 1)) < 0.2)
    first, second = (
        [
            row(at, bool(right), case=f"op{at // 3}", type="<b>x</b>", configuration={"backbone": name})
            for at, right in enumerate(rights.flat)
        ]
        for name, rights in (("<i>old", old), ("new", new))
    )
    random.Random(0).shuffle(second)
    [comparison], output = compared([*first, row("extra", False)], second, page=True)

    by_case = old.mean(axis=1) - new.mean(axis=1)
    expected = stats.bootstrap([by_case], np.mean, method="percentile", random_state=0).confidence_interval
    error = comparison["error_rate"]
    assert (comparison["paired_rows"], comparison["cases"]) == (120, 40)
    assert (error["baseline"], error["run"]) == pytest.approx((1 - old.mean(), 1 - new.mean()))
    assert error["difference"] == pytest.approx(by_case.mean())
    assert error["difference_interval"] == pytest.approx(expected, abs=0.012)
    assert (comparison["only_baseline_right"], comparison["only_run_right"]) == (0, (new & ~old).sum())
    assert comparison["by_type"]["<b>x</b>"]["error_rate"] == error
    assert comparison["changed_settings"] == {"backbone": {"baseline": "<i>old", "run": "new"}}
    page = (tmp_path / "out/report.html").read_text()
    for text in (output, page):
        assert "b minus a" in text
        assert "{:+.3f} to {:+.3f}".format(*error["difference_interval"]) in text
        assert "Line 121 of a is left unpaired" in text
    assert "<b>" not in page
    assert "<i>" not in page


def test_methods_are_compared_and_each_run_meets_each_earlier_one(compared):
    telling = [run_row(n % 2 == 0, 20 if n % 2 == 0 else 5, image_path=f"{n}.png") for n in range(6)]
    blind = [each | QUICK for each in telling]
    comparisons, _ = compared(telling, blind, [row("other")])
    assert [(it["baseline"], it["run"], it["paired_rows"]) for it in comparisons] == [
        ("a", "b", 6),
        ("a", "c", 0),
        ("b", "c", 0),
    ]
    auroc = comparisons[0]["methods"]["snne"]["auroc"]
    assert (auroc["baseline"], auroc["run"], auroc["difference"]) == (1, 0.5, -0.5)
    assert comparisons[1]["error_rate"] is None
    assert "share no question" in comparisons[1]["caveats"][0]


def test_only_the_same_question_on_the_same_frame_is_paired(compared):
    reworded = {"question": "Where do I find it?", "original_question": run_row()["question"]}
    first = [row(1), row(2), row(3), row(4), row(4), row(5, case="op1"), run_row(), row(6)]
    second = [
        row(1, **reworded),
        row(2, question="Is there smoke?"),
        row(3, reference="grasper is located at right bottom"),
        row(4),
        row(5, case="op2"),
        run_row(case="op9"),
        row(6, error="BackboneError"),
    ]
    [comparison], output = compared(first, second)
    assert (comparison["paired_rows"], comparison["only_baseline_right"]) == (2, 1)
    assert unpaired_lines(comparison) == [
        {"not_in_other_run": [2, 6], "other_reference": [3], "repeated": [4, 5], "no_frame": [7]},
        {"not_in_other_run": [2, 5], "other_reference": [3], "repeated": [4], "no_frame": [6]},
    ]
    assert "In 1 pairs, the runs word the question differently." in output


def test_a_frame_is_known_by_its_bytes_or_its_place_in_the_data_set(compared, tmp_path):
    for name, data in {"1": b"one", "copy": b"one", "2": b"two", "3": b"three"}.items():
        (tmp_path / f"{name}.png").write_bytes(data)
    placed = {"row": 7, "configuration": {"dataset": "d1"}}
    exported = run_row(frame_sha256=hashlib.sha256(b"two").hexdigest(), correct=True, reference="")
    first = [row(1), row(2), row(3), row("/here/4", **placed)]
    second = [row("copy"), exported, row(3, frame_sha256="of another file"), row("/there/4", **placed)]
    [comparison], _ = compared(first, second)
    assert unpaired_lines(comparison) == [{"not_in_other_run": [3]}] * 2


def test_rows_without_frames_are_paired_only_as_one_whole_list(compared):
    rows = [run_row(question=f"Question {number}?", **QUICK) for number in range(3)]
    comparisons, output = compared(rows, rows, rows[1:])
    assert [each["paired_rows"] for each in comparisons] == [3, 0, 0]
    assert "3 pairs name no frame" in output


def test_rows_are_resampled_together_if_either_run_names_their_case(compared):
    first = [run_row(frame_sha256=str(n), **QUICK) for n in range(4)]
    [comparison], _ = compared(first, [each | {"case": f"op{n // 2}"} for n, each in enumerate(first)])
    assert (comparison["paired_rows"], comparison["cases"]) == (4, 2)
