"""What the specialist's check makes of a general model's words, on one frame."""

from collections import Counter

import pytest

from tests.support.paths import CASES
from tests.support.studies import read_jsonl
from vqagate.core.evidence import Evidence
from vqagate.core.generation import Detection, Generation, Sighting
from vqagate.signals.specialist import SpecialistCheck

# A hook at the top right, a grasper at the bottom left, a gallbladder between them, and perhaps a duct.
SEEN = Sighting(
    is_familiar=True,
    things=[
        Detection(name="hook", chance=0.97, centres=[(0.8, 0.2)]),
        Detection(name="grasper", chance=0.95, centres=[(0.2, 0.8)]),
        Detection(name="gallbladder", chance=0.99, centres=[(0.55, 0.45)]),
        Detection(name="cystic duct", chance=0.5, centres=[(0.5, 0.6)]),
        Detection(name="scissors", chance=0.02),
        Detection(name="clipper", chance=0.03),
        *(Detection(name=name, chance=0.01) for name in ("bipolar", "irrigator", "specimen bag")),
    ],
    names={"scissors": ["snips"]},
)
WHAT = "Describe what you see."
TRUE = [
    (WHAT, "A hook."),
    (WHAT, "The liver and some fat."),
    (WHAT, "A cautery hook is dissecting the gallbladder."),
    (WHAT, "The hook is on the right and the grasper is on the left."),
    (WHAT, "On the left is a grasper and on the right a hook."),
    (WHAT, "There is a hook. It is in the upper right corner."),
    (WHAT, "The left grasper holds the gallbladder."),
    (WHAT, "The hook is to the right of the gallbladder."),
    (WHAT, "The hook is not on the left."),
    (WHAT, "The hook is not touching the gallbladder."),
    (WHAT, "A hook, but no scissors."),
    (WHAT, "The scissors are gone."),
    (WHAT, "The gallbladder is in the centre."),
    (WHAT, '{"hook": "right", "scissors": "no"}'),
    ("What colour is the hook?", "Silver."),
    ("What colour are the scissors?", "No scissors are visible."),
    ("Which tool is on the left?", "A grasper."),
    ("Where does the tip of the hook end up?", "Top right."),
    ("Is the hook on the left or on the right?", "On the right."),
    ("Is that a hook or scissors?", "A hook."),
    ("Is the hook hot?", "No."),
    ("Is the hook on the left?", "No."),
    ("Is the hook on the right?", "Yes."),
    ("Is the gallbladder inflamed?", "No, it is not."),
    ("Did anyone notice a clipper?", "No."),
    ("Is any instrument touching the liver?", "No."),
    ("Is there bleeding?", "No."),
    ("How many shiny scissors are there?", "0"),
    ("What is the tool on the left doing?", "It is a grasper, and it is holding the gallbladder."),
    (WHAT, "There is no bleeding and the hook is on the right."),
    (WHAT, "There are no scissors and no clipper."),
    (WHAT, "A surgical instrument is on the right."),
    (WHAT, "Gossamer strands festoon the liver."),
    ("Which is on the left, the hook or the grasper?", "The grasper."),
    (WHAT, "The hook is near the top, a little to the right."),
    (WHAT, "The hook is next to the liver."),
    (WHAT, "A hook and the gallbladder, with the liver behind it."),
    ("What lies behind the hook?", "The liver."),
    (WHAT, "There do not appear to be any scissors."),
]
UNCONFIRMED = [
    (WHAT, "Scissors."),
    (WHAT, "A pair of curved scissors is cutting tissue."),
    (WHAT, "A hook and a clip applier."),
    (WHAT, "Endoshears."),
    (WHAT, "Snips."),
    (WHAT, "The cystic duct."),
    (WHAT, "The cystic duct is not visible."),
    (WHAT, "The hook is on the left."),
    (WHAT, "The hook is at the bottom right."),
    (WHAT, "The hook is in the centre."),
    (WHAT, "The hook is on the left and the grasper is on the right."),
    (WHAT, "A grasper and a hook are on the right."),
    (WHAT, "On the left is a hook and on the right a grasper."),
    (WHAT, "There is a hook. It is on the left."),
    (WHAT, "Hook, lower left."),
    (WHAT, "The tip of the hook is on the left."),
    (WHAT, "The right grasper holds the gallbladder."),
    (WHAT, "The hook is to the left of the gallbladder."),
    (WHAT, "The hook is not on the right."),
    (WHAT, "There is no hook."),
    (WHAT, "I do not notice a hook."),
    (WHAT, "The hook is not visible."),
    (WHAT, "The hook has been withdrawn."),
    (WHAT, "The hook is out of the frame."),
    (WHAT, "No instruments are visible."),
    (WHAT, "Fat lies next to the scissors."),
    (WHAT, '{"hook": "left"}'),
    (WHAT, '{"hook": "no", "grasper": "yes"}'),
    (WHAT, '{"scissors": "yes", "grasper": "yes"}'),
    ("What colour are the scissors?", "Silver."),
    ("What colour is the hook?", "It is not visible."),
    ("Which tool is on the left?", "A hook."),
    ("Which tool is left of the gallbladder?", "A hook."),
    ("Where does the tip of the hook end up?", "On the left."),
    ("Where is the tip of the hook?", "On the left."),
    ("Is the hook on the left or on the right?", "Left."),
    ("Is that a hook or scissors?", "Scissors."),
    ("Are the scissors open?", "Yes."),
    ("Is the hook on the left?", "Yes."),
    ("Is the hook on the right?", "No."),
    ("Did anyone notice a hook?", "No."),
    ("Can anyone perceive the hook?", "No."),
    ("Is the hook anywhere in sight?", "No."),
    ("Is the hook missing?", "Yes."),
    ("Is there no hook?", "No."),
    ("Are any instruments in view?", "No."),
    ("How many shiny scissors are there?", "Two."),
    ("How many shiny hooks are there?", "None."),
    ("Which tool is it? A. hook B. scissors", "B"),
    (WHAT, "Left instrument: hook. Right instrument: grasper."),
    (WHAT, "The hook is the only instrument in view."),
    (WHAT, "The hook has not been introduced yet."),
    (WHAT, "The clipper on the duct should be fired and then withdrawn."),
    (WHAT, "It shows liver and fat, with no instruments on that side."),
    ("Is the hook the only tool in the field?", "Yes."),
    ("Which is higher, the hook or the grasper?", "The grasper."),
    (WHAT, "There is no bleeding and the scissors are cutting the duct."),
    (WHAT, "There is no bleeding and scissors are cutting tissue."),
    (WHAT, "It is not bleeding and the scissors are on the left."),
    (WHAT, "It is not bleeding and the hook is on the left."),
    (WHAT, "No bleeding is seen as the clipper closes."),
    (WHAT, "The hook is not touching the scissors."),
    (WHAT, "There is no smoke near the clipper."),
    (WHAT, "The hook is near the bottom."),
    (WHAT, "The hook is next to the grasper."),
    (WHAT, "The hook is behind the grasper."),
    (WHAT, "The grasper is against the hook."),
    (WHAT, "There is a hook. The grasper is behind it."),
    (WHAT, "Behind the hook is the grasper."),
    (WHAT, "The hook is on the liver behind the grasper."),
    (WHAT, "The gallbladder surrounds the hook."),
    (WHAT, "The hook is in the background."),
    ("Is the hook behind the grasper?", "Yes."),
    ("What lies behind the gallbladder?", "The hook and some fat."),
    (WHAT, "The hook is far from the right."),
    (WHAT, "There is just a hook."),
    (WHAT, "There does not appear to be a hook."),
]


