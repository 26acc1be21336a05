"""Replies of real servers to the probe and to two questions, recorded with SmolVLM-256M on a drawing.

They are from vLLM 0.32 and llama.cpp b9222, which speculated with the same model as its draft.
"""

import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.images import scene
from tests.support.model_server import model_server
from tests.support.studies import read_jsonl
from vqagate.config.settings import Settings
from vqagate.models.remote import RemoteBackbone

ONE_ANSWER = replace(Settings().sampling, temperatures=(0.1,))


def logprobs_of(exchange):
    return exchange["reply"]["choices"][0]["logprobs"]


@pytest.mark.parametrize(
    ("name", "gives_odds", "dialect_ends"),
    [
        ("vllm", True, "true odds"),
        ("llama.cpp", True, "true odds"),
        ("llama.cpp-speculative", False, "odds of the first token only"),
    ],
)
def test_the_probe_reads_a_real_server_s_odds_rightly(name, gives_odds, dialect_ends):
    warm, cold, *_, verdict, side = read_jsonl(Path(__file__).with_name("replies") / f"{name}.jsonl")
    stories = {each["request"]["temperature"]: logprobs_of(each) for each in (warm, cold)}
    with (
        model_server(logprobs=lambda body, said: stories.get(body["temperature"])) as server,
        closing(RemoteBackbone(server.url, None, "vlm", "", 60)) as backbone,
    ):
        backbone.require_probe()
        assert (backbone.gives_odds, backbone.dialect.endswith(dialect_ends)) == (gives_odds, True)
        for exchange in (verdict, side):
            server.script.append(lambda handler, reply=exchange["reply"]: handler.send(200, reply))
            [answer] = backbone.answer(scene(), exchange["request"]["text"], ONE_ANSWER)
            sent = [each for each in logprobs_of(exchange)["content"] if each["top_logprobs"]]
            assert [(it.text, it.logprob) for it in answer.tokens] == [
                (it["token"], it["logprob"]) for it in sent
            ]
            rivals = sum(math.exp(each["logprob"]) for each in sent[0]["top_logprobs"])
            assert sum(answer.tokens[0].alternatives.values()) == pytest.approx(rivals, abs=0.005)
            assert not answer.cut_off
