"""A general model's closed answer needs high odds, and its side must change in the mirror."""

import math

import numpy as np
import pytest

import vqagate
from tests.support.model_server import model_server
from tests.support.service import ask, serving
from tests.support.studies import command, dataset, evaluated, read_jsonl, write_jsonl
from tests.support.weightless import PROBE, without_weights
from vqagate.models.remote import RemoteBackbone

BLEEDING, WHERE = "Is there bleeding?", "Where is the hook?"
LIT_ON_THE_LEFT = np.pad(np.full((64, 32, 3), 200, np.uint8), ((0, 0), (0, 32), (0, 0)))


class General:
    """Every sample is the answer. `mirrored` is its answer to a frame that is brighter on the right."""

    name = "general"

    def __init__(self, answer="On the left.", mirrored=None, tokens=None):
        self.answer, self.mirrored, self.tokens, self.asked = answer, mirrored or answer, tokens, []

    def generate(self, image, question, temperatures):
        if question.endswith(PROBE):
            return ["Yes."]
        left, right = (half.mean() for half in np.array_split(np.asarray(image), 2, axis=1))
        self.asked.append(len(temperatures))
        if isinstance(reply := self.answer if left >= right else self.mirrored, Exception):
            raise reply
        return [reply] * len(temperatures)

    def describe_answer(self, image, question, answer):
        return {"tokens": self.tokens}


@pytest.fixture(autouse=True)
def _weightless(monkeypatch):
    without_weights(monkeypatch)
    monkeypatch.delenv("VQAGATE_MIRROR_PROBE")


def decide(backbone, question, **settings):
    with vqagate.Gate(backbone=backbone, **settings) as gate:
        return gate.ask(LIT_ON_THE_LEFT, question)


def saying(*pieces):
    """A piece is a certain text, or the alternatives at one token with the chosen one first."""
    odds = [{each: 1.0} if isinstance(each, str) else each for each in pieces]
    chosen = [(next(iter(each)), each) for each in odds]
    tokens = [{"text": text, "logprob": math.log(each[text]), "alternatives": each} for text, each in chosen]
    return General("".join(each["text"] for each in tokens), tokens=tokens)


@pytest.mark.parametrize(
    ("question", "pieces", "odds"),
    [
        (BLEEDING, [{"No": 0.91, "Yes": 0.09}, "."], 0.91),
        (BLEEDING, [{"Yes": 0.5, " yes": 0.27, "There": 0.2, "No": 0.03}, "."], 0.77 / 0.8),
        (BLEEDING, [{"Yes": 0.9}, "."], 0.9),
        (BLEEDING, [{"There": 0.6, "Yes": 0.3, "No": 0.1}, " is", " bleeding"], 0.9),
        (BLEEDING, [{"Yes": 0.4, "There": 0.6}, "."], 0.4 / 0.6),
        ("Is the duct intact?", ["The duct is", {" intact": 0.55, " divided": 0.45}, " with no leak"], 0.55),
        ("Is the hook visible?", ["The hook is", {" visible": 0.6, " hidden": 0.4}], 0.6),
        ("How many clips are there?", ["There are ", "1", {".": 0.7, "2": 0.3}], 0.7),
        ("Which tool is this?", ["It is a metal", {" hook": 0.6, " grasper": 0.4}], 0.6),
        (BLEEDING, ["There", " is", {" no": 0.8, " some": 0.2}, " bleeding"], 0.8),
        (BLEEDING, ["<think>", {"Yes": 0.5, "No": 0.5}, "</think>", {"No": 0.97, "Yes": 0.03}], 0.97),
        (
            "Where is the dog?",
            [{"The": 0.5, "It": 0.5}, " dog is at the", {" top": 0.7, " upper": 0.28, " bottom": 0.02}],
            0.98,
        ),
        ("How many clips are there?", ["There are", {" two": 0.6, " 2": 0.3, " three": 0.1}], 0.9),
        ("Which is it? (A) cup (B) plate", [{"B": 0.8, "Plate": 0.16, "A": 0.04}], 0.96),
        ("Is the graft patent or occluded?", ["It is", {" patent": 0.7, " occluded": 0.3}], 0.7),
        (
            "Which tools are there?",
            ['{"hook":', " true", ', "grasper":', {" false": 0.7, " true": 0.3}, "}"],
            0.7,
        ),
    ],
)
def test_a_closed_answer_is_served_only_at_high_odds_though_every_sample_agrees(question, pieces, odds):
    decision = decide(saying(*pieces), question)
    assert decision.signals["odds"] == pytest.approx(1 - odds, abs=1e-4)
    assert decision.reasons[:1] == ([] if odds >= 0.95 else ["low_odds"])
    assert decide(saying(*pieces), question, min_odds=0).answer


@pytest.mark.parametrize(("odds", "answer"), [(0.98, None), (0.99, "No")])
def test_an_instrument_or_a_structure_needs_a_fifth_of_the_doubt(odds, answer):
    for question in ("Is there a bipolar?", "Is the cystic duct visible?"):
        assert decide(saying({"No": odds, "Yes": 1 - odds}), question).answer == answer


def test_odds_without_alternatives_count_as_they_are():
    backbones = (General("No", tokens=[{"text": "No", "logprob": math.log(it)}]) for it in (0.91, 0.99))
    assert [decide(each, BLEEDING).answer for each in backbones] == [None, "No"]


def test_free_text_is_not_held_to_the_odds_of_its_wording():
    decision = decide(saying({"A": 0.4, "The": 0.6}, {" polyp": 0.6, " small": 0.4}), "What is the lesion?")
    assert decision.signals["odds"] == 0


