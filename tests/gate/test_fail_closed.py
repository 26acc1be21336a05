"""Each way to fail ends in an abstention or an error. The samples agree, so only that check can stop it."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from pydantic import ValidationError

from tests.support.calibrations import calibration
from tests.support.images import scene
from tests.support.weightless import (
    ANSWER,
    QUESTION,
    SCATTERED,
    ScriptedBackbone,
    WordAligner,
    saying,
    weightless_gate,
    word_aligners,
)
from vqagate.core.backbone import Completion
from vqagate.core.decision import Decision
from vqagate.core.errors import ModelError
from vqagate.signals.methods import METHODS

AGREEING = [ANSWER] * 20
SAMPLING_METHODS = [name for name, method in METHODS.items() if "samples" in method.needs]
ALIGNED_METHODS = [name for name, method in METHODS.items() if name != "snne"]


def reasons(backbone, **options):
    decision = weightless_gate(backbone, **options).ask(scene(), QUESTION)
    assert (decision.decision, decision.answer) == ("abstain", None)
    return decision.reasons


def reasons_of_every_policy(backbone, **options):
    """A calibration that serves any risk at all must not lift a check either."""
    found = []
    with TemporaryDirectory() as folder:
        calibration(thresholds={"all": 1.0}).write(path := Path(folder, "calibration.json"))
        policies = {"policy": "paper"}, {"policy": "guarded"}, {"calibration": path}
        gates = [weightless_gate(backbone, **options, **policy) for policy in policies]
    for gate in gates:
        decision = gate.ask(scene(), QUESTION)
        assert (decision.decision, decision.answer) == ("abstain", None)
        found.append([reason for reason in decision.reasons if reason != "uncertain"])
    assert found[0] == found[1] == found[2]
    return found[0]


class ConstantAligner:
    def __init__(self, value):
        self.value = value

    def relevance(self, question, texts):
        return np.full(len(texts), self.value)

    knows = bool

    def logits(self, pairs):
        return np.full((len(pairs), 3), self.value)


@pytest.mark.parametrize("method", METHODS)
def test_agreeing_samples_are_served(method):
    decision = weightless_gate(method=method).ask(scene(), QUESTION)
    assert (decision.decision, decision.answer, decision.reasons) == ("answer", ANSWER, [])
    assert decision.uncertainty.score == pytest.approx(decision.uncertainty.min)


@pytest.mark.parametrize("method", SAMPLING_METHODS)
def test_scattered_samples_abstain(method):
    assert reasons(saying(ANSWER, *SCATTERED), method=method) == ["uncertain"]


def test_a_backbone_exception_gives_no_decision():
    with pytest.raises(ZeroDivisionError):
        weightless_gate(ScriptedBackbone(lambda *_: 1 / 0)).ask(scene(), QUESTION)


def test_an_aligner_exception_gives_no_decision():
    aligner = WordAligner()
    aligner.logits = lambda pairs: 1 / 0
    with pytest.raises(ZeroDivisionError):
        weightless_gate(aligners=word_aligners(entailment=aligner)).ask(scene(), QUESTION)


def test_no_completion_at_all_is_an_error():
    with pytest.raises(ModelError):
        weightless_gate(saying()).ask(scene(), QUESTION)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize("method", ALIGNED_METHODS)
def test_nan_from_an_aligner_abstains(method, value):
    def reply(frame, question, sampling):
        return [f"{ANSWER} {question[-3:]}"] * (len(sampling.temperatures) - 1) + [f"the {question}"]

    aligners = word_aligners(
        **dict.fromkeys(["embedding", "entailment", "cross_encoder"], ConstantAligner(value))
    )
    assert reasons_of_every_policy(ScriptedBackbone(reply), aligners=aligners, method=method) == [
        "invalid_score"
    ]


@pytest.mark.parametrize("drawn", [0, 1, 19])
@pytest.mark.parametrize("method", SAMPLING_METHODS)
def test_too_few_samples_abstain(method, drawn):
    assert reasons_of_every_policy(saying(ANSWER, *AGREEING[:drawn]), method=method) == ["too_few_samples"]


@pytest.mark.parametrize("answer", ["", " \n"])
def test_an_empty_answer_abstains(answer):
    assert reasons_of_every_policy(saying(answer, *AGREEING)) == ["empty_answer"]


@pytest.mark.parametrize("answer", ["!!!!!!!!", "...", "\u200b", "\ufffd"])
def test_a_wordless_answer_abstains(answer):
    assert reasons_of_every_policy(saying(answer, *AGREEING)) == ["empty_answer"]


def test_an_answer_cut_off_at_the_token_limit_abstains():
    assert reasons_of_every_policy(saying(Completion(ANSWER, cut_off=True), *AGREEING)) == ["cut_off"]


@pytest.mark.parametrize("wordless", [10, 19, 20])
@pytest.mark.parametrize("method", SAMPLING_METHODS)
def test_wordless_samples_are_not_agreement(method, wordless):
    backbone = saying(ANSWER, *["!!!"] * wordless, *AGREEING[wordless:])
    assert reasons_of_every_policy(backbone, method=method)[0] == "empty_samples"


def test_a_score_at_the_threshold_abstains():
    backbone = saying(ANSWER, *AGREEING[:17], *SCATTERED[:3])
    first = weightless_gate(backbone, method="snne").ask(scene(), QUESTION)
    assert first.decision == "answer"
    assert reasons(backbone, method="snne", threshold=first.uncertainty.score) == ["uncertain"]


@pytest.mark.parametrize(
    "fields",
    [
        {"decision": "answer", "answer": ANSWER, "reasons": []},
        {"decision": "abstain", "answer": ANSWER, "reasons": ["uncertain"]},
        {"decision": "abstain", "answer": None, "reasons": []},
    ],
    ids=["unscored answer", "leaking abstention", "no reason"],
)
def test_an_inconsistent_decision_cannot_be_made(fields):
    with pytest.raises(ValidationError):
        Decision(**fields, message="", uncertainty=None, samples_drawn=20)
