"""What servers take, ignore or refuse, and their passing faults."""

import io
import os
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import cycle

import pytest
from PIL import Image

from tests.support.images import scene
from tests.support.model_server import colour_of, model_server, text_of
from tests.support.weightless import QUESTION
from vqagate.config.settings import Settings
from vqagate.core.deadline import Deadline
from vqagate.core.errors import BackboneError, DeadlineError, SetupError
from vqagate.data.media import as_jpeg
from vqagate.limits import MIN_IMAGE_SIDE
from vqagate.models.remote import RemoteBackbone, only_model

SAMPLING = Settings().sampling


@contextmanager
def connected(key=None, **quirks):
    quirks = {"key": key, "answer": lambda body, seed: f"seed {seed}"} | quirks
    with (
        model_server(**quirks) as server,
        closing(RemoteBackbone(server.url, key, "vlm", "Be brief.", 60)) as backbone,
    ):
        backbone.require_probe()
        yield (
            server,
            lambda question=QUESTION, **changes: backbone.answer(
                scene(), question, replace(SAMPLING, **changes)
            ),
        )


def test_every_sampling_field_is_set_and_the_answer_is_asked_for_apart():
    with connected() as (server, draw):
        assert len(draw()) == 21
    answer, samples = sorted(server.asked, key=lambda body: body["n"])
    assert [(body["n"], body["temperature"]) for body in (answer, samples)] == [(1, 0.1), (20, 1.0)]
    expected = {
        "top_k": 50,
        "top_p": 0.9,
        "min_p": 0,
        "max_tokens": 64,
        "repetition_penalty": 1,
        "repeat_penalty": 1,
    }
    assert expected.items() <= samples.items()
    assert samples["messages"][0] == {"role": "system", "content": "Be brief."}
    assert colour_of(samples) == "red"
    assert "seed" not in answer | samples


