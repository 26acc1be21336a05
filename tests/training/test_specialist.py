"""A fine-tuned backbone beside a general one, in the library, the service and a run."""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest
from PIL import Image

import vqagate
from tests.support.images import encoded
from tests.support.lessons import disc
from tests.support.service import ask, metric, serving
from tests.support.studies import command, read_jsonl, write_jsonl
from tests.support.video import write_video
from tests.support.weightless import OpenGate, without_weights
from vqagate.cli.checkup import models as checkup
from vqagate.cli.checkup.checks import run_checks
from vqagate.config.loading import load_settings
from vqagate.core.deadline import Deadline
from vqagate.core.decision import Certificate
from vqagate.core.errors import DataError, ModelError, SetupError
from vqagate.gate.engine import Engine
from vqagate.live.policy import LivePolicy
from vqagate.server.startup import warm_gate

HOOK = disc("right", "bottom", "red", seed=99)[0]
TAUGHT, OPEN = "Where is the hook?", "Which instrument is the shiny one?"


class Naming:
    """A general model that says one thing, whatever it is shown."""

    name, says = "naming", "A hook."
    is_slow, released = threading.Event(), threading.Event()

    def __init__(self):
        self.asked = []

    def generate(self, image, question, temperatures):
        self.asked.append(question)
        if "slowly" in question:
            self.is_slow.set()
            self.released.wait(60)
        return ["Yes." if "yes or no" in question else self.says] * len(temperatures)


NAMING = f"{__name__}:Naming"


@pytest.fixture(autouse=True)
def _weightless(monkeypatch, compact):
    without_weights(monkeypatch)
    # In the idle class, the general model would wait for every other process of a busy machine.
    monkeypatch.setattr(os, "sched_setscheduler", lambda *_: None, raising=False)
    monkeypatch.setenv("VQAGATE_SPECIALIST", str(compact))
    monkeypatch.setenv("VQAGATE_VIEW_CHECK", "basic")  # the toy frames show no tissue


def test_a_taught_question_is_decided_as_by_the_specialist_alone_and_its_abstention_stands(
    compact, monkeypatch
):
    questions = [TAUGHT, "Where is the grasper?", "Is the hook missing?"]
    with vqagate.Gate(backbone=(general := Naming())) as gate:
        beside, askable = [gate.ask(HOOK, each) for each in questions], gate.questions()
    monkeypatch.delenv("VQAGATE_SPECIALIST")
    with vqagate.Gate(backbone=compact) as gate:
        alone = [gate.ask(HOOK, each) for each in questions]
        assert askable == gate.questions()
    assert general.asked == []
    assert [each.answer for each in beside] == ["right bottom", None, None]
    assert [each.answered_by for each in beside + alone] == ["specialist"] * 3 + ["backbone"] * 3
    differing = {"id", "answered_by", "timings_ms"}
    assert [it.model_dump(exclude=differing) for it in beside] == [
        it.model_dump(exclude=differing) for it in alone
    ]


@pytest.mark.parametrize("policy", ["guarded", "paper"])
def test_the_general_model_s_word_passes_only_where_the_specialist_finds_it(policy):
    with vqagate.Gate(backbone=(general := Naming()), policy=policy) as gate:

        def decided(says, question=OPEN, frame=HOOK):
            general.says = says
            decision = gate.ask(frame, question)
            assert decision.answered_by == "backbone"
            return decision.reasons

        assert decided("A hook.") == []
        assert decided("A grasper.") == ["not_confirmed"]
        assert decided("On the right.", "Where is the shiny tip of the hook?") == []
        assert decided("On the left.", "Where is the shiny tip of the hook?") == ["not_confirmed"]
        assert decided("A needle driver.", frame=Image.new("RGB", HOOK.size)) == ["no_view"]
        assert decided("A hook.", frame=Image.effect_noise(HOOK.size, 90).convert("RGB")) == [
            "unfamiliar_frame"
        ]


def test_a_live_session_asks_each_model_its_own_questions():
    with vqagate.Gate(backbone=Naming()) as gate, gate.session() as session:
        session.watch("taught", TAUGHT)
        session.watch("open", OPEN)
        for step in range(6):
            decided = session.decide(disc("right", "bottom", "red", seed=step)[0], step / 4)
    assert [(each.answered_by, each.answer) for each in decided] == [
        ("specialist", "right bottom"),
        ("backbone", "A hook."),
    ]


