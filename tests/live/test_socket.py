import base64
import json
import signal
import threading
from contextlib import suppress
from functools import partial

import pytest
from PIL import Image
from sqlalchemy import func, select
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.images import encoded
from tests.support.service import (
    WEIGHTLESS,
    ask,
    bearer,
    environment,
    eventually,
    metric,
    serve_command,
    serving,
)
from tests.support.video import OTHER, SIZE, live, reading_the_scene, tissue
from tests.support.weightless import ANSWER, QUESTION, ScriptedBackbone
from vqagate import limits
from vqagate.core.errors import StoreError
from vqagate.store import Filter
from vqagate.store.schema import frames

pytestmark = pytest.mark.usefixtures("patient")


def refusal(client, **options):
    with pytest.raises(InvalidStatus) as refused, live(client, **options):
        pass
    return refused.value.response.status_code, json.loads(refused.value.response.body)["code"]


def test_each_change_is_on_record_before_it_is_shown_and_only_frames_with_a_view_are_kept():
    face = Image.new("RGB", SIZE, (224, 172, 140))
    with serving(reading_the_scene(), keep_frames=True) as client:
        with live(client, QUESTION, additional_headers={"X-Case-ID": "op 1"}) as session:
            for frame in [*[None] * 5, face, face, None]:
                decision = session.show(frame)
                stored = partial(client.service.trail.get, decision["id"])
                # A withdrawal alone does not wait for its record.
                record = stored() if decision["answer"] else eventually(stored)
                assert record.reply["answer"] == decision["answer"]
            session.socket.send(encoded(tissue(scene=1)))
            last = session.until(lambda message: message["answer"] == OTHER)
        stored = client.service.trail.find(Filter(order="oldest", case="op 1"))
        assert [(each.reply["answer"], each.has_frame) for each in stored if each.reply["answer"]] == [
            (ANSWER, True),
            (ANSWER, True),
            (OTHER, True),
        ]
        assert len(stored) < 8
        with client.service.trail.engine.connect() as connection:
            assert connection.scalar(select(func.count()).select_from(frames)) == 3
        assert {"watch", "question", "time", "age_ms", "expires_ms", "regions"} <= last.keys()
        assert metric(client, "vqagate_decisions_total", route="/v1/live", outcome="answer") == 6
        eventually(lambda: metric(client, "vqagate_live_sessions") == 0)


def test_what_cannot_be_recorded_is_not_shown(monkeypatch):
    def refuse(*_):
        raise StoreError("The disk is full.")

    with serving() as client, live(client, QUESTION) as session:
        session.show()
        with monkeypatch.context() as patch:
            patch.setattr(client.service.trail, "record", refuse)
            assert [session.show()["code"] for _ in range(2)] == ["audit_failed"] * 2
        assert client.service.trail.get(session.show()["id"]).reply["answer"] == ANSWER


def test_a_bad_message_is_answered_without_an_echo_and_does_not_end_the_session():
    cut_short = encoded(tissue(), "JPEG")[:3000]
    with serving() as client, live(client, QUESTION) as session:
        for message, code in [
            (b"SECRET", "image_format_unknown"),
            (cut_short, "image_damaged"),
            ("SECRET", "body_malformed"),
            ('["SECRET"]', "field_invalid"),
            ('{"type": "SECRET"}', "field_invalid"),
            ('{"type": "frame", "image": "SECRET?", "time": 1}', "image_not_base64"),
            ('{"type": "frame", "image": "", "time": NaN}', "field_invalid"),
            ('{"type": "frame", "image": "", "SECRET": 1}', "field_unknown"),
            (json.dumps({"type": "frame", "image": [[0]] * 1000}), "field_invalid"),
            ('{"type": "watch", "watch": "w", "question": " "}', "question_empty"),
        ]:
            session.socket.send(message)
            error = session.receive()
            assert (error["type"], error["code"]) == ("error", code)
            assert "SECRET" not in str(error)
        assert [session.show()["answer"] for _ in range(2)] == [None, ANSWER]


