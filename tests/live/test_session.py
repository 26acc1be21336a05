import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import vqagate
from tests.support.service import eventually
from tests.support.video import OTHER, SIZE, reading_the_scene, tissue
from tests.support.weightless import ANSWER, QUESTION, SCATTERED, ScriptedBackbone, weightless_gate
from vqagate.core.errors import InputError
from vqagate.live.scheduler import Scheduler

FAST = "Where is the grasper now?"


def opened(backbone=None, **settings):
    session = weightless_gate(backbone or reading_the_scene(), **{"policy": "guarded"} | settings).session()
    session.watch("grasper", QUESTION)
    session.decide(tissue(), 0)
    return session


def held_back():
    """A backbone that answers one frame for each permit."""
    permits, backbone = threading.Semaphore(0), reading_the_scene()
    reply = backbone.reply
    backbone.reply = lambda *asked: (asked[1] != QUESTION or permits.acquire(timeout=20)) and reply(*asked)
    return backbone, permits


def collecting(session):
    decisions = []
    threading.Thread(target=lambda: decisions.extend(session), daemon=True).start()
    return decisions


def test_a_decision_names_its_question_frame_and_life_and_keeps_its_id_while_it_stands():
    with opened() as session:
        assert session.watch("again", "And where is it?") == "Where is the grasper?"
        first, second = (session.decide(tissue(step), step / 2) for step in (1, 2))
    assert isinstance(session, vqagate.Session)
    assert isinstance(first[0], vqagate.LiveDecision)
    assert [(it.watch, it.question, it.time, it.answer) for it in second] == [
        ("grasper", QUESTION, 1, ANSWER),
        ("again", "Where is the grasper?", 1, ANSWER),
    ]
    assert first[0].id == second[0].id != second[1].id
    assert second[0].age_ms > 0 < second[0].expires_ms
    assert second[0].signals["steadiness"] == 0


@pytest.mark.parametrize("frame", [Image.new("RGB", SIZE), tissue()])
def test_a_black_or_frozen_stream_never_reaches_the_backbone(frame):
    with opened(backbone := reading_the_scene()) as session:
        decisions = [session.decide(frame, step / 2)[0] for step in range(1, 6)]
    assert {tuple(each.reasons) for each in decisions} == {("no_view",)}
    assert backbone.calls == []


@pytest.mark.parametrize("policy", ["guarded", "paper"])
@pytest.mark.parametrize("against", [[ANSWER, *SCATTERED], [OTHER] * 21, [""] * 21])
def test_a_frame_that_speaks_against_the_answer_withdraws_it(policy, against):
    script = []
    backbone = ScriptedBackbone(lambda _, question, __: script[-1] if question == QUESTION else ["yes"])
    with opened(backbone, policy=policy) as session:
        shown = []
        for step, texts in enumerate([*[[ANSWER] * 21] * 2, against, *[[ANSWER] * 21] * 2], 1):
            script.append(texts)
            shown += session.decide(tissue(step), step / 2)
    assert [each.answer for each in shown] == [ANSWER, ANSWER, None, None, ANSWER]


def test_a_frame_that_is_a_little_less_sure_keeps_the_answer_and_says_so():
    script = [[ANSWER] * 21]
    backbone = ScriptedBackbone(lambda _, question, __: script[-1] if question == QUESTION else ["yes"])
    with opened(backbone) as session:
        assert session.decide(tissue(1), 0.5)[0].held_ms == 0
        script.append([ANSWER] * 16 + [OTHER] * 5)
        [decision] = session.decide(tissue(2), 1)
    assert (decision.answer, decision.held_ms) == (ANSWER, 500)


def test_the_newest_frame_wins_and_a_reused_buffer_does_not_change_it(patient):
    backbone, permits = held_back()
    with opened(backbone) as session:
        decisions, buffer = collecting(session), np.array(tissue(1))
        session.offer(buffer, 1)
        eventually(lambda: backbone.calls)
        for step in range(2, 9):
            buffer[:] = tissue(step)
            session.offer(buffer, step)
        buffer[:] = 0
        permits.release(9)
        eventually(lambda: len(decisions) >= 2)
    assert [(each.time, each.answer) for each in decisions[:2]] == [(1, ANSWER), (8, ANSWER)]


def test_a_cut_withdraws_the_answer_while_the_model_is_busy_and_its_late_answer_is_dropped(patient):
    backbone, permits = held_back()
    with opened(backbone) as session:
        decisions = collecting(session)
        permits.release()
        session.offer(tissue(1), 0.5)
        eventually(lambda: decisions)
        session.offer(tissue(2), 1)
        eventually(lambda: sum(call[1] == QUESTION for call in backbone.calls) == 2)
        session.offer(tissue(scene=1), 1.5)
        assert eventually(lambda: decisions[1:])[0].reasons == ["scene_changed"]
        permits.release(2)
        eventually(lambda: decisions[2:])
    assert [(each.time, each.answer) for each in decisions[:3]] == [(0.5, ANSWER), (1.5, None), (1.5, OTHER)]


