"""Slow links, slow readers and a slow store."""

import asyncio
import base64
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.images import encoded
from tests.support.service import eventually, serving
from tests.support.video import OTHER, PATIENCE, live, reading_the_scene, tissue
from tests.support.weightless import ANSWER, QUESTION
from vqagate.live import following
from vqagate.live.clock import Lag
from vqagate.server.live import pings
from vqagate.server.live.pings import RoundTrip


def lags(times, arrivals):
    lag = Lag()
    return np.array([lag.of(*each) for each in zip(times, arrivals, strict=True)])


TIMES = np.arange(0, 60, 0.125)


@pytest.mark.parametrize("share", [0.4, 0.9, 0.97, 0.99])
def test_a_link_that_carries_too_few_frames_makes_each_later(share):
    assert lags(TIMES + 1e6, 7 + TIMES / share) == pytest.approx(TIMES / share - TIMES, abs=0.07)


def test_a_backlog_is_late_until_it_has_drained():
    arrivals = np.where(TIMES < 10, TIMES, np.maximum(TIMES, 20 + (TIMES - 10) / 3))
    assert lags(TIMES, arrivals) == pytest.approx(arrivals - TIMES, abs=0.01)


@pytest.mark.parametrize(
    "times",
    [TIMES / 1.001, 9 * TIMES, TIMES % 7, TIMES // 1, 0 * TIMES],
    ids=["drift", "fast", "loop", "coarse", "none"],
)
def test_a_sender_s_own_clock_is_no_lag(times):
    assert lags(times, TIMES + np.random.default_rng(0).uniform(0, 0.03, len(TIMES))).max() < 0.06


@pytest.mark.parametrize("growth", [0.05, 1.5, 1000], ids=["slowly", "quickly", "at once"])
def test_a_lag_that_a_full_queue_holds_steady_is_never_forgotten(growth):
    times = np.arange(0, 3600, 0.5)
    late = np.minimum(growth * times, 4)
    assert lags(times, times + late) == pytest.approx(late, abs=0.02)


def test_a_stream_on_a_slow_link_is_late_and_is_left_once_it_stays_so(monkeypatch):
    """The link carries 80% of it, so each frame has to be waited for."""
    now = [0.0]
    monkeypatch.setattr(following, "monotonic", lambda: now[0])

    def frames():
        for time in TIMES:
            now[0] = time / 0.8
            yield SimpleNamespace(time=time)

    video = SimpleNamespace(frames=frames)
    found = {frame.time: late for frame, late in following._as_they_come(video)}
    assert (found[4], max(found), video.damage) == (pytest.approx(1, abs=0.01), 6, "it fell too far behind")


def send_frame(session, step, at, scene=0):
    session.send(type="frame", image=base64.b64encode(encoded(tissue(step, scene))).decode(), time=at)


@pytest.mark.parametrize(("late", "answer"), [(5, ANSWER), (500, None)])
def test_a_late_frame_s_lag_is_in_the_age_and_comes_off_the_life(monkeypatch, patient, late, answer):
    monkeypatch.setattr(Lag, "of", lambda _, time, now: late if time > 1 else 0)
    with serving() as client, live(client, QUESTION) as session:
        *_, prompt, decision = (session.show() for _ in range(3))
    assert (decision["answer"], decision["age_ms"] >= 1000 * late) == (answer, True)
    if answer:
        assert decision["expires_ms"] <= 1000 * (PATIENCE - late) < prompt["expires_ms"]
    else:
        assert "frames arrive 500.0 s later than their time" in decision["message"]


def test_a_slow_reader_gets_the_newest_decision_although_its_library_reads_ahead(patient):
    backbone = reading_the_scene()
    with serving(backbone) as client, live(client, QUESTION) as session:
        session.show()
        for step in range(2, 22):
            send_frame(session, step, step)
            eventually(lambda step=step: len(backbone.calls) == step - 1)
        times = []
        session.until(lambda message: times.append(message["time"]) or message["time"] == 21)
    assert len(times) <= 3  # the one that the library held, and at most two that were the newest in turn


def test_no_answer_is_sent_to_a_client_that_is_behind_and_a_delay_counts_for_as_long_again(monkeypatch):
    now, pongs = [0.0], []
    monkeypatch.setattr(pings, "time", SimpleNamespace(monotonic=lambda: now[0]))

    def pong(at):
        now[0] = at
        pongs.pop()()

    async def measured():
        trip = RoundTrip(SimpleNamespace(scope={"extensions": {"vqagate.ping": pongs.append}}))
        monkeypatch.setattr(pings, "_PATIENCE_SECONDS", 0)
        found = [await trip.seconds()]
        monkeypatch.setattr(pings, "_PATIENCE_SECONDS", PATIENCE)
        for at in (2, 3.5, 4):
            asyncio.get_running_loop().call_soon(pong, at)
            found.append(await trip.seconds())
        return found

    assert asyncio.run(measured()) == [None, 2, 2, 0.5]


def test_an_answer_that_would_expire_on_its_way_goes_out_as_an_abstention(monkeypatch, patient):
    delay = [0.0]

    async def seconds(_):
        return delay[0]

    monkeypatch.setattr(RoundTrip, "seconds", seconds)
    with serving() as client, live(client, QUESTION) as session:
        session.show()
        shown = []
        for delay[0] in (0, 2, 2 * PATIENCE, 0):
            shown.append(session.show())
        assert [each["answer"] for each in shown] == [ANSWER, ANSWER, None, ANSWER]
        assert shown[1]["age_ms"] > 2000
        assert shown[1]["expires_ms"] < 1000 * (PATIENCE - 2)
        assert (shown[2]["reasons"], shown[2]["claims"]) == (["expired"], [])
        assert len({client.service.trail.get(each["id"]).id for each in shown}) == 3


@contextmanager
def locked_store(client):
    client.service.audit_writers.submit((release := threading.Event()).wait, 60)
    try:
        yield
    finally:
        release.set()


def test_a_withdrawal_does_not_wait_for_the_store_and_the_next_answer_does(patient):
    with serving(reading_the_scene()) as client, live(client, QUESTION) as session:
        assert [session.show()["answer"] for _ in range(2)] == [None, ANSWER]
        with locked_store(client):
            withdrawal = session.show(scene=1)
            with suppress(TimeoutError):
                pytest.fail(str(session.receive(timeout=0.3)))
        assert (withdrawal["reasons"], session.receive()["answer"]) == (["scene_changed"], OTHER)
        assert client.service.trail.get(withdrawal["id"]).reply["reasons"] == ["scene_changed"]


def test_an_answer_is_withdrawn_while_the_one_that_replaces_it_waits_for_the_store(monkeypatch, patient):
    monkeypatch.setattr("vqagate.server.live.outbox._REPLACING_SECONDS", 0)
    with serving(backbone := reading_the_scene()) as client, live(client, QUESTION) as session:
        assert [session.show()["answer"] for _ in range(2)] == [None, ANSWER]
        backbone.reply, session.step = lambda *_: [OTHER] * 21, 6
        with locked_store(client):
            assert session.show()["answer"] is None
        assert session.receive()["answer"] == OTHER