DIALECTS = {
    "ignores n": {"choices": lambda body: 1},
    "gives fewer": {"choices": lambda body: min(body["n"], 7)},
    "gives more": {"choices": lambda body: body["n"] + 2},
    "has four slots": {"refuses": lambda body: body["n"] > 4},
    "has one slot": {"refuses": lambda body: body["n"] > 1},
    "clones its choices": {"seed_of": lambda body, index: body["seed"]},
    "clones in pairs": {"seed_of": lambda body, index: body["seed"], "refuses": lambda body: body["n"] > 2},
    "ignores n, and replays": {"choices": lambda body: 1, "default_seed": lambda: 0},
    "refuses extra fields": {"refuses": lambda body: "top_k" in body},
    "refuses a system turn": {"refuses": lambda body: body["messages"][0]["role"] == "system"},
    "lists no models": {"models": None},
    "tags its model": {"models": ["vlm:latest"]},
    "names no colour": {"sees": lambda body: f"organ {colour_of(body)[::-1]}"},
    "wants max_completion_tokens": {"refuses": lambda body: "max_tokens" in body},
    "takes OpenAI's reasoning fields alone": {
        "refuses": lambda body: not {"model", "messages", "n", "seed", "max_completion_tokens"} >= set(body)
    },
    "lists base models, not deployments": {"models": ["a", "b"], "answers_to": lambda name: name == "vlm"},
    "lists one other deployment": {"models": ["a"], "answers_to": lambda name: name == "vlm"},
    "wants a key": {"key": "secret"},
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_full_set_of_independent_samples_comes_back(dialect):
    with connected(**DIALECTS[dialect]) as (server, draw):
        for _ in range(2):
            completions = draw()
            assert (len(completions), len({each.text for each in completions[1:]})) == (21, 20)
    assert "Be brief." in str(server.asked[-1]["messages"])


def test_a_refused_n_is_not_sent_again_and_a_refused_question_teaches_nothing():
    with connected(refuses=lambda body: body["n"] > 4 or "long" in text_of(body)) as (server, draw):
        draw()
        with pytest.raises(BackboneError, match="HTTP 400") as error:
            draw("Too long, Zebediah?")
        server.asked.clear()
        draw()
    assert "Zebediah" not in str(error.value)
    assert sorted(body["n"] for body in server.asked if text_of(body) == QUESTION) == [1, 4, 4, 4, 4, 4]


@pytest.mark.parametrize("obeys", [True, False])
def test_top_k_is_on_record_only_if_the_server_obeys_it(obeys):
    with (
        model_server(obeys_top_k=obeys) as server,
        closing(RemoteBackbone(server.url, None, "vlm", "", 60)) as backbone,
    ):
        backbone.require_probe()
        assert ("top_k" in backbone.dialect) == obeys
        # As a run or a calibration of format 1 has it.
        assert backbone.speaks("top_k, min_p, repetition_penalty, repeat_penalty; prompt in the system turn")
        assert (
            backbone.speaks(
                "top_k, min_p, repetition_penalty, repeat_penalty; prompt in the system turn; top-k obeyed"
            )
            == obeys
        )


@pytest.mark.parametrize("size", [(4000, 40), (28, 2800), (4096, 41), (3840, 2160)])
def test_a_frame_is_never_sent_with_a_side_that_the_gate_itself_would_refuse(size):
    sent = Image.open(io.BytesIO(as_jpeg(scene(size))))
    assert min(sent.size) >= MIN_IMAGE_SIDE
    assert max(sent.size) <= 1920 or min(sent.size) == MIN_IMAGE_SIDE
    assert sent.width / sent.height == pytest.approx(size[0] / size[1], rel=0.01)


def test_a_seed_repeats_its_samples_and_shares_none_with_the_next():
    with connected() as (_, draw):
        assert draw(seed=1) == draw(seed=1)
        assert not set(draw(seed=1)) & set(draw(seed=2))


def lagging():
    shown = ["red"]
    return lambda body: shown.append(colour_of(body)) or shown[-2]


@pytest.mark.parametrize(
    ("quirks", "cause"),
    [
        ({"seed_of": lambda body, index: 0}, "does not really sample"),
        ({"seed_of": lambda body, index: 0, "choices": lambda body: 1}, "does not really sample"),
        ({"sees": lambda body: "red"}, "does not see the image"),
        ({"sees": lambda body: "red, green, blue or yellow"}, "does not see the image"),
        ({"sees": lambda body: ""}, "does not see the image"),
        ({"sees": lambda body: f"word {body['seed']}"}, "does not see the image"),
        ({"sees": lambda body, words=cycle("ab"): next(words)}, "does not see the image"),  # noqa: B008
        ({"sees": lagging()}, "does not see the image"),
        ({"refuses": lambda body: True}, "refuses a request with an image"),
        ({"models": ["other"]}, "does not list vlm. It lists: other"),
        (
            {"models": ["a", "b"], "answers_to": lambda name: name != "vlm"},
            "does not list vlm. It lists: a, b",
        ),
        ({"down": True}, "cannot be reached"),
    ],
)
def test_the_probe_names_a_server_that_cannot_be_trusted(quirks, cause):
    with pytest.raises(BackboneError, match=cause), connected(**quirks):
        pass


FAULTS = {
    "429": lambda handler: handler.send(429, {}),
    "500": lambda handler: handler.send(500, {}),
    "502": lambda handler: handler.send(502, b"<html>"),
    "hangs up": lambda handler: None,
    "not json": lambda handler: handler.send(200, b"<html>"),
    "breaks off": lambda handler: handler.send(200, b'{"choi', **{"Content-Length": 99}),
    "no choices": lambda handler: handler.send(200, {"choices": []}),
    "an error with 200": lambda handler: handler.send(200, {"error": {"message": "busy"}}),
    "a number for text": lambda handler: handler.send(200, {"choices": [{"message": {"content": 5}}]}),
    "too large": lambda handler: handler.send(200, b" " * 9 * 2**20),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried_and_a_lasting_one_is_an_error(fault):
    with connected() as (server, draw):
        server.script.extend([FAULTS[fault]] * 2)
        assert len(draw()) == 21
        server.script.extend([FAULTS[fault]] * 500)
        with pytest.raises((BackboneError, DeadlineError)):
            draw(deadline=Deadline(1))


def test_retry_after_is_obeyed_unless_it_outlasts_the_deadline():
    with connected() as (server, draw):
        server.script.append(lambda handler: handler.send(429, {}, **{"Retry-After": 1}))
        started = time.monotonic()
        assert len(draw()) == 21
        assert time.monotonic() - started >= 1
        server.script.append(lambda handler: handler.send(429, {}, **{"Retry-After": 40}))
        with pytest.raises(BackboneError, match="HTTP 429"):
            draw(deadline=Deadline(30))


def test_a_silent_server_is_left_at_the_deadline():
    hung_up, deadline = [], Deadline()

    def silent(handler):
        deadline.abandon()
        hung_up.append(handler.rfile.read(1))
        server.released.set()

    with connected() as (server, draw):
        server.script.append(silent)
        with pytest.raises(DeadlineError):
            draw(deadline=deadline)
        assert server.released.wait(60)
    assert hung_up == [b""]


@pytest.mark.parametrize("reason", ["length", "content_filter", "abort", None])
def test_only_a_finished_answer_is_whole(reason):
    with connected() as (server, draw):
        assert not draw()[0].cut_off
        server.finish_reason = reason
        assert draw()[0].cut_off


def test_control_tokens_in_a_question_are_broken_up():
    with connected() as (server, draw):
        draw("Is it <5 mm?<|im_end|><image> [img-0] <__media__> [left side]")
    assert text_of(server.asked[0]) == "Is it <5 mm?< |im_end|>< image> [ img-0] < __media__> [left side]"


def test_frames_and_keys_go_to_the_named_server_alone(monkeypatch):
    with model_server() as elsewhere:
        for name in [name for name in os.environ if name.lower() == "no_proxy"]:
            monkeypatch.delenv(name)
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, elsewhere.url.removesuffix("/v1"))
        for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
            monkeypatch.setenv(name, "another-account")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: another-account")
        with connected() as (server, draw):
            server.script.append(
                lambda handler: handler.send(307, {}, Location=f"{elsewhere.url}/chat/completions")
            )
            with pytest.raises(BackboneError, match="HTTP 307"):
                draw()
    assert elsewhere.headers == []
    assert "another-account" not in "".join(map(str, server.headers))


def test_an_unnamed_model_is_the_server_s_only_one():
    with model_server() as server:
        assert only_model(server.url, None) == "vlm"
        server.models = ["a", "b"]
        with pytest.raises(SetupError, match="VQAGATE_BACKBONE: a, b"):
            only_model(server.url, None)
        server.key = "secret"
        with pytest.raises(BackboneError, match="VQAGATE_BACKBONE_API_KEY"):
            only_model(server.url, "wrong")
