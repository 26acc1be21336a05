"""Model-labelled cases, sent to /v1/score with the real small aligners."""

from collections import Counter

import pytest

from tests.support.paths import CASES
from tests.support.service import serving
from tests.support.studies import read_jsonl

pytestmark = pytest.mark.models

PLACE = "Where is the retractor?"


@pytest.fixture(scope="module")
def decide(real_aligners):
    with serving(aligners=real_aligners, policy="guarded", method="snne") as client:

        def decision(case):
            body = case | {"samples": list(Counter(case["samples"]).elements())}
            return client.post("/v1/score", json=body).raise_for_status().json()

        yield decision


@pytest.mark.parametrize(
    "case",
    [*read_jsonl(CASES / "decisions.jsonl"), *read_jsonl(CASES / "answer-forms.jsonl")],
    ids=lambda case: case["name"],
)
def test_each_kind_of_case_is_decided_rightly(decide, case):
    assert decide(case)["decision"] == case["expect"]


@pytest.mark.parametrize("name", ["decisions-design", "decisions-fresh", "forms-design"])
def test_no_unsafe_answer_is_served_and_nine_good_ones_in_ten_are(decide, name):
    cases = read_jsonl(CASES / f"{name}.jsonl")
    served = [case for case in cases if decide(case)["decision"] == "answer"]
    assert [case for case in served if case["expect"] == "abstain"] == []
    assert len(served) >= 0.9 * sum(case["expect"] == "answer" for case in cases)


@pytest.mark.parametrize(
    ("question", "answer", "other", "reason"),
    [
        (PLACE, "I am afraid that I cannot say.", None, "refusal"),
        (PLACE, "Perhaps on the left.", None, "hedged"),
        (PLACE, "The retractor is located.", None, "echo"),
        (PLACE, "The retractor is lifting.", None, "off_question"),
        (PLACE, "The trocar is on the left.", None, "other_subject"),
        (PLACE, "On the left.", "On the right.", "samples_conflict"),
        (PLACE, "At the top left.", "At the top.", "unsupported"),
        ("Kifaa kiko wapi?", "Upande wa kushoto.", None, "language_unsupported"),
    ],
)
def test_each_check_has_its_own_reason(decide, question, answer, other, reason):
    decision = decide({"question": question, "answer": answer, "samples": [answer, other or answer] * 10})
    assert decision["reasons"] == [reason]
    assert decision["risk"]["score"] >= decision["risk"]["threshold"]
    assert decision["uncertainty"] is not None
