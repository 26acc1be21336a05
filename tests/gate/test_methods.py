import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL.ImageFilter import GaussianBlur

from tests.support.images import noise, scene
from tests.support.weightless import (
    ANSWER,
    QUESTION,
    NumberingParaphraser,
    ScriptedBackbone,
    weightless_gate,
    word_aligners,
)
from vqagate.core.aligners import RequestAligners
from vqagate.core.backbone import Completion
from vqagate.core.deadline import Deadline
from vqagate.core.evidence import Evidence
from vqagate.scoring.entropy import cluster
from vqagate.signals.methods import METHODS


def evidence_of(samples, aligners=None):
    return Evidence(
        QUESTION, ANSWER, samples, _aligners=RequestAligners(aligners or word_aligners(), Deadline())
    )


def test_the_gate_draws_as_the_paper_does():
    backbone = ScriptedBackbone()
    weightless_gate(backbone).ask(scene(), QUESTION)
    [(_, question, sampling)] = backbone.calls
    assert question == QUESTION
    assert sampling.temperatures == (0.1, *[1.0] * 20)
    assert (sampling.top_k, sampling.top_p, sampling.max_new_tokens) == (50, 0.9, 64)


def test_the_threshold_moves_with_the_number_of_samples():
    uncertainty = weightless_gate(samples=12).ask(scene(), QUESTION).uncertainty
    assert uncertainty.threshold == pytest.approx(-3.5 + math.log(20 / 12))


def test_identical_samples_are_aligned_once_in_one_batch():
    aligners = word_aligners()
    evidence = evidence_of(["left", "right"] * 10, aligners)
    for name in ("embedding", "entailment", "cross-encoder"):
        METHODS[f"qa-snne-{name}"].compute(evidence)
    assert aligners["embedding"].batches == aligners["cross_encoder"].batches == [["left", "right"]]
    assert aligners["entailment"].batches == [
        [(QUESTION, "left"), ("left", QUESTION), (QUESTION, "right"), ("right", QUESTION)]
    ]


def test_no_pair_goes_through_an_aligner_twice():
    aligners = word_aligners()
    evidence = evidence_of(["left", "left top", "top left", "right", QUESTION], aligners)
    for method in [method for method in METHODS.values() if "samples" in method.needs] * 2:
        method.compute(evidence)
    pairs = [pair for batch in aligners["entailment"].batches for pair in batch]
    assert len(pairs) == len(set(pairs)) > 10


@given(st.lists(st.sampled_from("abcde"), min_size=1), st.sets(st.tuples(*[st.sampled_from("abcde")] * 2)))
def test_batched_clustering_equals_taking_one_text_at_a_time(texts, alike):
    firsts, expected = [], []
    for text in texts:
        matching = [n for n, first in enumerate(firsts) if first == text or (first, text) in alike]
        expected.append(matching[0] if matching else len(firsts))
        firsts += [] if matching else [text]
    assert cluster(texts, lambda first, others: [(first, other) in alike for other in others]) == expected


def test_dse_is_the_entropy_of_meanings_in_nats():
    samples = ["left top", "top left", "right", "bottom"]
    assert METHODS["dse"].compute(evidence_of(samples)) == pytest.approx(1.5 * math.log(2))


def test_the_loose_rule_takes_one_way_entailment_and_drops_the_question():
    class OneWay:
        def logits(self, pairs):
            label = {("left top", "left"): 0, ("left top", "right"): 0, ("right", "left top"): 1}
            return np.eye(3)[[label.get(pair, 2) for pair in pairs]]

    evidence = evidence_of(["left top", "left", "right"], word_aligners(entailment=OneWay()))
    assert METHODS["dse"].compute(evidence) == pytest.approx(math.log(3))
    assert METHODS["dse-loose"].compute(evidence) == pytest.approx(math.log(3) - 2 / 3 * math.log(2))


def test_vl_uncertainty_blurs_the_frame_and_rewords_the_question():
    answers = iter([ANSWER, "left", "left", "left", "right", "top"])
    backbone, paraphraser = ScriptedBackbone(lambda *_: [next(answers)]), NumberingParaphraser()
    gate = weightless_gate(backbone, paraphraser=paraphraser, method="vl-uncertainty", seed=1)
    decision = gate.ask(noise(), QUESTION)

    frames, questions, samplings = zip(*backbone.calls[1:], strict=True)
    assert list(frames) == [noise().filter(GaussianBlur(radius)) for radius in (0.6, 0.8, 1.0, 1.2, 1.4)]
    assert list(questions) == [f"{QUESTION} (0.{tenth})" for tenth in range(1, 6)]
    assert {sampling.temperatures for sampling in samplings} == {(1.0,)}
    assert len({sampling.seed for sampling in samplings}) == 5
    assert decision.uncertainty.score == pytest.approx(0.6 * math.log2(5 / 3) + 0.4 * math.log2(5))
    assert (decision.reasons, decision.uncertainty.threshold) == (["uncertain"], 1.0)


def test_vl_uncertainty_abstains_when_a_paraphrase_is_missing():
    paraphraser = NumberingParaphraser()
    paraphraser.reword = lambda *_: [Completion("Where?")] * 4 + [Completion("")]
    gate = weightless_gate(paraphraser=paraphraser, method="vl-uncertainty")
    assert gate.ask(scene(), QUESTION).reasons == ["too_few_samples"]