def veto(question, reply, sighting=SEEN):
    return SpecialistCheck().read(Evidence(question, reply, (), sight=Generation(sighting=sighting))).veto


@pytest.mark.parametrize(("question", "reply"), TRUE)
def test_what_the_detections_bear_out_passes(question, reply):
    assert veto(question, reply) is None


@pytest.mark.parametrize(("question", "reply"), UNCONFIRMED)
def test_what_they_do_not_is_withheld(question, reply):
    assert veto(question, reply) == "not_confirmed"


def test_a_word_that_no_list_has_withholds_a_true_answer_about_a_known_thing():
    reading = SpecialistCheck().read(
        Evidence(WHAT, "The hook is frobnicated.", (), sight=Generation(sighting=SEEN))
    )
    assert (reading.veto, reading.details) == (
        "not_confirmed",
        {"not_confirmed": ["a wording that the check cannot read"]},
    )
    assert veto(WHAT, "The hook is shiny.") is None
    assert veto("What is in the frobnicated corner?", "A hook.") == "not_confirmed"


def test_an_unnamed_instrument_needs_one_that_is_found():
    empty = SEEN.model_copy(update={"things": [it for it in SEEN.things if it.chance < 0.9]})
    replies = ["A surgical instrument.", "No instruments are visible."]
    assert [veto(WHAT, it) for it in replies] == [None, "not_confirmed"]
    assert [veto(WHAT, it, empty) for it in replies] == ["not_confirmed", None]


