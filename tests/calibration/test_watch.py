"""The service's watch over its promise, from the queue's first draw to the calibration after a broken one."""

import itertools
import json
import math
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from tests.support.calibrations import OPPOSITE, calibration
from tests.support.reviews import KEYS, Reviewer, assert_tallies_are_lists, fill, promised, sure_or_split
from tests.support.service import ask, bearer, eventually, metric, serving
from tests.support.stores import on
from tests.support.studies import command
from tests.support.video import tissue
from tests.support.weightless import ANSWER, QUESTION, WORD_ENCODER, ScriptedBackbone, weightless_gate
from vqagate.api import Gate
from vqagate.config import wiring
from vqagate.config.description import bound_part
from vqagate.core.errors import SetupError
from vqagate.core.evidence import Evidence
from vqagate.core.question_types import fit_types
from vqagate.gate import path as gate_path
from vqagate.gate.request import Request
from vqagate.server.renewal import Renewal

COLOUR = "What colour is the liver?"


@pytest.fixture
def gate(tmp_path):
    """A service under a promise of 10%, and its reviewer."""
    with serving(sure_or_split(), calibration=promised(tmp_path), **KEYS) as client:
        yield client, Reviewer(client, "ann")


def decide(client, question=QUESTION, case="new"):
    return ask(client, question=question, headers=bearer("c") | {"X-Case-ID": case}).json()


def standing(reviewer, **query):
    return reviewer.get("promise", **query).raise_for_status().json()


def operations(count, size):
    return [f"op{number % count}" for number in range(count * size)]


def test_the_promise_is_stated_before_the_first_question(gate):
    client, ann = gate
    found = standing(ann)
    assert (found["is_promised"], found["state"], found["configuration"]) == (True, "open", None)
    assert (found["served_error"]["detectable"], found["needed"]["cases"] > 29) == (None, True)
    assert "No question has been asked under the calibration" in ann.post("next").json()["detail"]
    assert math.isnan(metric(client, "vqagate_served_error", figure="upper"))
    assert found["certificate"] == decide(client)["certificate"]


def test_each_review_takes_one_off_those_needed_until_the_promise_is_kept(tmp_path):
    with serving(sure_or_split(), calibration=promised(tmp_path, max_risk=0.5), **KEYS) as client:
        ann = Reviewer(client, "ann")
        fill(client, operations(5, 16), is_served=lambda number: number < 60)
        for left in range(50, 1, -1):
            found = standing(ann)
            assert (found["state"], found["needed"]["reviews"], found["needed"]["cases"]) == ("open", left, 0)
            assert ann.work(1)[0]["reply"]["decision"] == "answer"
        found = standing(ann)
        assert (found["state"], found["needed"]["reviews"]) == ("kept", 1)
        assert metric(client, "vqagate_served_error", figure="upper") == found["served_error"]["upper"] <= 0.5
        assert (found["served_error"]["estimate"], found["served_error"]["is_exact"]) == (0, False)
        assert_tallies_are_lists(ann)

        fill(client, [f"later{number % 20}" for number in range(60)])
        assert (standing(ann)["state"], standing(ann)["needed"]["reviews"]) == ("kept", 61)


@pytest.mark.parametrize(("promise", "confidence", "cases"), [("confident", 0.95, 74), ("average", None, 19)])
def test_the_next_calibration_needs_what_its_promise_and_its_strictest_bound_do(
    tmp_path, promise, confidence, cases
):
    bounds = {"own_bounds": {"location": 0.05}, "thresholds": {"all": 0.3, "location": 0.3}}
    path = promised(tmp_path, max_risk=0.3, promise=promise, confidence=confidence, **bounds)
    with serving(calibration=path, **KEYS) as client:
        assert standing(Reviewer(client, "ann"), purpose="calibrate")["needed"]["cases"] == cases