def test_keys_and_origins_apply():
    in_a_browser = {
        "subprotocols": ["vqagate", "vqagate.key." + base64.urlsafe_b64encode(b"k/?>").decode().rstrip("=")]
    }
    with serving(api_keys="k/?>", cors_origins="https://ui.example") as client:
        assert refusal(client) == refusal(client, additional_headers=bearer("no")) == (401, "key_invalid")
        assert refusal(client, origin="https://other.example", **in_a_browser) == (403, "origin_forbidden")
        for options in (
            {"additional_headers": bearer("k/?>")},
            {"origin": "https://ui.example", **in_a_browser},
        ):
            with live(client, QUESTION, **options) as session:
                assert client.service.trail.get(session.show()["id"]).caller
    with serving() as client:
        assert refusal(client, origin="https://other.example") == (403, "origin_forbidden")


def test_sessions_are_admitted_up_to_a_limit_and_only_when_the_gate_is_ready():
    loaded = threading.Event()
    with serving(before_load=lambda: loaded.wait(20), max_sessions=1) as client:
        assert refusal(client) == (503, "not_ready")
        loaded.set()
        eventually(lambda: client.get("/readyz").is_success)
        with live(client):
            assert refusal(client) == (503, "overloaded")
        eventually(lambda: metric(client, "vqagate_live_sessions") == 0)
        with live(client, QUESTION) as session:
            assert session.show()["type"] == "decision"


@pytest.mark.parametrize(
    ("limit", "value", "code"),
    [("LIVE_IDLE_SECONDS", 0.1, "session_idle"), ("MAX_LIVE_MESSAGE_BURST", 0.5, "rate_too_high")],
)
def test_a_silent_or_flooding_client_is_told_why_it_is_dropped(monkeypatch, limit, value, code):
    monkeypatch.setattr(limits, limit, value)
    with serving() as client, live(client) as session:
        with suppress(ConnectionClosed):  # a slow machine is idle before it begins
            session.send(type="watch", watch="a", question=QUESTION)
        assert session.receive()["code"] == code
        with pytest.raises(ConnectionClosed, match="1008"):
            session.receive()


def test_sessions_and_single_questions_take_turns_and_a_vanished_client_costs_nothing():
    permits = threading.Semaphore(0)
    backbone = ScriptedBackbone(lambda *_: permits.acquire(timeout=20) and [ANSWER] * 21)
    with serving(backbone) as client, live(client, "One?") as first, live(client, "Two?") as second:
        first.show(), second.show()
        waiting = client.service.startup.gate.worker._waiting
        for step in range(5, 10):
            first.socket.send(encoded(tissue(step)))
        eventually(lambda: backbone.calls)
        first.socket.send(encoded(tissue(11)))
        second.socket.send(encoded(tissue(5)))
        eventually(lambda: len(waiting) == 1)
        with live(client, "Gone?") as third:
            third.show()
            third.socket.send(encoded(tissue(5)))
            eventually(lambda: len(waiting) == 2)
        eventually(lambda: len(waiting) == 1)
        (asking := threading.Thread(target=ask, args=(client,))).start()
        eventually(lambda: len(waiting) == 2)
        permits.release(9)
        asking.join()
        eventually(lambda: len(backbone.calls) == 4)
    assert [question for _, question, _ in backbone.calls] == ["One?", "Two?", QUESTION, "One?"]


def test_stopping_the_service_closes_its_sessions_and_the_log_holds_no_question(tmp_path):
    with (
        serve_command(tmp_path / "log", environment(policy="paper"), WEIGHTLESS) as (process, client),
        live(client, QUESTION) as session,
    ):
        assert [session.show()["answer"] for _ in range(2)] == [None, ANSWER]
        process.send_signal(signal.SIGTERM)
        with pytest.raises(ConnectionClosed, match="1012"):
            session.until(lambda _: False)
        process.wait(15)
    assert "grasper" not in (log := (tmp_path / "log").read_text())
    assert '"level": "error"' not in log


def test_a_record_keeps_the_case_of_its_own_question_when_that_is_replaced_meanwhile():
    with serving() as client, live(client) as session:
        session.send(type="watch", watch="a", question=QUESTION, case="first")
        session.show()
        client.service.audit_writers.submit((release := threading.Event()).wait, 20)
        session.socket.send(encoded(tissue(5)))
        eventually(lambda: client.service.audit_writers._work_queue.qsize())
        session.send(type="watch", watch="a", question=QUESTION, case="second")
        session.send(type="unwatch", watch="unknown")
        assert session.receive()["code"] == "watch_unknown"
        release.set()
        session.step = 99
        assert client.service.trail.get(session.show()["id"]).case == "second"
        assert [each.case for each in client.service.trail.find(Filter(decision="answer"))] == [
            "second",
            "first",
        ]
