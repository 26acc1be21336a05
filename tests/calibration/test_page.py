"""The page for a safety committee."""

import html
import json
import re
import shlex

import pytest

from tests.support.browser import browser_page
from tests.support.calibrations import honest_run, split_row
from tests.support.images import scene
from tests.support.studies import command


def text_of(path):
    body = path.read_text().split("<body>")[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def test_it_holds_the_promise_the_figures_the_wrong_answers_and_a_command_that_works(calibrate, tmp_path):
    (settings := tmp_path / "gate.toml").write_text("min_odds = 0.9")
    scene().save(tmp_path / "frame.png")
    rows = [split_row(0, True, case=f"op{number % 20}") for number in range(190)]
    rows += [split_row(9, False, case="op1") for _ in range(9)]
    rows += [split_row(0, False, case="op0", image_path="frame.png", reference="<i>right bottom")]
    _, _, file = calibrate(rows, "--promise", "average", "--config", str(settings))
    page = tmp_path / "calibration.html"
    text = text_of(page)
    for part in (
        file["statement"],
        "The gate will not state this promise",
        "200 questions from 20 operations",
        "answered 191 (95.5%)",
        "location 200 95.5% 0.5% 1/191 5.0%",
        "op0 11 100.0% 9.1% 1/11 9.1%",
        "op1 19 52.6% 0.0% 0/10 47.4%",
        "True: <i>right bottom Given, in op0",
        "What is not covered",
    ):
        assert part in text
    assert page.read_text().count("data:image/jpeg") == 1
    assert page.stat().st_mode & 0o077 == 0

    page.unlink()
    command(*shlex.split(text.split("To make this again vqagate")[1].split("This page may")[0]))
    assert file["statement"] in text_of(page)
    assert json.loads(page.with_suffix(".json").read_text()) == file


def test_a_failure_gets_its_page_with_what_would_help(calibrate, tmp_path):
    assert calibrate(honest_run(100, 20))[0] == 1
    text = text_of(tmp_path / "calibration.html")
    assert text.startswith("No promise can be made yet")
    assert ("at least 30 operations" in text, "--promise average would pass" in text) == (True, True)


@pytest.mark.parametrize("errors", [4, 100], ids=["certified", "failed"])
def test_it_prints_on_two_sheets_however_much_there_is(calibrate, tmp_path, errors):
    long = "a very long name " * 30
    rows = honest_run(140, 70)
    for number, row in enumerate(rows):
        if number < 4:
            scene().save(tmp_path / f"{number}.png")
        row |= {"case": f"{number % 70} {long}", "type": f"{number % 20} {long}", "key": f"thing {number}"}
        row |= {"correct": number >= errors, "reference": long, "image_path": f"{number}.png"}
        row["generated_answers"] = split_row(min(number // 4, 1), True)["generated_answers"]
    assert calibrate(rows, "--promise", "average", "--label", "rouge")[0] == (errors > 4)
    with browser_page() as (page, requested):
        page.goto((tmp_path / "calibration.html").as_uri())
        sheets = [len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=it))) for it in ("A4", "Letter")]
    assert sheets == [2, 2]
    assert [each for each in requested if not each.startswith(("file:", "data:"))] == []
