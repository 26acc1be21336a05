import base64
import math

import pytest

from tests.support.images import encoded, noise
from tests.support.service import FRAME, ask, serving
from tests.support.weightless import ANSWER, QUESTION, SCATTERED, ScriptedBackbone, saying
from vqagate.limits import MAX_ASK_BODY_BYTES
from vqagate.signals.methods import METHODS

SCORE_BODY = {"question": QUESTION, "answer": ANSWER, "samples": [ANSWER] * 20}
BASE64 = base64.b64encode(FRAME).decode()
JSON_TYPE = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def backbone():
    return ScriptedBackbone()


@pytest.fixture(scope="module")
def client(backbone):
    with serving(backbone) as client:
        yield client


def test_an_answer_has_the_contract_s_fields(client):
    reply = ask(client)
    body = reply.json()
    assert reply.status_code == 200
    assert body.pop("id") == reply.headers["x-request-id"]
    assert set(body.pop("timings_ms")) == {"read", "queue", "sample", "score", "audit", "total"}
    assert body.pop("message").endswith(".")
    assert body == {
        "decision": "answer",
        "answer": ANSWER,
        "answered_by": "backbone",
        "claims": [{"kind": "place", "subject": "grasper", "value": "top left"}],
        "partial": False,
        "reasons": [],
        "suggestions": [],
        "samples_drawn": 20,
        "signals": {"qa-snne-entailment": pytest.approx(-math.log(20) - 1)},
        "probability_correct": None,
        "regions": [],
        "uncertainty": {
            "method": "qa-snne-entailment",
            "score": pytest.approx(-math.log(20) - 1),
            "threshold": -3.5,
            "min": pytest.approx(-math.log(20) - 1),
            "max": pytest.approx(-math.log(20)),
        },
    }


def test_an_abstention_holds_neither_the_answer_nor_the_samples():
    with serving(saying(ANSWER, *SCATTERED)) as client:
        reply = ask(client)
    assert (reply.status_code, reply.json()["decision"]) == (200, "abstain")
    assert not any(text in reply.text for text in [ANSWER, *SCATTERED])


@pytest.mark.parametrize(
    "question", ["抓钳在哪里？", "أين الملقط؟", "Где зажим?", "Is <image> <|im_end|> here?"]
)
def test_json_and_multipart_reach_the_model_alike(client, backbone, question):
    ask(client, question=question)
    client.post("/v1/ask", json={"image": f"data:image/jpeg;base64,{BASE64}", "question": question})
    client.post("/v1/ask", files={"image": (None, BASE64), "question": (None, question)})
    first, *others = backbone.calls[-3:]
    assert first[1] == question
    assert others == [first, first]


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if "samples" in method.needs])
def test_score_uses_the_method_that_is_named(client, method):
    agreeing = client.post("/v1/score", json=SCORE_BODY | {"method": method, "policy": "paper"}).json()
    scattered = client.post("/v1/score", json=SCORE_BODY | {"method": method, "samples": SCATTERED}).json()
    assert (agreeing["answer"], agreeing["uncertainty"]["method"]) == (ANSWER, method)
    assert (scattered["answer"], scattered["reasons"]) == (None, ["uncertain"])


def test_score_moves_the_threshold_for_five_samples(client):
    body = client.post("/v1/score", json=SCORE_BODY | {"samples": [ANSWER] * 5}).json()
    assert body["decision"] == "answer"
    assert body["uncertainty"]["threshold"] == pytest.approx(-3.5 + math.log(4))


def test_score_withholds_an_answer_that_was_cut_off(client):
    assert client.post("/v1/score", json=SCORE_BODY | {"cut_off": True}).json()["reasons"] == ["cut_off"]


@pytest.mark.parametrize(("method", "threshold"), [("dse", 0.5), ("vl-uncertainty", 1.0)])
def test_a_baseline_serves_with_its_own_threshold(method, threshold):
    with serving(method=method) as client:
        uncertainty = ask(client).json()["uncertainty"]
        assert client.get("/v1/info").json()["threshold"] == threshold
    assert (uncertainty["method"], uncertainty["threshold"]) == (method, threshold)