def test_watch_gives_up_on_a_broken_general_model_although_the_specialist_works(monkeypatch, tmp_path):
    def generate(self, image, question, temperatures):
        raise RuntimeError("broken")

    monkeypatch.setattr(Naming, "generate", generate)
    monkeypatch.setenv("VQAGATE_BACKBONE", NAMING)
    video = write_video(tmp_path / "a.mp4", [disc("right", "bottom", "red", seed=it)[0] for it in range(40)])
    questions = ["--question", TAUGHT, "--question", OPEN]
    with pytest.raises(ModelError, match="10 decisions failed on end"):
        command("watch", video, *questions, "--fps", 25, "--out", tmp_path / "timeline.jsonl")


def test_a_session_states_its_bound_on_single_answers_only(monkeypatch):
    def certified(setup):
        certificate = Certificate.model_construct(statement="At most 10%.")
        return LivePolicy(replace(setup.policy, certificate=certificate), SimpleNamespace(frame_seconds=0.25))

    monkeypatch.setattr(LivePolicy, "of", certified)
    with vqagate.Gate(backbone=Naming()) as gate, gate.session() as session:
        session.watch("one", TAUGHT)
        session.watch("two", "Where is the hook and is the hook visible?")
        for step in range(6):
            decided = session.decide(disc("right", "bottom", "red", seed=step)[0], step / 4)
    assert [(bool(it.answer), bool(it.certificate)) for it in decided] == [(True, True), (True, False)]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has an idle class for threads.")
def test_only_the_general_model_s_thread_gives_way(monkeypatch):
    policies = {}
    monkeypatch.setattr(
        os,
        "sched_setscheduler",
        lambda pid, policy, _: policies.update({(pid, threading.get_ident()): policy}),
    )
    with vqagate.Gate(backbone=Naming()) as gate:
        general = gate._engine.worker.run(threading.get_ident, Deadline())
    assert policies == {(0, general): os.SCHED_IDLE}


def test_only_a_fine_tuned_folder_can_be_the_specialist(tmp_path):
    with pytest.raises(SetupError, match="VQAGATE_SPECIALIST must name a folder from"):
        vqagate.Gate(backbone=Naming(), specialist=tmp_path)


def test_a_type_that_rewording_would_take_to_the_general_model_cannot_be_withheld():
    with pytest.raises(SetupError, match="visible is none of the types"):
        vqagate.Gate(backbone=Naming(), withhold="visible")
    with vqagate.Gate(backbone=Naming(), withhold="location") as gate:
        decided = [gate.ask(HOOK, each) for each in (TAUGHT, "Where is the shiny tip of the hook?")]
    assert [(each.answered_by, each.reasons) for each in decided] == [
        ("specialist", ["withheld_question"]),
        ("backbone", ["withheld_question"]),
    ]


def test_the_general_model_s_configuration_follows_the_names_that_decide_who_answers(tmp_path):
    def described(**settings):
        with vqagate.Gate(backbone=Naming(), **settings) as gate:
            return gate._engine.setup.configuration["specialist"]

    (names := tmp_path / "names.toml").write_text('hook = ["wand"]')
    assert described() != described(names=names)


def test_slow_general_answers_hold_up_no_taught_one_and_the_service_keeps_the_two_apart(compact):
    gate = OpenGate(warm_gate(load_settings(backbone=NAMING)))
    frame = encoded(HOOK, "PNG")
    with serving(gate=gate, specialist=str(compact), max_pending=2) as client, ThreadPoolExecutor() as pool:
        slow = pool.submit(ask, client, frame, "Which instrument is moving slowly?")
        assert Naming.is_slow.wait(60)
        assert ask(client, frame, OPEN).json()["code"] == "overloaded"
        taught = ask(client, frame, TAUGHT).json()
        assert (taught["answer"], taught["answered_by"], slow.done()) == ("right bottom", "specialist", False)
        Naming.released.set()
        assert slow.result().json()["answered_by"] == "backbone"

        for model in ("specialist", "backbone"):
            assert metric(client, "vqagate_decisions_total", answered_by=model, outcome="answer") == 1
        used = [each.description for each in client.service.trail.configurations()]
        assert {(it["backbone"], "specialist" in it) for it in used} == {
            (str(compact), False),
            (NAMING, True),
        }
        info = client.get("/v1/info").json()
        assert (info["backbone"], info["specialist"]["backbone"]) == (NAMING, str(compact))
        assert info["specialist"]["detects"] == ["grasper", "hook", "marker"]
        assert "specialist" in info["checks"]["/v1/ask"]
        assert TAUGHT.replace("the hook", "hook located") in str(client.get("/v1/questions").json())