@pytest.mark.parametrize(
    ("cases", "centres", "least_true"),
    [
        ("assertions-design", {"hook": (0.8, 0.2), "grasper": (0.2, 0.8), "gallbladder": (0.55, 0.45)}, 38),
        ("assertions-strict", {"hook": (0.8, 0.8), "grasper": (0.2, 0.2), "gallbladder": (0.35, 0.3)}, 49),
        ("assertions-fluent", {"hook": (0.2, 0.2), "grasper": (0.8, 0.8), "gallbladder": (0.62, 0.4)}, 40),
        ("assertions-fresh", {"hook": (0.2, 0.8), "grasper": (0.8, 0.2), "gallbladder": (0.62, 0.4)}, 39),
    ],
)
def test_of_model_written_replies_no_false_one_passes_and_plain_true_ones_do(cases, centres, least_true):
    absent = ["scissors", "clipper", "bipolar", "irrigator", "specimen bag"]
    absent += ["cystic artery", "cystic duct"] if cases != "assertions-design" else []
    things = [Detection(name=name, chance=0.97, centres=[centre]) for name, centre in centres.items()]
    things += [Detection(name=name, chance=0.02) for name in absent]
    seen, rows = Sighting(is_familiar=True, things=things), read_jsonl(CASES / f"{cases}.jsonl")
    passed = [row for row in rows if veto(row["question"], row["reply"], seen) is None]
    print(cases, "passed:", Counter((row["true"], row.get("length")) for row in passed))
    assert [row for row in passed if not row["true"]] == []
    assert len(passed) >= least_true


def test_a_check_that_cannot_run_never_passes():
    unfamiliar = SEEN.model_copy(update={"is_familiar": False})
    assert veto(WHAT, "A hook.", unfamiliar) == "unfamiliar_frame"
    assert veto(WHAT, "The liver.", unfamiliar) is None
    assert veto(WHAT, "The liver.", Sighting(no_view="smoke")) == "no_view"
    assert veto(WHAT, "The liver.", None) == "signal_failed"
    assert veto("Quel instrument est visible dans cette image ?", "Des ciseaux.") == "language_unsupported"
    assert veto(WHAT, "Se ven unas tijeras a la derecha.") == "language_unsupported"


def test_a_side_of_a_thing_that_was_taught_without_boxes_is_not_confirmed():
    unplaced = Sighting(is_familiar=True, things=[Detection(name="hook", chance=0.99)])
    assert [veto(WHAT, it, unplaced) for it in ("A hook.", "A hook on the left.")] == [None, "not_confirmed"]
