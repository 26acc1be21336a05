import json
import shutil

import pytest
from PIL import Image

from tests.support.files import BROUGHT, coco, frame, put
from tests.support.studies import command, dataset, write_jsonl
from vqagate.calibration.promises import fewest_operations
from vqagate.core.errors import DataError
from vqagate.evaluation.inspection.summary import lowest_max_risk


def inspected(*arguments):
    return json.loads(command("inspect", *arguments, "--json"))


def test_it_shows_rows_cases_answers_and_the_bound_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, before = dataset(tmp_path), set(tmp_path.iterdir())
    found = inspected(table)
    assert (found["rows"], found["frames"], found["cases"], found["warnings"]) == (12, 6, 3, [])
    assert found["types"]["untyped"]["answers"]["preparation"] == 6
    assert "3 cases could at best certify an error rate of 64.1%" in command("inspect", table)
    assert set(tmp_path.iterdir()) == before


def test_its_examples_are_a_data_set(tmp_path):
    row = {"question": "Where?", "reference": "left\x1b[2J", "case": "a", "time": 83.5}
    row["image"] = str(frame(tmp_path / "a.png"))
    table = write_jsonl(tmp_path / "q.jsonl", [row])
    assert inspected(table)["examples"] == [row]
    assert "left [2J (at 83.5 s)" in command("inspect", table)


def test_it_counts_a_run():
    found = inspected(BROUGHT / "run.csv")
    assert (found["format"], found["rows"], len(found["examples"][0]["generated_answers"])) == ("run", 1, 2)


@pytest.mark.parametrize("cases", [1, 5, 29, 300])
def test_the_bound_is_the_lowest_for_which_calibration_has_cases_enough(cases):
    bound = lowest_max_risk(cases)
    assert fewest_operations(bound, 0.05) <= cases < fewest_operations(bound - 0.001, 0.05)


def test_it_warns_of_what_splits_share(tmp_path):
    shutil.copy(frame(tmp_path / "a.png"), tmp_path / "copy.png")
    frame(tmp_path / "b.png", seed=1)
    header = "image,question,reference,case\n"
    train = put(tmp_path / "train.csv", header + "a.png,Where?,left,op1\na.png,Where?,right,op1")
    test = put(tmp_path / "test.csv", header + "copy.png,Where?,left,op2\nb.png,Where?,left,OP1")
    assert [
        (it.split(",")[0].split(":")[0], it.rpartition(": ")[2]) for it in inspected(train, test)["warnings"]
    ] == [
        ("Frames are shared between splits", f"{tmp_path / 'a.png'}."),
        ("Cases are shared between splits", "op1."),
        ("Frames are shared between cases", f"{tmp_path / 'a.png'}."),
        ("Rows contradict an earlier row with the same frame and question", f"{train}, line 3."),
    ]


def test_it_warns_of_corners_that_stay_inside_the_frame(tmp_path):
    frame(tmp_path / "a.png")
    boxes = put(tmp_path / "c.json", coco({"a.png": [("hook", [at, 10, at + 30, 40]) for at in range(20)]}))
    assert "Every box could be two corners" in command("inspect", boxes)


def test_it_names_a_damaged_frame(tmp_path):
    table = dataset(tmp_path)
    put(tmp_path / "3.png", b"not an image")
    with pytest.raises(DataError, match=r"line 4: .*3.png"):
        command("inspect", table)


def test_boxes_are_drawn_where_they_lie_into_a_private_file(tmp_path):
    (sheet := put(tmp_path / "sheet.png", "older")).chmod(0o644)
    command("inspect", BROUGHT / "list.json", "--boxes", BROUGHT / "coco.json", "--draw", sheet)
    assert sheet.stat().st_mode & 0o777 == 0o600
    # The frame is drawn at 400 × 300 from (8, 34), so the box's lower right corner is at (145, 159).
    with Image.open(sheet) as drawn:
        assert [drawn.getpixel(at) == (0, 229, 255) for at in [(145, 159), (150, 164)]] == [True, False]

    with pytest.raises(DataError, match="is an input of this command"):
        command("inspect", dataset(tmp_path), "--draw", tmp_path / "0.png")


def test_further_boxes_join_a_data_sets_own_as_they_do_in_training(tmp_path):
    frame(tmp_path / "a.png")
    own = put(tmp_path / "own.json", json.dumps(coco({"a.png": [("hook", [2, 2, 10, 10])]})))
    further = put(tmp_path / "further.json", json.dumps(coco({"a.png": [("grasper", [20, 20, 10, 10])]})))
    assert inspected(own, "--boxes", further)["boxes"] == {"hook": 1, "grasper": 1}
    assert inspected(own, "--boxes", own)["boxes"] == {"hook": 1}