def test_a_renewal_loses_no_withdrawal():
    scheduler = Scheduler(engine := weightless_gate().engine)
    for name in "ab":
        scheduler.watch(name, QUESTION, case=None)
    scheduler.decide(tissue(), 0)
    assert [each.answer for each in scheduler.decide(tissue(1), 0.5)] == [ANSWER, ANSWER]
    scheduler.take(lambda: Image.new("RGB", SIZE), 1)
    first = scheduler.next_shown()
    scheduler.move_to(engine)
    second = scheduler.next_shown(waits_for_frames=False)
    assert [(it.decision.watch, it.decision.view) for it in (first, second)] == [("a", "dark"), ("b", "dark")]


def test_a_stalled_stream_withdraws_the_answer_once():
    with opened() as session:
        session.offer(tissue(1), 0.5)
        answer, withdrawal = next(session), next(session)
        threading.Timer(0.1, session.close).start()
        assert list(session) == []
    assert (answer.answer, withdrawal.reasons) == (ANSWER, ["stalled"])


def test_an_answer_that_comes_too_late_is_not_shown():
    slow = ScriptedBackbone(lambda *_: time.sleep(0.15) or [ANSWER] * 21)
    with opened(slow, max_age_seconds=0.1) as session:
        assert session.decide(tissue(1), 0.5)[0].reasons == ["expired"]


def test_a_failing_model_withdraws_the_answer_and_is_not_quoted():
    with opened(backbone := reading_the_scene()) as session:
        assert session.decide(tissue(1), 0.5)[0].answer
        backbone.reply = lambda *_: int("the patient's name")
        [decision] = session.decide(tissue(2), 1)
    assert decision.reasons == ["gate_failed"]
    assert "patient" not in decision.model_dump_json()


def test_bad_input_is_refused_and_the_session_goes_on():
    with opened() as session:
        for number in range(7):
            session.watch(str(number), QUESTION)
        for refused in (
            lambda: session.watch("ninth", QUESTION),
            lambda: session.watch("", QUESTION),
            lambda: session.watch("0", "?"),
            lambda: session.unwatch("unknown"),
            lambda: session.decide(b"no image", 1),
            lambda: session.offer(tissue(), float("nan")),
        ):
            with pytest.raises(InputError):
                refused()
        assert [each.answer for each in session.decide(tissue(1), 1)] == [ANSWER] * 8


def test_no_answer_comes_back_beside_a_stream_that_has_stalled(monkeypatch):
    monkeypatch.setattr("vqagate.live.clock._LEAST_PATIENCE_SECONDS", 0.3)
    backbone, permits = held_back()
    with opened(backbone) as session:
        decisions = collecting(session)
        session.offer(tissue(1), 0.5)
        eventually(lambda: backbone.calls)
        session.offer(tissue(2), 1)
        permits.release()
        eventually(lambda: decisions and decisions[-1].reasons == ["stalled"])
        permits.release()
        time.sleep(0.3)
    assert [each.answer for each in decisions] == [ANSWER, None]


def in_two_lanes(general, fast):
    """An engine whose specialist takes FAST."""
    slow, own = weightless_gate(general).engine, weightless_gate(fast).engine
    specialist = replace(
        own, setup=replace(own.setup, policy=replace(own.setup.policy, answered_by="specialist"))
    )
    return SimpleNamespace(
        setup=slow.setup,
        engines=[specialist, slow],
        keeps_alive=own,
        for_question=lambda question: specialist if question == FAST else slow,
    )


def test_a_slow_model_s_lane_holds_up_no_other_and_keeps_its_own_frame(patient):
    slow, permits = held_back()
    with vqagate.Session(in_two_lanes(slow, reading_the_scene())) as session:
        session.watch("slow", QUESTION)
        session.watch("fast", FAST)
        session.decide(tissue(), 0)
        decisions = collecting(session)

        def times(name):
            return [each.time for each in decisions if each.watch == name and each.answer]

        for step in range(1, 6):
            session.offer(tissue(step), step)
            eventually(lambda step=step: step in times("fast"))
        assert times("slow") == []
        permits.release(2)
        eventually(lambda: times("slow") == [1, 5])
        session.offer(tissue(scene=1), 6)
        eventually(lambda: sum(each.reasons == ["scene_changed"] for each in decisions) == 2)
        eventually(lambda: 6 in times("fast"))
        permits.release()


def test_each_lane_s_answers_live_by_its_own_pace(patient, monkeypatch):
    monkeypatch.setattr("vqagate.live.clock._LEAST_PATIENCE_SECONDS", 0)
    backbone, permits = held_back()
    with vqagate.Session(in_two_lanes(backbone, ScriptedBackbone())) as session:
        session.watch("fast", FAST)
        session.watch("slow", QUESTION)
        session.decide(tissue(), 0)
        session.offer(tissue(1), 1)
        answers = (each for each in session if each.answer)
        fast = next(answers)
        threading.Timer(0.2, permits.release).start()
        slow = next(answers)
    assert (fast.answered_by, slow.answered_by) == ("specialist", "backbone")
    assert slow.expires_ms > fast.expires_ms + 400


def test_decisions_keep_the_order_of_the_questions():
    with opened() as session:
        session.watch("unclear", "And the other one?")
        assert [each.watch for each in session.decide(tissue(1), 1)] == ["grasper", "unclear"]