def test_a_run_says_who_answered_and_resumes_only_with_the_same_two(tmp_path, monkeypatch):
    monkeypatch.setenv("VQAGATE_BACKBONE", NAMING)
    HOOK.save(tmp_path / "hook.png")
    disc("left", "top", "blue")[0].save(tmp_path / "grasper.png")
    rows = [
        {"image": "hook.png", "question": TAUGHT, "reference": "right bottom", "case": "a"},
        {"image": "hook.png", "question": OPEN, "reference": "hook", "case": "a"},
        {"image": "grasper.png", "question": OPEN, "reference": "grasper", "case": "b"},
    ]
    dataset, run = write_jsonl(tmp_path / "qa.jsonl", rows), tmp_path / "run.jsonl"
    command("generate", dataset, "--out", run)
    recorded = read_jsonl(run)
    assert [each["answered_by"] for each in recorded] == ["specialist", "backbone", "backbone"]
    assert ["specialist" in each["configuration"] for each in recorded] == [False, True, True]

    write_jsonl(run, recorded[:2])
    with monkeypatch.context() as alone:
        alone.delenv("VQAGATE_SPECIALIST")
        with pytest.raises(DataError, match="specialist was"):
            command("generate", dataset, "--out", run)
    command("generate", dataset, "--out", run)
    assert read_jsonl(run) == recorded

    printed = command("evaluate", run, "--methods", "gate", "--out", tmp_path / "report")
    assert "Of the general model's, it serves 1 of 2 answers (50%), and of those 0 are wrong" in printed
    parts = json.loads((tmp_path / "report/metrics.json").read_text())["by_answered_by"]
    assert {model: each["rows"] for model, each in parts.items()} == {"specialist": 1, "backbone": 2}
    assert "By the model that answered" in (tmp_path / "report/report.html").read_text()


@pytest.mark.parametrize(("flags", "covered"), [([], TAUGHT), (["--answered-by", "backbone"], OPEN)])
def test_a_certificate_covers_the_model_of_its_rows_and_says_so(tmp_path, monkeypatch, flags, covered):
    monkeypatch.setenv("VQAGATE_BACKBONE", NAMING)
    HOOK.save(tmp_path / "hook.png")
    rows = [
        {"image": "hook.png", "question": question, "reference": reference, "case": f"new{number}"}
        for number in range(12)
        for question, reference in [(TAUGHT, "right bottom"), (OPEN, "hook")]
    ]
    run, out = tmp_path / "run.jsonl", tmp_path / "calibration.json"
    command("generate", write_jsonl(tmp_path / "qa.jsonl", rows), "--out", run)
    printed = command("calibrate", run, "--max-risk", 0.2, "--promise", "average", "--out", out, *flags)
    assert "12 rows are left out, because they were answered by the gate's other model" in printed
    with vqagate.Gate(calibration=out) as gate:
        decisions = {question: gate.ask(HOOK, question) for question in (TAUGHT, OPEN)}
    assert all(each.answer for each in decisions.values())
    assert [question for question, each in decisions.items() if each.certificate] == [covered]
    assert ("specialist's" if covered == TAUGHT else "general model's") in decisions[
        covered
    ].certificate.statement

    with serving(gate=OpenGate(Engine.start(load_settings(calibration=out))), calibration=out) as client:
        for number in range(6):
            id = ask(client, encoded(HOOK), covered, {"X-Case-ID": f"op{number}"}).json()["id"]
            client.put(f"/v1/audit/decisions/{id}/mark", json={"verdict": "wrong"})
        assert client.get("/v1/audit/promise").json()["state"] == "broken"
        for question in (TAUGHT, OPEN):
            reasons = ask(client, encoded(HOOK), question).json()["reasons"]
            assert reasons == ["promise_broken"] * (question == covered)

    with monkeypatch.context() as calibrated:
        calibrated.setenv("VQAGATE_CALIBRATION", str(out))
        assert "serves 24 of 24" in command(
            "evaluate", run, "--methods", "gate", "--out", tmp_path / "report"
        )
        calibrated.setattr(checkup, "check_backbone", lambda *_: "It answers.")
        calibrated.setattr(checkup, "check_aligner", lambda *_: "It aligns.")
        checks = {each.name: each for each in run_checks(load_settings(data_dir=tmp_path))}
        assert checks["model: specialist"].detail.endswith("It detects grasper, hook, marker.")
        assert checks["calibration"].detail.startswith(decisions[covered].certificate.statement)

    monkeypatch.delenv("VQAGATE_SPECIALIST")
    if covered == OPEN:
        with pytest.raises(SetupError, match="specialist was"):
            vqagate.Gate(calibration=out)
