"""Signals from outside the package, through every command."""

import json
import math
import shutil
import subprocess
import sys

import numpy as np
import pytest

import vqagate
from tests.support.calibrations import honest_run
from tests.support.images import scene
from tests.support.paths import ROOT
from tests.support.service import ask, metric, serving
from tests.support.studies import command, dataset, evaluated, read_jsonl, run_row, write_jsonl
from tests.support.weightless import (
    ANSWER,
    PROBE,
    QUESTION,
    ScriptedBackbone,
    weightless_gate,
    without_weights,
)
from vqagate.config import wiring
from vqagate.core.errors import SetupError

BOX = {"label": "grasper", "box_xywh": [0.1, 0.2, 0.3, 0.4]}


class Scripted:
    name, needs = "scripted", frozenset({"samples"})

    def __init__(self, read=lambda evidence: 1 / 0):
        self.read = read


class Brightness:
    name, needs = "brightness", frozenset()

    def observe(self, image, question, backbone):
        return {"mean": np.asarray(image).mean(), "said": backbone.generate(image, "Again?", [0.0])}

    def read(self, evidence):
        return vqagate.Reading(evidence.extras["brightness"]["mean"])


@pytest.fixture(autouse=True)
def _weightless(monkeypatch):
    without_weights(monkeypatch)
    monkeypatch.setattr(wiring, "build_backbone", lambda _: ScriptedBackbone())


def decided(read, **settings):
    with weightless_gate(signals=[Scripted(read)], **settings) as gate:
        return gate.ask(scene(), QUESTION)


@pytest.mark.parametrize("policy", ["paper", "guarded"])
@pytest.mark.parametrize(
    ("read", "reason"),
    [
        (lambda evidence: 1 / 0, "signal_failed"),
        (lambda evidence: None, "signal_failed"),
        (lambda evidence: vqagate.Reading("high"), "signal_failed"),
        (lambda evidence: vqagate.Reading(0, veto=evidence.answer), "signal_failed"),
        (lambda evidence: vqagate.Reading(0, region=BOX | {"box_xywh": [0, 0, 64, 64]}), "signal_failed"),
        (lambda evidence: vqagate.Reading(math.nan), "invalid_score"),
        (lambda evidence: vqagate.Reading(-math.inf), "invalid_score"),
        (lambda evidence: vqagate.Reading(0, veto="too_dark", region=BOX), "too_dark"),
    ],
)
def test_a_signal_that_fails_or_vetoes_lets_nothing_through(read, reason, policy):
    decision = decided(read, policy=policy)
    assert (decision.reasons, decision.regions) == ([reason], [])
    assert ANSWER not in json.dumps(decision.to_dict(), allow_nan=False)


def test_a_score_and_a_region_reach_the_caller():
    decision = decided(
        lambda evidence: vqagate.Reading(np.float32(2), region=vqagate.Region(**BOX))
    ).to_dict()
    assert (decision["answer"], decision["signals"]["scripted"], decision["regions"]) == (ANSWER, 2, [BOX])


def test_what_a_backbone_cannot_supply_is_refused_by_name():
    class Logits(Scripted):
        needs = frozenset({"logits"})

    class Supplying:
        name = "supplying"

        def generate(self, image, question, temperatures):
            return ["Yes." if question.endswith(PROBE) else ANSWER] * len(temperatures)

        def supply_logits(self, image, question, answer):
            return np.array([0.25, 0.5])

    signal = Logits(lambda evidence: vqagate.Reading(sum(evidence.extras["logits"])))
    with pytest.raises(SetupError, match="signal scripted needs logits"):
        vqagate.Gate(signals=[signal])
    with pytest.raises(SetupError, match="signal frame-range needs unfamiliar"):
        vqagate.Gate(signals=["frame-range"])
    with vqagate.Gate(backbone=Supplying(), signals=[signal]) as gate:
        assert gate.ask(scene(), QUESTION).signals["scripted"] == 0.75


