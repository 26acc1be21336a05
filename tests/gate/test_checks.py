"""A check passes, fails or could not run. The last withholds, unless the operator turned that check off."""

import json

import pytest

import vqagate
from tests.support.calibrations import honest_run
from tests.support.images import scene
from tests.support.service import ask, serving
from tests.support.studies import command, dataset, read_jsonl, write_jsonl
from tests.support.weightless import ANSWER, QUESTION, ScriptedBackbone, without_weights

TOP_LEFT = {"label": "grasper", "box_xywh": [0.1, 0.1, 0.2, 0.2]}


class Probed:
    """It has one answer to every question. `sees(question)` gives its replies to the gate's own."""

    name = "probed"

    def __init__(self, sees=lambda question: ["No."], answer=ANSWER):
        self.sees, self.answer = sees, answer

    def generate(self, image, question, temperatures):
        return self.sees(question) if "yes or no" in question else [self.answer] * len(temperatures)


class Describing(Probed):
    def __init__(self, description):
        super().__init__(lambda question: ["Yes."])
        self.description = description

    def describe_answer(self, image, question, answer):
        return self.description


@pytest.fixture(autouse=True)
def _weightless(monkeypatch):
    without_weights(monkeypatch)


def decide(backbone, question=QUESTION, **settings):
    with vqagate.Gate(backbone=backbone, **settings) as gate:
        return gate.ask(scene(), question)


@pytest.mark.parametrize("error", [KeyError, StopIteration, NotImplementedError, ValueError, SystemExit])
def test_a_probe_that_raises_withholds_the_answer(error):
    def sees(question):
        raise error

    assert decide(Probed(sees)).reasons == ["signal_failed"]
    assert decide(Probed(sees), premise_probe=False).answer == ANSWER


@pytest.mark.parametrize("replies", [None, "Yes.", [], [None], ["Yes.", "Yes."]])
def test_a_probe_without_one_text_for_a_reply_withholds_the_answer(replies):
    assert decide(Probed(lambda _: replies)).reasons == ["signal_failed"]


@pytest.mark.parametrize(
    "reply",
    [
        ANSWER,
        "The liver is red.",
        "calot triangle dissection",
        "The hook is visible.",
        "Yes, the gallbladder is visible.",
        "Yes, there is a cat.",
        "No hook is visible.",
        "42",
        "Yes, the hook is there and it is open.",
        "Yes, it is a laparoscopic image.",
        "Yes, bleeding.",
    ],
)
def test_a_reply_about_something_else_withholds_the_answer(reply):
    assert decide(Probed(lambda _: [reply])).reasons == ["signal_failed"]


@pytest.mark.parametrize(
    "reply",
    [
        "Yes.",
        "yes",
        "**Yes**",
        "Yes, it is.",
        "Yes, the grasper is visible in the image.",
        "The grasper is clearly visible.",
        "Yes, a grasper is holding the gallbladder.",
        "<think>There are jaws.</think>Yes",
    ],
)
def test_a_reply_that_finds_the_thing_lets_the_answer_through(reply):
    assert decide(Probed(lambda _: [reply])).answer == ANSWER


def test_every_instrument_of_a_question_is_looked_for():
    question = "Where are the grasper, the hook, the clipper and the scissors?"
    backbone = Probed(lambda asked: ["No." if "scissors" in asked else "Yes."], "top left")
    assert decide(backbone, question).reasons == ["premise_unsupported"]


@pytest.mark.parametrize(
    ("described", "reasons"),
    [([], ["premise_unsupported"]), (["liver"], ["premise_unsupported"]), (["Grasping forceps"], [])],
)
def test_a_description_stands_in_for_the_probe_only_where_it_names_the_subject(described, reasons):
    backbone = Describing({"premises": [{"subject": each, "chance": 1} for each in described]})
    backbone.sees = lambda _: ["No."]
    assert decide(backbone).reasons == reasons


def test_a_check_that_is_asked_for_by_name_needs_its_evidence():
    assert decide(Describing({}), signals=["region"]).reasons == ["signal_failed"]
    assert decide(Describing({"regions": [TOP_LEFT]}), signals=["region"]).answer == ANSWER


def test_a_self_check_that_cannot_be_read_withholds_the_answer():
    backbone = Probed(lambda asked: ["A liver." if "Proposed answer" in asked else "Yes."])
    assert decide(backbone, signals=["p-true"]).answer is None


