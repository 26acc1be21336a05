"""What a service meets in a year: a hung model, renewals, and callers that hog it."""

import json
import re
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.calibrations import calibration
from tests.support.service import (
    WEIGHTLESS,
    ask,
    bearer,
    environment,
    eventually,
    metric,
    serve_command,
    serving,
    unfinished_request,
)
from tests.support.video import live
from tests.support.weightless import ANSWER, QUESTION, word_aligners
from vqagate import limits
from vqagate.config.loading import load_settings
from vqagate.core.errors import InputError
from vqagate.server.bodies import require_few_values
from vqagate.server.renewal import Renewal


def test_a_hung_worker_ends_the_process_so_that_it_is_restarted(tmp_path):
    with serve_command(tmp_path / "log", environment(stuck_seconds=0.2), WEIGHTLESS) as (process, client):
        assert ask(client, question="Will it hang?", headers={"X-Deadline-Ms": "500"}).status_code == 504
        assert process.wait(30) == 1
    assert "worker_lost" in (tmp_path / "log").read_text()


def test_keys_and_a_calibration_are_renewed_under_load_and_bad_ones_change_nothing(tmp_path, brisk):
    file, config = tmp_path / "calibration.json", tmp_path / "settings.toml"

    def renew(threshold=None, **keys):
        if threshold:
            calibration(thresholds={"all": threshold}, configuration={"samples": 20}).write(file)
        lines = {"profile": "cpu", "data_dir": str(tmp_path), "calibration": str(file), **keys}
        config.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in lines.items()))

    renew(0.3, api_keys="old,both")
    renewal, stop = Renewal(partial(load_settings, config), config), threading.Event()
    with (
        serving(renewal=renewal, data_dir=tmp_path, calibration=file, api_keys="old,both") as client,
        live(client, QUESTION, additional_headers=bearer("old")) as revoked,
        live(client, QUESTION, additional_headers=bearer("both")) as session,
        ThreadPoolExecutor(1) as pool,
    ):
        reply = partial(ask, client, headers=bearer("both"))
        load = pool.submit(lambda: [reply().json() for _ in iter(stop.is_set, True)])
        try:
            renew(0.4, api_keys="both,new")
            eventually(lambda: reply().json()["risk"]["threshold"] == 0.4)
            assert [ask(client, headers=bearer(key)).status_code for key in ("old", "new")] == [401, 200]
            assert revoked.show()["code"] == "key_invalid"
            assert [session.show() for _ in range(3)][-1]["risk"]["threshold"] == 0.4
            for spoil in (
                renew,
                lambda: file.write_text("{"),
                lambda: calibration(configuration={"samples": 9}).write(file),
            ):
                spoil()
                eventually(lambda: metric(client, "vqagate_renewal_failing") == 1)
                assert (reply().json()["risk"]["threshold"], ask(client).status_code) == (0.4, 401)
                renew(0.4, api_keys="both,new")
                eventually(lambda: metric(client, "vqagate_renewal_failing") == 0)
        finally:
            stop.set()
        for each in load.result():
            recorded = client.service.trail.get(each["id"]).configuration
            assert (each["answer"], each["risk"]["threshold"]) == (ANSWER, recorded["risk_threshold"])


def test_a_question_gets_its_turn_inside_a_long_score_and_changes_nothing_of_it():
    aligners, permits = word_aligners(), threading.Semaphore(0)
    logits = aligners["entailment"].logits
    aligners["entailment"].logits = lambda pairs: (
        (len(str(pairs)) < 999 or permits.acquire(timeout=20)) and logits(pairs)
    )
    body = {"question": QUESTION, "answer": ANSWER, "samples": [f"w{it} top " * 200 for it in range(20)]}
    with serving(aligners=aligners, max_pending=1) as client, ThreadPoolExecutor(2) as pool:
        worker, score = client.service.startup.gate.worker, partial(client.post, "/v1/score", json=body)
        scoring = pool.submit(score)
        eventually(lambda: worker._running)
        asking = pool.submit(ask, client)
        eventually(lambda: worker._waiting or asking.done())
        permits.release()
        assert asking.result().json()["answer"] == ANSWER
        assert not scoring.done()
        permits.release(999)
        assert scoring.result().json()["uncertainty"] == score().json()["uncertainty"]


@pytest.mark.parametrize("route", ["/v1/ask", "/v1/score", "/v1/chat/completions"])
def test_a_body_of_very_many_values_is_refused_unparsed(route):
    with serving() as client:
        for body in ({"image": [[[0, 0, 0]] * 200] * 200}, dict.fromkeys(map(str, range(60_000)), 0)):
            assert "more than 50000 values" in client.post(route, json=body).text


@given(st.lists(st.text('",[\\a', max_size=40), max_size=5))
def test_marks_inside_strings_are_not_counted_and_those_outside_are(texts):
    require_few_values(json.dumps(texts).encode(), 12)
    with pytest.raises(InputError):
        require_few_values(json.dumps([*texts, *[0] * 12]).encode(), 12)


def test_a_refused_body_is_discarded_at_a_set_rate_and_its_connection_goes_on(monkeypatch):
    body = b"[" + b"0," * (12 * limits.MIB) + b"0]"
    with serving() as client:
        with unfinished_request(client, body=body, length=len(body)) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
            assert re.findall(rb"HTTP/1.1 (\d+)", connection.makefile("rb").read()) == [b"422", b"200"]
        monkeypatch.setattr(limits, "REFUSED_BODY_RATE", 1)
        with unfinished_request(client, body=body[: 2 * limits.MIB], length=len(body)) as connection:
            assert connection.recv(12) == b"HTTP/1.1 422"
            connection.settimeout(1)
            with pytest.raises(TimeoutError):
                connection.sendall(body[2 * limits.MIB :])
            assert ask(client).json()["answer"] == ANSWER


def is_closed(connection):
    try:
        while connection.recv(9999):
            pass
    except ConnectionResetError:
        pass
    return True


def test_a_connection_that_never_finishes_a_request_is_closed(monkeypatch):
    monkeypatch.setattr(limits, "HEADERS_SECONDS", 0.5)
    with serving(api_keys="c") as client, ExitStack() as stack:
        address = ("127.0.0.1", client.base_url.port)
        idle = [stack.enter_context(socket.create_connection(address, 4)) for _ in range(3)]
        idle[1].sendall(b"GET /healthz HTTP/1.1\r\nHost: ")
        idle[2].sendall(b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\nGET /")
        idle.append(stack.enter_context(unfinished_request(client, body=b"{")))
        with live(client, QUESTION, additional_headers=bearer("c")) as session:
            assert all(map(is_closed, idle))
            time.sleep(0.1)
            assert session.show()["type"] == "decision"


def test_the_oldest_idle_connection_makes_room(monkeypatch):
    monkeypatch.setattr(limits, "MAX_IDLE_CONNECTIONS", 8)
    with serving() as client, ExitStack() as stack:
        idle = []
        for _ in range(20):
            idle.append(stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port), 4)))
            assert client.get("/healthz").is_success
        assert all(map(is_closed, idle[:12]))


def test_a_threshold_that_is_meant_for_another_method_waits_for_the_restart():
    with serving(method="snne") as client:
        edited = client.service.settings.model_copy(update={"method": "dse", "threshold": 0.5})
        (renewal := Renewal(lambda: edited)).is_asked_for = True
        renewal.check(client.service)
        assert not renewal.is_asked_for
        assert ask(client).json()["uncertainty"]["threshold"] == -3.5