@pytest.mark.parametrize(
    "signal", ["no-such-signal", "no_such:Module", object(), type("S", (Scripted,), {"name": "snne"})]
)
def test_what_is_no_signal_stops_the_start(signal):
    with pytest.raises(SetupError, match="The signal"):
        vqagate.Gate(signals=[signal])


def test_evaluate_reports_a_signal_that_raises(tmp_path, monkeypatch):
    monkeypatch.setenv("VQAGATE_SIGNALS", f"{__name__}:Scripted")
    figures = evaluated(tmp_path, [run_row(), run_row(right=False)], methods="scripted,gate")
    for name in ("scripted", "gate"):
        assert figures["methods"][name]["served_rows"] == 0
        assert figures["methods"][name]["failures"] == {"scripted raised ZeroDivisionError": 2}
    assert "scripted raised ZeroDivisionError" in (tmp_path / "out/report.html").read_text()


def test_a_decision_replayed_from_the_store_or_a_run_is_the_one_served(tmp_path, monkeypatch):
    monkeypatch.setenv("VQAGATE_SIGNALS", f"{__name__}:Brightness")
    with serving(policy="guarded") as client:
        command("generate", dataset(tmp_path, frames=1), "--out", tmp_path / "generated.jsonl")
        served = ask(client, (tmp_path / "0.png").read_bytes()).json()
        client.put(f"/v1/audit/decisions/{served['id']}/mark", json={"verdict": "right"})
        stored = client.get(f"/v1/audit/decisions/{served['id']}").json()
        exported = client.get(f"/v1/audit/configurations/{stored['configuration_id']}/run").json()
        assert (
            client.post(
                "/v1/score", json={"question": QUESTION, "answer": ANSWER, "samples": [ANSWER] * 5}
            ).status_code
            == 422
        )
    assert stored["evidence"]["extras"]["brightness"]["said"] == [ANSWER]
    with weightless_gate(policy="guarded") as gate:
        for row in (stored["evidence"], exported, read_jsonl(tmp_path / "generated.jsonl")[0]):
            record = gate.replay(vqagate.Evidence.decode(row))
            assert record.decision.to_dict() | {key: served[key] for key in ("id", "timings_ms")} == served
    unrecorded = evaluated(tmp_path, [run_row()], methods="snne,brightness")["methods"]["brightness"]
    assert "It needs brightness" in unrecorded["note"]