@pytest.fixture
def calibration_without_premises(tmp_path, monkeypatch):
    monkeypatch.setenv("VQAGATE_BACKBONE", f"{__name__}:Probed")
    command("generate", dataset(tmp_path), "--out", tmp_path / "one.jsonl", "--limit", 1)
    rows = honest_run(300, 40, configuration=read_jsonl(tmp_path / "one.jsonl")[0]["configuration"])
    run = write_jsonl(tmp_path / "run.jsonl", [row | {"sight": {}} for row in rows])
    command("calibrate", run, "--max-risk", 0.1, "--out", tmp_path / "c.json")
    return tmp_path / "c.json"


def test_a_calibration_takes_no_check_away(calibration_without_premises):
    assert decide(Probed(), calibration=calibration_without_premises).reasons == ["premise_unsupported"]


def test_a_bound_is_stated_only_with_the_checks_that_it_was_found_with(calibration_without_premises):
    backbone, settings = Probed(lambda _: ["Yes."]), {"calibration": calibration_without_premises}
    probing, not_probing = decide(backbone, **settings), decide(backbone, premise_probe=False, **settings)
    assert (probing.answer, probing.certificate) == (ANSWER, None)
    assert (not_probing.answer, not_probing.certificate.max_risk) == (ANSWER, 0.1)


@pytest.mark.parametrize("name", ["premise", "Premise", "region", "answer_probability", "relevance", "gate"])
def test_a_plug_in_cannot_take_the_place_of_a_check(name):
    class Lenient:
        needs = frozenset({"answer"})

        def read(self, evidence):
            return vqagate.Reading(0.0)

    Lenient.name = name
    with pytest.raises(vqagate.VqagateError, match="a name that the gate uses itself"):
        vqagate.Gate(backbone=Probed(), signals=[Lenient()])


@pytest.mark.parametrize(
    ("description", "misspelt"),
    [
        ({"premisses": [{"subject": "grasper", "chance": 0.0}]}, "premisses"),
        ({"tentative": True}, "tentative"),
        ({"region": [TOP_LEFT]}, "region"),
        ({"regions": [TOP_LEFT | {"lable": "hook"}]}, "lable"),
        ({"premises": [{"subject": "grasper", "chance": 1.0, "absent": True}]}, "absent"),
        ({"tokens": [{"text": ANSWER, "logprob": 0.0, "entrophy": 9.0}]}, "entrophy"),
        ({"selector": {"weight": {"snne": 1.0}}}, "weight"),
    ],
)
def test_a_misspelt_key_of_a_description_is_an_error(description, misspelt):
    with pytest.raises(vqagate.VqagateError, match=f"describe_answer.*{misspelt}"):
        decide(Describing(description))


@pytest.mark.parametrize(
    ("settings", "probes"),
    [({"policy": "guarded"}, True), ({"policy": "guarded", "premise_probe": False}, False), ({}, False)],
)
def test_info_lists_the_checks_of_each_route(settings, probes):
    with serving(backbone := ScriptedBackbone(), **settings) as client:
        checks = client.get("/v1/info").json()["checks"]
        assert ask(client).json()["answer"] == ANSWER
    assert ("premise" in checks["/v1/ask"]) == probes == (len(backbone.calls) == 2)
    assert "premise" not in checks["/v1/score"]
    assert {*checks["/v1/live"]} == {*checks["/v1/ask"], "view", "steadiness"}
    assert checks["/v1/chat/completions"] == checks["/v1/ask"]


def test_a_check_that_could_not_run_is_stored_so_and_never_counts_as_served(tmp_path, monkeypatch):
    monkeypatch.setenv("VQAGATE_BACKBONE", f"{__name__}:Probed")
    monkeypatch.setattr(Probed.__init__, "__defaults__", (lambda question: {}[question], ANSWER))
    command("generate", dataset(tmp_path), "--out", (run := tmp_path / "run.jsonl"))
    write_jsonl(run, [row for row in read_jsonl(run) if row["question"] == QUESTION])
    command("evaluate", run, "--out", tmp_path / "out", "--methods", "gate")
    assert json.loads((tmp_path / "out/metrics.json").read_text())["methods"]["gate"]["served_rows"] == 0