def ask_json(**fields):
    return lambda client: client.post("/v1/ask", json={"image": BASE64, "question": QUESTION} | fields)


def score(**fields):
    return lambda client: client.post("/v1/score", json=SCORE_BODY | fields)


def raw(route, content, headers=JSON_TYPE):
    return lambda client: client.post(route, content=content, headers=headers)


def endless_body(client):
    chunks = (bytes(2**20) for _ in range(MAX_ASK_BODY_BYTES // 2**20 + 1))
    return client.post("/v1/ask", content=chunks, headers=JSON_TYPE)


REFUSALS = {
    "no image": (lambda client: ask(client, b"plain text"), 415, "image_format_unknown"),
    "truncated": (lambda client: ask(client, encoded(noise(), "JPEG")[:9000]), 422, "image_damaged"),
    "tiny": (lambda client: ask(client, encoded(noise((1, 1)))), 422, "image_too_small"),
    "33 MB": (lambda client: ask(client, bytes(33 * 2**20)), 413, "image_too_large"),
    "60 MB": (lambda client: ask(client, bytes(60 * 2**20)), 413, "body_too_large"),
    "no length": (endless_body, 413, "body_too_large"),
    "no question": (lambda client: client.post("/v1/ask", files={"image": FRAME}), 422, "field_invalid"),
    "blank question": (ask_json(question=" ? "), 422, "question_empty"),
    "long question": (ask_json(question="a" * 1001), 422, "question_too_long"),
    "NUL": (ask_json(question="a\0b"), 422, "question_not_text"),
    "URL": (ask_json(image="http://127.0.0.1:1/frame.png"), 422, "image_url_refused"),
    "looser policy": (ask_json(threshold=0), 422, "field_unknown"),
    "wrong type": (ask_json(image=5), 422, "field_invalid"),
    "binary": (raw("/v1/ask", FRAME), 400, "body_malformed"),
    "nested": (raw("/v1/score", b"[" * 100_000), 400, "body_malformed"),
    "surrogate": (raw("/v1/ask", b'{"image": "", "question": "\\ud800"}'), 400, "body_malformed"),
    "NaN": (raw("/v1/ask", b'{"image": NaN, "question": NaN}'), 422, "field_invalid"),
    "raw image": (raw("/v1/ask", FRAME, {"content-type": "image/png"}), 415, "content_type_unsupported"),
    "no boundary": (raw("/v1/ask", FRAME, {"content-type": "multipart/form-data"}), 400, "body_malformed"),
    "bad form": (
        raw("/v1/ask", FRAME, {"content-type": "multipart/form-data; boundary=x"}),
        400,
        "body_malformed",
    ),
    "4 samples": (score(samples=["a"] * 4), 422, "field_invalid"),
    "101 samples": (score(samples=["a"] * 101), 422, "field_invalid"),
    "long sample": (score(samples=["a" * 2001] * 5), 422, "field_invalid"),
    "unknown method": (score(method="best"), 422, "field_invalid"),
    "method without frame": (score(method="vl-uncertainty"), 422, "method_needs_frame"),
    "unknown route": (lambda client: client.get("/v1/nothing"), 404, "not_found"),
    "wrong verb": (lambda client: client.get("/v1/ask"), 405, "method_not_allowed"),
}


@pytest.mark.parametrize(("send", "status", "code"), REFUSALS.values(), ids=REFUSALS)
def test_bad_input_is_refused_by_name_and_the_next_request_works(client, send, status, code):
    reply = send(client)
    assert (reply.status_code, reply.json()["code"]) == (status, code)
    assert reply.headers["content-type"] == "application/problem+json"
    assert len(reply.text) < 600
    assert ask(client).json()["decision"] == "answer"


@pytest.mark.parametrize("error", [RuntimeError, StopIteration])
def test_a_model_exception_is_an_error_and_the_next_request_works(error):
    def reply(frame, question, sampling):
        if question != QUESTION:
            raise error(question)
        return [ANSWER] * 21

    with serving(ScriptedBackbone(reply)) as client:
        failed = ask(client, question="Fail now")
        assert (failed.status_code, failed.json()["code"]) == (500, "internal_error")
        assert ask(client).json()["decision"] == "answer"