def test_the_example_package_is_served_recorded_ranked_and_calibrated_on(tmp_path, monkeypatch):
    source = shutil.copytree(ROOT / "examples/spread-signal", tmp_path / "source")
    install = ["pip", "install", "-q", "--no-index", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", *install, source], check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("VQAGATE_SIGNALS", "spread")

    # Only this signal tells the wrong rows, whose samples say the same at another length.
    command("generate", dataset(tmp_path), "--out", tmp_path / "generated.jsonl", "--limit", 1)
    [generated] = read_jsonl(tmp_path / "generated.jsonl")
    rows = honest_run(400, 100, configuration=generated["configuration"])
    for number, row in enumerate(rows):
        row["correct"] = number % 3 > 0
        row["generated_answers"] = [ANSWER] * 10 + [ANSWER + ("" if row["correct"] else " ." * 20)] * 10
    figures = evaluated(tmp_path, rows, methods="gate,spread")["methods"]
    assert (figures["spread"]["auroc"], figures["gate"]["auroc"]) == (1, 0.5)

    run, path = write_jsonl(tmp_path / "run.jsonl", rows), tmp_path / "calibration.json"
    command("calibrate", run, "--max-risk", 0.1, "--out", path)
    assert json.loads(path.read_text())["scorer"]["weights"]["spread"] > 0
    monkeypatch.delenv("VQAGATE_SIGNALS")
    replies = iter([[ANSWER] * 21, [ANSWER, *rows[0]["generated_answers"]], [ANSWER] * 20 + ["so " * 600]])
    with serving(ScriptedBackbone(lambda *_: next(replies)), calibration=path) as client:
        good, wrong, vetoed = (ask(client).json() for _ in range(3))
        assert client.get(f"/v1/audit/decisions/{good['id']}").json()["signals"]["scores"]["spread"] == 0
        assert metric(client, "vqagate_decisions_total", reason="signal_veto") == 1
    assert (good["answer"], good["certificate"]["max_risk"]) == (ANSWER, 0.1)
    assert good["probability_correct"] > 0.9 > 0.1 > wrong["probability_correct"]
    assert (wrong["reasons"], vetoed["reasons"]) == (["risk_too_high"], ["lengths_vary"])

    # A veto that the calibration did not know changes which answers are served, so the bound no longer holds.
    with vqagate.Gate(calibration=path, signals=[Scripted(lambda _: vqagate.Reading(0))]) as gate:
        assert gate.ask(scene(), QUESTION).certificate is None


def test_two_signals_of_one_name_are_refused():
    with pytest.raises(SetupError, match="Two of the signals"):
        vqagate.Gate(signals=[Scripted(), Scripted()])


def test_a_signal_cannot_change_the_record():
    class Greedy(Brightness):
        def read(self, evidence):
            return vqagate.Reading(evidence.extras.pop("brightness")["mean"])

    with weightless_gate(signals=[Greedy()]) as gate:
        record = gate.replay(gate.record(scene(), QUESTION, seed=0))
    assert (record.decision.answer, list(record.evidence.encode()["extras"])) == (ANSWER, ["brightness"])


def test_each_further_question_of_a_signal_has_its_own_seed():
    class Twice(Brightness):
        def observe(self, image, question, backbone):
            return [backbone.generate(image, question, [1.0]) for _ in range(2)]

    with weightless_gate(backbone := ScriptedBackbone(), signals=[Twice()]) as gate:
        gate.record(scene(), QUESTION, seed=0)
    assert len({sampling.seed for _, _, sampling in backbone.calls}) == 3


@pytest.mark.parametrize("misdeed", [lambda gate: gate.ask(scene(), QUESTION), lambda gate: sys.exit()])
def test_a_signal_can_neither_block_nor_stop_its_gate(misdeed):
    with vqagate.Gate(signals=Scripted(lambda evidence: misdeed(gate))) as gate:
        assert [gate.ask(scene(), QUESTION).reasons for _ in range(2)] == [["signal_failed"]] * 2


def test_what_another_version_observed_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("VQAGATE_SIGNALS", f"{__name__}:Brightness")
    generate = ["generate", dataset(tmp_path), "--out", (run := tmp_path / "run.jsonl")]
    command(*generate, "--limit", 2)
    monkeypatch.setattr(Brightness, "version", "2", raising=False)
    others = (
        ["evaluate", run, "--out", tmp_path],
        ["calibrate", run, "--max-risk", 0.1, "--out", tmp_path / "c"],
    )
    for arguments in (generate, *others):
        with pytest.raises(vqagate.VqagateError, match="brightness"):
            command(*arguments)


@pytest.mark.parametrize("scale", [1e-30, sys.float_info.max])
def test_a_signal_may_have_any_scale(tmp_path, monkeypatch, scale):
    monkeypatch.setattr(Scripted, "__init__", lambda self: None)
    read = lambda self, evidence: vqagate.Reading(scale * evidence.reply.endswith("."))  # noqa: E731
    monkeypatch.setattr(Scripted, "read", read, raising=False)
    monkeypatch.setenv("VQAGATE_SIGNALS", f"{__name__}:Scripted")
    rows = [run_row(correct=True), run_row(correct=False, most_likely_answer=f"{ANSWER}.")] * 100
    assert evaluated(tmp_path, rows, methods="scripted")["methods"]["scripted"]["auroc"] == 1
    command("calibrate", tmp_path / "run.jsonl", "--max-risk", 0.1, "--out", tmp_path / "c")
    assert json.loads((tmp_path / "c").read_text())["scorer"]["weights"]["scripted"] > 0
