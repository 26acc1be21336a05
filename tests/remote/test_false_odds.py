"""Servers whose `logprobs` are not the model's own odds, and one that draws a sample at a time."""

import math
from contextlib import closing, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from tests.support.images import scene
from tests.support.model_server import model_server
from tests.support.service import eventually
from tests.support.weightless import weightless_gate
from vqagate.config.settings import Settings
from vqagate.models.remote import RemoteBackbone
from vqagate.models.remote.dialect import Dialect

BLEEDING = "Is there bleeding?"
STORY = {"Once": 0.4, "In": 0.25, "The": 0.15, "A": 0.1, "There": 0.1}


def own(chances, body):
    return chances


def tempered(chances, temperature):
    best = max(chances.values())
    powers = {word: (it / best) ** (1 / temperature) for word, it in chances.items()}
    return {word: it / sum(powers.values()) for word, it in powers.items()}


def sglang(chances, body):
    """It takes temperature 0 for a top-k of 1 at temperature 1."""
    return tempered(chances, body["temperature"] or 1)


def always_tempered(chances, body):
    return tempered(chances, max(body["temperature"], 0.01))


def after_top_p(chances, body):
    kept = {}
    for word, chance in chances.items():
        if sum(kept.values()) < body["top_p"] and len(kept) < body["top_k"]:
            kept[word] = chance
    return tempered(kept, 1)


def logprobs(distort, sure, has_odds=lambda place: True, story=STORY):
    """Each word of a reply is a token. The model gives `sure` to a "No", and to the "left" of a sentence."""

    def listed(word, chance):
        return {"token": word, "logprob": math.log(chance) if chance else -9999}

    def of(body, said):
        steps = []
        for place, word in enumerate(said.replace(" ", "\0 ").replace(",", "\0,").split("\0")):
            rival = {"No": "Yes", " left": " right"}.get(word)
            usual = {word: sure, rival: 1 - sure} if rival else {word: 0.99999, "~": 0.00001}
            chances = distort(story if word == "Once" else usual, body)
            rivals = [listed(*each) for each in chances.items()]
            step = listed(word, chances[word]) | {"top_logprobs": rivals}
            steps.append(step if has_odds(place) else listed(word, 1) | {"top_logprobs": []})
        return {"content": steps}

    return of


@contextmanager
def gate_before(odds, answer="No", probe_every=60, **quirks):
    """Top-p hides a rival of 9%, so all the samples agree."""
    with (
        model_server(logprobs=odds, answer=lambda body, seed: answer, **quirks) as server,
        closing(RemoteBackbone(server.url, None, "vlm", "", probe_every)) as backbone,
    ):
        backbone.require_probe()
        with weightless_gate(backbone, policy="guarded") as gate:
            yield server, backbone, gate


@pytest.mark.parametrize(
    ("distort", "note", "asked_at"),
    [
        (own, "true odds", 0.1),
        (sglang, "answers are greedy", 0),
        (always_tempered, "answers are top-1", 1),
    ],
)
@pytest.mark.parametrize(("sure", "reasons"), [(0.59, ["low_odds"]), (0.91, ["low_odds"]), (0.995, [])])
def test_the_model_s_own_odds_decide_wherever_they_can_be_had(distort, note, asked_at, sure, reasons):
    with gate_before(logprobs(distort, sure)) as (server, backbone, gate):
        decision = gate.ask(scene(), BLEEDING)
        assert (backbone.gives_odds, backbone.dialect.endswith(note)) == (True, True)
    assert (decision.reasons, decision.signals["odds"]) == (reasons, pytest.approx(1 - sure, abs=1e-4))
    assert sorted((body["n"], body["temperature"]) for body in server.asked) == [(1, asked_at), (20, 1)]
    assert [body["top_k"] for body in server.asked if body["n"] == 20] == [50]


def test_a_test_story_on_which_no_temperature_would_show_does_not_clear_the_server():
    tie = {"Once": 0.5, "In": 0.5}
    with gate_before(logprobs(always_tempered, 0.91, story=tie)) as (_, _, gate):
        assert gate.ask(scene(), BLEEDING).reasons == ["low_odds"]