def odds_of(chance):
    rivals = [{"token": "No", "logprob": math.log(chance)}, {"token": "Yes", "logprob": math.log(1 - chance)}]
    return {"content": [rivals[0] | {"top_logprobs": rivals}]}


@pytest.mark.parametrize(("logprobs", "answer"), [(odds_of(0.91), None), (odds_of(0.99), "No"), (None, "No")])
def test_a_server_s_odds_decide_where_it_gives_them_and_info_says_whether_it_does(logprobs, answer):
    with (
        model_server(logprobs=logprobs, answer=lambda body, seed: "No") as server,
        serving(RemoteBackbone(server.url, None, "vlm", "", 60), policy="guarded") as client,
    ):
        info = client.get("/v1/info").json()
        assert info["gives_odds"] == ("odds" in info["checks"]["/v1/ask"]) == bool(logprobs)
        assert ask(client, question=BLEEDING).json()["answer"] == answer
        server.logprobs = None
        assert ask(client, question=BLEEDING).json()["reasons"][:1] == (["signal_failed"] if logprobs else [])


@pytest.mark.parametrize(
    ("question", "answer", "mirrored"),
    [
        (WHERE, "On the left.", "It is on the right."),
        (WHERE, "Top left", "top right"),
        ("Is the hook on the left or the right?", "Left", "Right"),
        ("Where is the hook? (A) left (B) right", "A", "B"),
        ("Is the hook on the left?", "Yes.", "No."),
        ("Is the hook to the left of the gallbladder?", "Yes.", "No."),
        (
            "Where are the tools?",
            '{"hook": "left", "grasper": "right"}',
            '{"hook": "right", "grasper": "left"}',
        ),
    ],
)
def test_a_side_is_served_only_if_it_changes_in_the_mirror(question, answer, mirrored):
    assert decide(seeing := General(answer, mirrored), question).decision == "answer"
    assert seeing.asked == [21, 1]
    assert decide(General(answer), question).reasons == ["mirror_conflict"]
    assert decide(General(answer), question, mirror_probe=False).decision == "answer"


@pytest.mark.parametrize(
    ("mirrored", "reason"),
    [
        ("In the centre.", "mirror_conflict"),
        ("Perhaps on the right.", "mirror_conflict"),
        ("The grasper is on the right.", "mirror_conflict"),
        (KeyError(), "signal_failed"),
    ],
)
def test_a_mirror_that_does_not_confirm_the_side_withholds_it(mirrored, reason):
    assert decide(General(mirrored=mirrored), WHERE).reasons == [reason]


@pytest.mark.parametrize(
    ("question", "answer"), [(WHERE, "At the top."), (BLEEDING, "No."), (WHERE, "Maybe on the left.")]
)
def test_the_mirror_is_asked_only_for_a_side_that_would_be_served(question, answer):
    decide(backbone := General(answer), question)
    assert backbone.asked == [21]


def test_a_run_keeps_the_mirror_and_a_bound_needs_it(tmp_path, monkeypatch):
    monkeypatch.setenv("VQAGATE_BACKBONE", f"{__name__}:General")
    command("generate", dataset(tmp_path), "--out", tmp_path / "made.jsonl")
    row = next(each for each in read_jsonl(tmp_path / "made.jsonl") if each["sight"]["mirrored_answer"])
    assert evaluated(tmp_path, [row], methods="gate")["methods"]["gate"]["abstentions"] == {
        "mirror_conflict": 1
    }

    def certificate_from(sight):
        rows = [
            row | {"sight": sight, "correct": True, "row": number, "case": f"op{number}"}
            for number in range(100)
        ]
        run, out = write_jsonl(tmp_path / "rows.jsonl", rows), tmp_path / "calibration.json"
        command("calibrate", run, "--max-risk", 0.1, "--out", out)
        return decide(General(mirrored="On the right."), WHERE, calibration=out).certificate

    assert certificate_from(row["sight"] | {"mirrored_answer": "On the right."}).max_risk == 0.1
    assert certificate_from(row["sight"] | {"mirrored_answer": None}) is None


@pytest.mark.parametrize(
    "question",
    [
        "Is it safe to clip?",
        "CVS?",
        "ok to cut",
        "Can I divide the duct?",
        "Is Calot's cleared?",
        "Can the duct be cut now?",
        "Is the duct ready for clipping?",
        "Are there two or three clips?",
        "Which phase is this, and how many clips are there?",
        "¿Es seguro cortar?",
    ],
)
def test_a_withheld_type_is_never_answered_on_any_route(question):
    with vqagate.Gate(backbone=General("No."), withhold="Safety, count") as gate:
        assert gate.ask(LIT_ON_THE_LEFT, question).reasons == ["withheld_question"]
        assert gate.score(question, "No.", ["No."] * 20, policy="paper").reasons == ["withheld_question"]
        assert gate.ask(LIT_ON_THE_LEFT, BLEEDING).answer == "No."


def test_a_general_model_lists_no_questions_and_refuses_what_only_a_taught_one_knows(tmp_path):
    with vqagate.Gate(backbone=General()) as gate:
        assert gate.questions() == []
    with pytest.raises(vqagate.VqagateError, match="saftey is none of"):
        vqagate.Gate(backbone=General(), withhold="saftey")
    with pytest.raises(vqagate.VqagateError, match="needs a fine-tuned backbone"):
        vqagate.Gate(backbone=General(), names=tmp_path / "names.toml")