@pytest.mark.parametrize("cases", [[None] * 48, operations(6, 8), operations(48, 1)], ids=["none", "6", "48"])
def test_errors_in_the_first_five_draws_raise_no_alarm_and_the_whole_review_is_exact(tmp_path, cases):
    with serving(sure_or_split(), calibration=promised(tmp_path, max_risk=0.3), **KEYS) as client:
        ann, served = Reviewer(client, "ann"), 0
        fill(client, cases, is_served=lambda number: number >= 7)
        while handed := ann.next():
            is_served = client.service.trail.get(handed["id"]).reply["answer"] is not None
            served += is_served
            ann.mark(handed["id"], "wrong" if is_served and (served <= 5 or served % 12 == 0) else "right")
            client.service.check_certificate()
        found = standing(ann)
        detectable = metric(client, "vqagate_served_error", figure="detectable")
        assert 0.3 < found["served_error"]["detectable"] == detectable
        assert (found["certificate_broken"], found["served_error"]["is_exact"]) == (False, True)
        assert found["served_error"]["estimate"] == pytest.approx(8 / 41, abs=0.02)
        assert [(it["findings"]["right"], it["findings"]["wrong"]) for it in found["tallies"][1:]] == [
            (33, 8),
            (7, 0),
        ]


def test_a_broken_promise_stops_answers_over_a_restart_whatever_becomes_of_the_marks(tmp_path, store):
    settings = {"calibration": promised(tmp_path), **KEYS, **store}
    with serving(sure_or_split(), **settings) as client:
        ann, ids = Reviewer(client, "ann"), fill(client, operations(4, 2))
        for each in ids:
            ann.mark(each, "wrong")
        assert standing(ann)["state"] == "broken"
        for each in ids:
            ann.mark(each, "right")
        assert (standing(ann)["state"], metric(client, "vqagate_certificate_broken")) == ("broken", 1)
        broken_at = standing(ann)["served_error"]["broken_at"]
    with serving(sure_or_split(), **settings) as client:
        stopped, unsure = decide(client), decide(client, f"{QUESTION} now")
        assert (stopped["answer"], stopped["reasons"]) == (None, ["promise_broken"])
        assert ("certificate" in stopped, "certificate" in unsure) == (False, False)
        assert metric(client, "vqagate_decisions_total", reason="promise_broken") == 2
        info = client.get("/v1/info", headers=bearer("c")).json()["calibration"]
        assert (info["served_error"]["broken_at"], info["bounds"]) == (broken_at, [info["served_error"]])
        made_elsewhere = {"question": QUESTION, "answer": ANSWER, "samples": [ANSWER] * 20}
        assert client.post("/v1/score", json=made_elsewhere, headers=bearer("c")).json()["answer"] == ANSWER
    with serving(sure_or_split(), policy="guarded", **KEYS, **store) as client:
        assert decide(client)["answer"] == ANSWER


def test_doubts_and_skips_stop_nothing_but_nor_do_they_keep_the_promise(gate):
    client, ann = gate
    fill(client, operations(40, 1))
    ann.work(12, "unsure")
    for _ in range(12):
        ann.post(f"{ann.next()['id']}/skip")
    found = standing(ann)
    assert (found["state"], found["served_error"]["estimate"], found["needed"]["cases"]) == ("open", 1, None)
    assert_tallies_are_lists(ann)


def test_picking_out_the_errors_by_hand_breaks_no_promise_that_holds(gate):
    client, ann = gate
    for each in fill(client, operations(10, 20))[:10]:
        ann.mark(each, "wrong")
    found = standing(ann)
    assert (found["state"], found["served_error"]["estimate"], found["served_error"]["upper"]) == (
        "open",
        None,
        1,
    )
    assert (standing(ann, max_risk=0.01)["state"], decide(client)["answer"]) == ("broken", ANSWER)