@pytest.mark.parametrize(
    ("odds", "quirks"),
    [
        (logprobs(after_top_p, 0.91), {}),
        (logprobs(always_tempered, 0.91), {"obeys_top_k": False}),
        (logprobs(own, 0.91, has_odds=lambda place: False), {}),
    ],
    ids=["after top-p", "after the temperature, without top-k", "all certain"],
)
def test_odds_that_are_always_false_are_not_used_and_void_an_earlier_calibration(odds, quirks):
    with gate_before(odds, **quirks) as (_, backbone, gate):
        signals = gate.ask(scene(), BLEEDING).signals
        assert (backbone.gives_odds, backbone.dialect.endswith("false odds")) == (False, True)
        assert not backbone.speaks(str(Dialect(odds="none")))
    assert not {"odds", "answer-probability"} & signals.keys()


def test_a_first_reply_that_stands_in_for_a_sample_is_not_made_greedy():
    with gate_before(logprobs(sglang, 0.91)) as (server, backbone, _):
        [reply] = backbone.answer(scene(), BLEEDING, replace(Settings().sampling, temperatures=(0.7,)))
    assert (reply.tokens, server.asked[0]["temperature"]) == ((), 0.7)


@pytest.mark.parametrize("answer", ["No", "No, there is no bleeding"])
def test_under_speculative_decoding_an_opening_verdict_keeps_its_odds(answer):
    with gate_before(logprobs(own, 0.91, lambda place: place == 0), answer) as (_, backbone, gate):
        assert gate.ask(scene(), BLEEDING).reasons == ["low_odds"]
        assert (backbone.gives_odds, backbone.dialect.endswith("first token only")) == (False, True)


def test_and_a_later_word_is_not_taken_for_certain():
    odds = logprobs(own, 0.6, lambda place: place == 0)
    with gate_before(odds, "The hook is on the left") as (_, _, gate):
        assert not {"odds", "answer-probability"} & gate.ask(scene(), "Where is the hook?").signals.keys()


def test_a_server_that_begins_to_speculate_between_two_probes_gets_no_closed_answer_served():
    with gate_before(logprobs(own, 0.999), "The hook is on the left") as (server, _, gate):
        assert gate.ask(scene(), "Where is the hook?").reasons == []
        server.logprobs = logprobs(own, 0.6, lambda place: place < 3)
        assert gate.ask(scene(), "Where is the hook?").reasons == ["signal_failed"]


def test_a_server_that_begins_to_refuse_its_odds_gets_no_closed_answer_served():
    with gate_before(logprobs(own, 0.91)) as (server, _, gate):
        server.refuses = lambda body: "logprobs" in body
        assert [gate.ask(scene(), BLEEDING).reasons for _ in range(2)] == [["signal_failed"]] * 2


def test_nor_does_one_whose_next_probe_finds_none():
    with gate_before(logprobs(own, 0.91), probe_every=0.01) as (server, backbone, gate):
        server.logprobs = None
        eventually(lambda: not backbone.dialect.endswith("true odds"))
        assert gate.ask(scene(), BLEEDING).reasons == ["signal_failed"]


def test_a_calibration_that_was_made_with_true_odds_does_not_fit_a_server_without_them():
    with_odds, without = Dialect(top_k="obeyed"), Dialect(top_k="obeyed", odds="none")
    assert (without.matches(str(with_odds)), with_odds.matches(str(without))) == (False, True)


def test_rivals_with_one_text_are_added_up():
    rivals = [
        {"token": word, "logprob": math.log(it)} for word, it in [("No", 0.6), ("Yes", 0.3), ("Yes", 0.1)]
    ]
    with gate_before({"content": [rivals[0] | {"top_logprobs": rivals}]}) as (_, backbone, _):
        [token] = backbone.answer(scene(), BLEEDING, Settings().sampling)[0].tokens
    assert token.alternatives == {"No": 0.6, "Yes": 0.4}


@pytest.mark.parametrize(
    ("most_choices", "deadline", "is_said"), [(1, 20, True), (1, 22, False), (100, 2, False)]
)
def test_the_probe_says_when_one_sample_at_a_time_cannot_meet_the_deadline(
    monkeypatch, most_choices, deadline, is_said
):
    requests = []

    def choices(body):
        requests.append(body)
        return min(body["n"], most_choices)

    # On the probe's clock, each request takes a second.
    monkeypatch.setattr("vqagate.models.remote.probe.time", SimpleNamespace(monotonic=lambda: len(requests)))
    with (
        capture_logs() as logs,
        model_server(choices=choices, obeys_top_k=False) as server,
        closing(RemoteBackbone(server.url, None, "vlm", "", 60, None, 20, deadline)) as backbone,
    ):
        backbone.require_probe()
    causes = [log["cause"] for log in logs if log["event"] == "model_server_too_slow"]
    expected = "deadline of 20 s cannot be met: the model server needs about 21.0 s"
    assert [expected in each for each in causes] == [True] * is_said
