import itertools
import random

import pytest
import torch

from tests.support.calibrations import OPPOSITE
from tests.support.images import scene
from tests.support.weightless import ANSWER, QUESTION, ScriptedBackbone, weightless_gate
from vqagate.config.settings import Settings
from vqagate.models.sampler.tokens import TokenDrawer


def asked(texts, **settings):
    """Round after round, the backbone goes on through `texts`."""
    remaining = iter(texts)
    backbone = ScriptedBackbone(
        lambda frame, question, sampling: list(itertools.islice(remaining, len(sampling.temperatures)))
    )
    usual = {"policy": "guarded", "premise_probe": False}
    return weightless_gate(backbone, **usual | settings).ask(scene(), QUESTION), backbone


@pytest.mark.parametrize(
    ("texts", "reasons", "most"),
    [
        ([ANSWER] * 21, [], 12),
        ([ANSWER, *[OPPOSITE] * 20], ["samples_conflict"], 5),
        (["I cannot tell."] * 21, ["refusal"], 5),
        ([""] * 21, ["empty_answer", "empty_samples"], 5),
        ([ANSWER] * 8, ["too_few_samples"], 7),
    ],
)
def test_a_clear_case_stops_early(texts, reasons, most):
    decision, _ = asked(texts, early_stopping=True)
    assert (decision.reasons, decision.samples_drawn <= most) == (reasons, True)


def test_a_close_case_draws_everything_and_equals_the_plain_decision():
    texts = [ANSWER, *[ANSWER, ANSWER, ANSWER, ANSWER, OPPOSITE] * 3, *[ANSWER] * 5]
    (early, backbone), (plain, _) = asked(texts, early_stopping=True, seed=0), asked(texts)
    assert early.model_dump(exclude={"id", "timings_ms"}) == plain.model_dump(exclude={"id", "timings_ms"})
    samplings = [sampling for _, _, sampling in backbone.calls]
    assert [each for sampling in samplings for each in sampling.temperatures] == [0.1, *[1.0] * 20]
    flat, rows = torch.zeros(1, 50), [0, 1, 2]
    draws = {tuple(TokenDrawer(each).draw(flat, 0, rows, [0] * 3)) for each in samplings}
    assert len(draws) == len(samplings) > 2, "Each round must draw other samples."


@pytest.mark.parametrize("method", ["qa-snne-entailment", "snne", "dse"])
@pytest.mark.parametrize("policy", ["paper", "guarded"])
def test_the_score_stays_on_its_full_scale(method, policy):
    early, plain = (
        asked([ANSWER] * 21, early_stopping=on, method=method, policy=policy)[0] for on in (True, False)
    )
    assert early.samples_drawn < plain.samples_drawn
    assert early.uncertainty.model_dump() == pytest.approx(plain.uncertainty.model_dump())


def test_a_threshold_that_the_operator_set_must_be_settled_too():
    texts = [ANSWER, *[ANSWER, "top left"] * 10]
    loose, strict = (
        asked(texts, early_stopping=True, method="snne", **more)[0] for more in ({}, {"threshold": -3.65})
    )
    assert loose.samples_drawn < strict.samples_drawn


def test_simulated_models_mostly_get_the_same_decision():
    generator, same, drawn = random.Random(0), 0, 0
    for _ in range(300):
        doubt = generator.betavariate(0.3, 0.6)
        texts = [ANSWER, *(OPPOSITE if generator.random() < doubt else ANSWER for _ in range(20))]
        early = asked(texts, early_stopping=True)[0]
        same, drawn = same + (early.decision == asked(texts)[0].decision), drawn + early.samples_drawn
    assert same >= 0.97 * 300
    assert drawn <= 0.6 * 20 * 300


def test_it_cannot_void_a_calibration():
    with pytest.raises(ValueError, match="EARLY_STOPPING would void"):
        Settings(early_stopping=True, calibration="calibration.json")
