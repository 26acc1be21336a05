import csv
import re
import stat
import tracemalloc

import pytest

from tests.support.video import tissue, write_video
from tests.support.weightless import QUESTION
from vqagate.core.decision import Certificate
from vqagate.core.errors import DataError
from vqagate.evaluation.timeline.line import Line
from vqagate.evaluation.timeline.page import render_page
from vqagate.evaluation.timeline.sightings import instruments_in, phase_in
from vqagate.evaluation.timeline.summary import open_summary
from vqagate.evaluation.timeline.tracks import Timeline
from vqagate.language.answers import read_answer
from vqagate.language.questions import read_question

PHASE, TOOLS = "What is the surgical phase?", "What tools are operating?"


def claims_of(question, answer):
    return read_answer(answer, read_question(question, is_taught=True)).claims


def line(question, time, answer):
    claims, reasons = (claims_of(question, answer), []) if answer else ([], ["uncertain"])
    return Line(watch=question, question=question, time=time, answer=answer, claims=claims, reasons=reasons)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def summed_up(path, lines):
    timeline = Timeline()
    with open_summary(path, []) as summary:
        for each in lines:
            for stretch in timeline.add(each):
                summary.add(stretch)
    return timeline


def test_the_command_writes_each_span_privately_and_keeps_earlier_parts(watch, tmp_path):
    video = write_video(tmp_path / "a.mp4", [tissue(step, scene=step // 50) for step in range(100)])
    for _ in range(2):
        watch(video, "--fps", 2, "--summary", path := tmp_path / "summary.csv")
    spans = [["", "0.0", "0.52"], ["top left", "0.52", "2.0"], ["bottom right", "2.0", "3.52"]]
    assert rows_of(path) == [
        ["question", "value", "start", "end", "part", "answered_by"],
        *([QUESTION, *span, part, "backbone"] for part in "12" for span in spans),
    ]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_another_table_is_not_replaced(watch, tmp_path):
    (path := tmp_path / "qa.csv").write_text("image,question,reference\n")
    with pytest.raises(DataError, match="Name another --summary"):
        watch(write_video(tmp_path / "a.mp4", [tissue()]), "--fps", 2, "--summary", path)
    assert path.read_text() == "image,question,reference\n"


def test_a_value_outlasts_its_wordings_and_an_instant_s_withdrawal_but_not_a_hole(tmp_path):
    said = [(0, "top left"), (1, "upper left"), (2, None), (2, "top left"), (3, "top left"), (60, "top left")]
    summed_up(path := tmp_path / "a.csv", [line(QUESTION, *each) for each in [*said, (61, None)]])
    assert [row[1:4] for row in rows_of(path)[1:]] == [
        ["top left", "0.0", "4.0"],
        ["", "4.0", "60.0"],
        ["top left", "60.0", "61.0"],
    ]


@pytest.mark.parametrize(
    ("times", "life_ms", "spans"),
    [
        ([0, 0.04, 4, 8], 10_000, [["top left", "0.0", "8.0"]]),
        (
            [0, 1, 2, 60, 120],
            1000,
            [
                ["top left", "0.0", "3.0"],
                ["", "3.0", "60.0"],
                ["top left", "60.0", "61.0"],
                ["", "61.0", "120.0"],
            ],
        ),
    ],
    ids=["a slow model", "two holes"],
)
def test_an_answer_spans_the_frames_that_were_passed_over_but_no_hole(tmp_path, times, life_ms, spans):
    lines = [line(QUESTION, time, "top left").model_copy(update={"expires_ms": life_ms}) for time in times]
    summed_up(path := tmp_path / "a.csv", lines)
    assert [row[1:4] for row in rows_of(path)[1:]] == spans


def test_text_is_no_formula(tmp_path):
    fields = {"watch": "w", "question": "@SUM(1)", "answer": "=1+1", "reasons": []}
    summed_up(path := tmp_path / "a.csv", [Line(time=time, **fields) for time in (0, 1)])
    assert rows_of(path)[1][:2] == ["'@SUM(1)", "'=1+1"]


@pytest.mark.parametrize(
    ("question", "answer", "instruments"),
    [
        (TOOLS, "the tools operating are grasper, hook", ("grasper", "hook")),
        (TOOLS, "hook, and perhaps more", ("hook",)),
        ("Is the hook visible?", "yes, the hook is visible", ("hook",)),
        ("How many hooks are visible?", "2", ("hook",)),
        ("Where is the hook located?", "on the right", ("hook",)),
        ("What is the state of hook?", "action done by hook is dissecting", ("hook",)),
        ("Is the hook visible?", "no", ()),
        ("How many hooks are visible?", "0", ()),
        ("Is the hook absent?", "yes", ()),
        ("Is there no hook?", "yes", ()),
        ("Is the hook needed?", "yes", ()),
        ("Is the gallbladder visible?", "yes", ()),
        ("Which instrument will be used next?", "clipper", ()),
        ("What is the next surgical phase?", "clipping and cutting", ()),
    ],
)
def test_only_what_shows_an_instrument_counts_it_as_in_view(question, answer, instruments):
    claims = claims_of(question, answer)
    assert tuple(name for each in claims for name in instruments_in(each, question)) == instruments
    assert not any(map(phase_in, claims))


def operation(seconds):
    """The grasper comes and goes each second, and two questions tell of the hook."""
    kinds = [
        [line(PHASE, 0, "preparation"), line(PHASE, 0, "gallbladder dissection")],
        [line(TOOLS, 0, "hook"), line(TOOLS, 0, "grasper, hook")],
        [line("Is the hook visible?", 0, "yes"), line("Is the hook visible?", 0, None)],
    ]
    for time in range(seconds + 1):
        for lines, which in zip(kinds, [time >= seconds / 3, time % 2, time % 4 == 0], strict=True):
            yield lines[which].model_copy(update={"time": time})


def test_the_report_opens_with_phases_instruments_and_the_share_that_had_an_answer(tmp_path):
    page = render_page({1: summed_up(tmp_path / "a.csv", operation(7200))}, None)
    opening = " ".join(re.sub(r"(?s)<svg.*?</svg>|<[^>]*>", " ", page.partition("Each question")[0]).split())
    assert "Time in each phase preparation 40:00 gallbladder dissection 1:20:00" in opening
    assert "Instruments in view hook 2:00:00 grasper 1:00:00" in opening
    assert f"100% {PHASE} 100% {TOOLS} 75% Is the hook visible?" in opening


def test_the_report_keeps_two_models_and_their_certificates_apart(tmp_path):
    fields = {"max_risk": 0.1, "confidence": 0.95, "scope": "new-cases", "statement": "At most 10%."}
    own = {"answered_by": "specialist", "certificate": Certificate.model_construct(**fields)}
    taught = [line(TOOLS, time, "hook").model_copy(update=own) for time in (0, 1)]
    other = [line("Is the grasper visible?", time, "yes") for time in (0, 2)]
    page = render_page({1: summed_up(path := tmp_path / "a.csv", taught + other)}, None)
    text = " ".join(re.sub(r"(?s)<svg.*?</svg>|<[^>]*>", " ", page).split())
    assert f"For {TOOLS} : At most 10%. For Is the grasper visible? : No error rate is certified" in text
    assert "by the specialist hook 0:01 Instruments in view, by the general model grasper 0:02" in text
    assert {row[1]: row[-1] for row in rows_of(path)[1:]} == {"hook": "specialist", "yes": "backbone"}


def test_memory_does_not_grow_with_the_video(tmp_path):
    list(operation(1))  # the vocabulary loads
    tracemalloc.start()
    try:
        timeline = summed_up(tmp_path / "a.csv", operation(5000))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(rows_of(tmp_path / "a.csv")) > 7500
    assert (timeline.end, peak < 2**20) == (5000, True)
