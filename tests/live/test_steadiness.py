from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqagate.core.evidence import Evidence
from vqagate.core.generation import Generation
from vqagate.live.steadiness import FrameResult, Steadiness

# By letter: the answer and its risk.
FRAMES = {
    "A": ("A", 0.02),
    "B": ("B", 0.02),
    "+": ("A", 0.1),  # good enough
    "-": ("A", 0.3),  # nearly good enough
    "~": ("A", 0.45),  # only just likelier than not
    "a": ("A", 0.6),  # likelier wrong than right
    "b": ("B", 0.6),
    "x": ("A", 1),  # a check forbids it
}
WHERE, TOOLS = "Where is the hook?", "What tools are operating?"


def shown(frames, gap=0.5):
    steadiness, found = Steadiness(), ""
    for time, (text, risk) in zip(count(0, gap), map(FRAMES.get, frames)):
        standing = steadiness.add(FrameResult(time, text, [], frozenset(text), risk, None))
        found += standing.worded_by.text if standing.risk < 0.2 else "."
    return found


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ("AA~A~~A", "AAAAAAA"),
        ("aAaAaA", "......"),
        ("aAA", "..A"),
        ("A--------", "AAAAAAAAA"),
        ("a--------", "........."),
        ("AABBB", "AA.BB"),
        ("ABABAB", "A....."),
        ("AAxAA", "AA..A"),
        ("AAaAA", "AA..A"),
        ("AAbAA", "AA..A"),
        ("A~~~~~", "AAA..."),
        ("a+++++", "....AA"),
    ],
)
def test_doubt_is_bridged_briefly_and_anything_worse_withdraws_at_once(frames, expected):
    assert shown(frames) == expected


@given(st.text("".join(FRAMES), max_size=30), st.sampled_from([7, 0]))
def test_frames_that_are_far_apart_or_have_one_time_are_each_decided_alone(frames, gap):
    assert shown(frames, gap) == "".join({"+": "A", "A": "A", "B": "B"}.get(it, ".") for it in frames)


@given(st.text("".join(FRAMES), max_size=30), st.sampled_from([0.04, 0.4, 1]))
def test_what_is_shown_has_passed_lately_and_this_frame_speaks_for_it(frames, gap):
    for at, answer in enumerate(shown(frames, gap)):
        if answer != ".":
            assert {answer, "+"} & set(frames[: at + 1])
            assert {answer, "+", "-"} & set(frames[max(0, at - int(1.1 / gap)) : at + 1])
            assert FRAMES[frames[at]][0] == answer
            assert FRAMES[frames[at]][1] < 0.5


def test_a_wording_stays_while_it_is_in_use():
    steadiness, texts = Steadiness(), ["one", "two", "one", *["two"] * 7]
    results = (FrameResult(at / 2, text, [], frozenset(["same"]), 0.0, None) for at, text in enumerate(texts))
    assert [steadiness.add(each).worded_by.text for each in results] == ["one"] * 9 + ["two"]


def reply(text, *reasons, samples=None, risk=None, there=0.9, **sight):
    sight = Generation(premises=[{"subject": "hook", "chance": there}], **sight)
    return text, samples or [text] * 10, reasons, risk or (1 if reasons else 0.02), sight


def standings(replies, question=WHERE, is_tuned=True):
    steadiness = Steadiness()
    for time, (text, samples, reasons, risk, sight) in zip(count(0, 0.5), replies):
        known = {"unfamiliar": (), "understood_as": question} if is_tuned else {}
        evidence = Evidence(question, text, samples, sight=sight, **known)
        standing = steadiness.add(
            FrameResult.of(time, evidence, evidence.answers[0].gist, risk, reasons, None)
        )
        yield standing.worded_by if standing.risk < 0.2 else None


def replies_shown(*replies, **options):
    return [each and each.text for each in standings(replies, **options)]


TOP, BOTTOM, SIDE = reply("top right"), reply("bottom right"), "on the right"
EITHER_HEIGHT = ["top right", "bottom right"] * 5


def test_what_recent_frames_have_in_common_is_shown_until_the_whole_has_held():
    assert replies_shown(TOP, BOTTOM, TOP, BOTTOM, *[TOP] * 7) == ["top right", *[SIDE] * 9, "top right"]
    [_, part] = standings([TOP, BOTTOM])
    assert (part.is_partial, [(it.subject, it.value) for it in part.claims]) == (True, [("hook", "right")])


def test_lists_have_their_members_in_common_and_never_their_end():
    one, two = reply("hook"), reply("grasper, hook")
    [_, *parts] = standings([one, two, one], TOOLS)
    assert {(it.text, it.claims[0].value, it.claims[0].partial) for it in parts} == {
        ("hook, and perhaps more", ("hook",), True)
    }
    assert replies_shown(one, reply("grasper"), question=TOOLS) == ["hook", None]


def test_a_general_model_s_answer_is_never_reworded():
    assert replies_shown(TOP, BOTTOM, is_tuned=False) == ["top right", None]


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        (reply(SIDE, part_of="right bottom"), SIDE),
        (reply("top right", "uncertain", samples=EITHER_HEIGHT, risk=0.55), SIDE),
        (reply("bottom right", "hedged", is_tentative=True), SIDE),
        (reply("top right", "hedged", is_tentative=True), "top right"),
        (reply("top right", "hedged", is_tentative=True, there=0.4), None),
        (reply("top right", "hedged", is_tentative=True, samples=["top right", "bottom left"] * 5), None),
        (reply("top right", "risk_too_high", risk=0.8), None),
        (reply("top right", "premise_unsupported", samples=EITHER_HEIGHT, there=0.4), None),
        (reply("top right", "a_plug_in_s_veto", samples=EITHER_HEIGHT), None),
        (reply("top right", "hedged"), None),
        (reply("bottom left"), None),
    ],
)
def test_of_a_standing_answer_only_that_stays_which_the_newest_frame_is_sure_of(between, expected):
    assert replies_shown(TOP, TOP, between)[-1] == expected


def test_answers_below_their_floor_bring_nothing_up_and_keep_nothing_for_long():
    tentative = reply("top right", "hedged", is_tentative=True)
    assert replies_shown(*[tentative] * 5) == [None] * 5
    assert replies_shown(TOP, *[tentative] * 4)[-2:] == [None, None]