@pytest.mark.parametrize(("case", "state"), [("op1", "open"), (None, "broken")])
def test_one_bad_operation_is_one_draw_but_answers_without_a_case_are_each_one(gate, case, state):
    client, ann = gate
    fill(client, [case] * 200)
    ann.work(10, "wrong")
    assert standing(ann)["state"] == state


def test_a_type_s_own_bound_is_watched_and_stops_that_type_alone(tmp_path):
    types = fit_types(WORD_ENCODER.embed([QUESTION, COLOUR]), ["location", "colour"])
    bounds = {"own_bounds": {"location": 0.02}, "thresholds": {"all": 0.3, "location": 0.3}}
    path = promised(tmp_path, max_risk=0.5, question_types=types, **bounds)
    backbone = ScriptedBackbone(
        lambda _, question, __: ["The liver is red." if "colour" in question else ANSWER] * 21
    )
    with serving(backbone, calibration=path, **KEYS) as client:
        ann = Reviewer(client, "ann")
        for number in range(8):
            ann.mark(decide(client, COLOUR, f"op{number}")["id"], "right")
            ann.mark(decide(client, QUESTION, f"op{number}")["id"], "wrong" if number > 4 else "right")
        states = {each["bound"]: each["state"] for each in standing(ann)["bounds"]}
        assert (states, standing(ann)["state"]) == ({"all": "kept", "location": "broken"}, "broken")
        assert decide(client)["reasons"] == ["promise_broken"]
        assert (decide(client, COLOUR)["answer"], "certificate" in decide(client, COLOUR)) == (
            "The liver is red.",
            True,
        )
        assert_tallies_are_lists(ann)

        setup = client.service.startup.gate.setup
        parts = [
            Evidence(it, said, (said,) * 20)
            for it, said in [(COLOUR, "The liver is red."), (QUESTION, ANSWER)]
        ]
        joined, policy = replace(parts[0], parts=tuple(parts)), setup.policies.for_texts()
        for broken, reasons in [((), []), ({"location"}, ["promise_broken"])]:
            (request := Request(policy)).promise.broken.update(broken)
            made = gate_path.score(joined, request, setup.models.aligners)
            assert made.decision.reasons == reasons


def test_a_live_session_that_is_running_stops_at_its_next_frame(tmp_path):
    gate = weightless_gate(calibration=promised(tmp_path))
    with serving(gate=gate, calibration=promised(tmp_path), **KEYS) as client, gate.session() as session:
        session.watch("grasper", QUESTION)
        assert [session.decide(tissue(step), step / 2)[0] for step in range(5)][-1].answer == ANSWER
        for number in range(4):
            Reviewer(client, "ann").mark(decide(client, case=f"op{number}")["id"], "wrong")
        client.service.check_certificate()
        [shown] = session.decide(tissue(5), 2.5)
        assert (shown.answer, shown.reasons) == (None, ["promise_broken"])


def test_a_gate_without_a_service_obeys_the_store_now_and_later(tmp_path, store, configuration, monkeypatch):
    def reply(_, question, __):
        return ["" if "now" in question else ANSWER] * 21

    monkeypatch.setattr("vqagate.review.broken_bounds._SECONDS_BETWEEN_READS", 0.05)
    monkeypatch.setattr(wiring, "build_backbone", lambda _: ScriptedBackbone(reply))
    settings = {"calibration": promised(tmp_path, configuration=bound_part(configuration, False)), **store}
    with serving(sure_or_split(), **settings, **KEYS) as client, Gate(**settings) as running:
        assert running.ask(tissue(0), QUESTION).answer == ANSWER
        for each in fill(client, operations(4, 1)):
            Reviewer(client, "ann").mark(each, "wrong")
        client.service.check_certificate()
        assert eventually(lambda: running.ask(tissue(0), QUESTION).reasons) == ["promise_broken"]
    with Gate(**settings) as later:
        stopped, vetoed = (later.ask(tissue(0), it) for it in (QUESTION, f"{QUESTION} now"))
    assert (stopped.reasons, vetoed.certificate) == (["promise_broken"], None)
    assert "promise_broken" not in vetoed.reasons


def test_a_promise_that_broke_after_a_backup_stays_broken_when_that_is_restored(tmp_path):
    store, backup = {"data_dir": tmp_path / "data"}, tmp_path / "backup"
    settings = {"calibration": promised(tmp_path), **store, **KEYS}
    with serving(sure_or_split(), **settings) as client:
        decided = fill(client, operations(4, 1))
        on(store, "backup", "--out", backup)
        for each in decided:
            Reviewer(client, "ann").mark(each, "wrong")
        client.service.check_certificate()
    on(store, "restore", backup, "--yes")
    with serving(sure_or_split(), **settings) as client:
        assert Reviewer(client, "ann").get("counts").json()["reviewed"] == 0
        assert decide(client)["reasons"] == ["promise_broken"]


def test_a_gate_without_a_service_makes_no_store_and_refuses_a_damaged_one(tmp_path, configuration):
    path, data = promised(tmp_path, configuration=bound_part(configuration, False)), tmp_path / "data"
    with Gate(calibration=path, data_dir=data) as gate:
        assert (gate.ask(tissue(0), QUESTION).answer, data.exists()) == (ANSWER, False)
    data.mkdir()
    (data / "audit.sqlite3").write_text("This is no database at all.")
    with pytest.raises(SetupError, match="whether the calibration's promise is broken"):
        Gate(calibration=path, data_dir=data)


@pytest.fixture
def impatient(monkeypatch):
    """Reviews are read often, and trusted briefly."""
    monkeypatch.setattr("vqagate.review.broken_bounds._SECONDS_BETWEEN_READS", 0.02)
    monkeypatch.setattr("vqagate.server.housekeeping._REVIEW_SECONDS", 0.02)
    monkeypatch.setattr("vqagate.core.promise_state._SECONDS_TRUSTED", 0.5)


@contextmanager
def moved_away(file):
    kept = file.rename(file.with_name("away"))
    yield
    kept.replace(file)


@contextmanager
def damaged(file):
    with moved_away(file):
        file.write_text("This is no database at all.")
        yield


def raising(_):
    return patch("vqagate.review.broken_bounds.read_broken", side_effect=RuntimeError)


@contextmanager
def hanging(_):
    released = threading.Event()
    with patch("vqagate.review.broken_bounds.read_broken", lambda *_: released.wait(60) and {}):
        yield
    released.set()


@pytest.mark.parametrize("fault", [moved_away, damaged, raising, hanging])
def test_a_gate_without_a_service_abstains_while_it_cannot_read_the_reviews(
    tmp_path, configuration, impatient, fault
):
    path, data = promised(tmp_path, configuration=bound_part(configuration, False)), tmp_path / "data"
    with serving(data_dir=data):
        pass
    with Gate(calibration=path, data_dir=data) as gate, gate.session() as session:
        session.watch("grasper", QUESTION)
        steps = itertools.count()

        def shown():
            return session.decide(tissue(step := next(steps)), step / 2)[0]

        assert eventually(lambda: shown().answer) == ANSWER
        with fault(data / "audit.sqlite3"):
            time.sleep(1)  # a reading that began before the fault may still end well
            assert eventually(lambda: gate.ask(tissue(0), QUESTION).reasons) == ["promise_unchecked"]
            assert shown().reasons == ["promise_unchecked"]
        assert eventually(lambda: gate.ask(tissue(0), QUESTION).answer) == ANSWER


def test_the_service_abstains_while_its_monitor_fails(impatient, gate):
    client, _ = gate
    assert eventually(lambda: decide(client)["answer"]) == ANSWER
    with patch("vqagate.review.certificate_watch.read_operations", side_effect=RuntimeError):
        assert eventually(lambda: decide(client)["reasons"]) == ["promise_unchecked"]
        assert metric(client, "vqagate_certificate_broken") == 0
    assert eventually(lambda: decide(client)["answer"]) == ANSWER


def test_a_gate_without_a_promise_never_lapses(monkeypatch):
    monkeypatch.setattr("vqagate.core.promise_state._SECONDS_TRUSTED", -1)
    with serving() as client:
        client.service.check_certificate()
        assert decide(client)["answer"] == ANSWER


def test_a_calibration_that_states_no_bound_promises_nothing_and_says_why(tmp_path):
    calibration().write(path := tmp_path / "calibration.json")
    with serving(calibration=path, **KEYS) as client:
        found = standing(Reviewer(client, "ann"))
    assert (found["is_promised"], found["certificate"], "states no bound" in found["note"]) == (
        False,
        None,
        True,
    )


def test_from_the_queue_to_a_promise_and_from_its_breaking_to_the_next(tmp_path, monkeypatch):
    """At first the answers with three dissenting samples are right, and later they are wrong."""
    monkeypatch.setenv("VQAGATE_DATA_DIR", str(data := tmp_path / "data"))
    out, generator, dissent = tmp_path / "calibration.json", np.random.default_rng(0), {}

    def reply(_, question, __):
        count = int(question.split()[-1]) if question[-1].isdigit() else 0
        return [ANSWER] * (21 - count) + [OPPOSITE] * count

    def operate(client, cases):
        for case in cases:
            for count in generator.permutation([0] * 11 + [3] * 11 + [9] * 4):
                dissent[decide(client, f"{QUESTION} {count}", case)["id"]] = count

    def review(ann, wrong_from, until):
        while not until(standing(ann)):
            for _ in range(min(10, max(1, standing(ann)["needed"]["reviews"]))):
                ann.mark(handed := ann.next()["id"], "wrong" if dissent[handed] >= wrong_from else "right")

    def calibrate(ann, name):
        run, configuration = tmp_path / name, standing(ann)["configuration"]
        assert "unmarked ones" in command("export", "--out", run, "--configuration", configuration)
        output = command("calibrate", run, "--max-risk", 0.2, "--promise", "average", "--out", out)
        assert ("more reviews" in output, "left out" in output) == (False, False)
        return run

    with serving(ScriptedBackbone(reply), policy="guarded", data_dir=data, **KEYS) as client:
        operate(client, ["a", "b", "c", "d"])
        review(ann := Reviewer(client, "ann"), 9, lambda found: not found["needed"]["reviews"])
        run = calibrate(ann, "first.jsonl")
        reviewed = ann.get("counts").json()["reviewed"]
    report = " ".join(command("evaluate", run, "--out", tmp_path / "report", "--methods", "gate").split())
    assert json.loads((tmp_path / "report/metrics.json").read_text())["rows"] == reviewed < len(dissent)
    assert "favours answers of low risk" in report

    with serving(ScriptedBackbone(reply), calibration=out, data_dir=data, **KEYS) as client:
        operate(client, ["e", "f", "g", "h", "i", "j", "k", "l"])
        review(ann := Reviewer(client, "ann"), 3, lambda found: found["state"] == "broken")
        assert decide(client, case="e")["reasons"] == ["promise_broken"]
        dissent[ann.listed(reason="promise_broken")[0]] = 0
        review(ann, 3, lambda found: not found["needed"]["reviews"])
        calibrate(ann, "second.jsonl")
        # Not the service's own, whose thread could take the request and still be at work.
        renewal = Renewal(lambda: client.service.settings)
        renewal.is_asked_for = True
        renewal.check(client.service)
        assert (standing(ann)["state"], metric(client, "vqagate_certificate_broken")) == ("open", 0)
        assert [decide(client, f"{QUESTION} {count}")["reasons"] for count in (0, 3)] == [
            [],
            ["risk_too_high"],
        ]
