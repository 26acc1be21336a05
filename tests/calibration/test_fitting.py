"""The selector: fitted on other operations than those that are tested, and on the same ones at a rerun."""

import math
import random

import numpy as np
import pytest
from scipy.special import expit

from tests.support.calibrations import honest_run, split_row
from tests.support.images import scene
from tests.support.weightless import ANSWER, QUESTION, built_gate
from vqagate.calibration.selector import fit_selector
from vqagate.config.settings import Settings


def test_a_rerun_keeps_the_operations_that_were_set_aside(calibrate):
    rows = honest_run(300, 150)
    _, _, first = calibrate([row for row in rows if int(row["case"][2:]) < 100])
    _, output, second = calibrate(rows)
    assert (len(first["fitted_on"]), first["operations"], second["operations"]) == (30, 70, 120)
    assert (second["fitted_on"], second["scorer"]) == (first["fitted_on"], first["scorer"])
    assert second["by_case"].keys().isdisjoint(second["fitted_on"])
    assert "As in the earlier attempt" in output


@pytest.mark.parametrize(("earlier", "set_aside"), [(20, 0.3 * 100), (40, 0)])
def test_only_an_attempt_that_could_have_passed_rules_out_a_later_selector(calibrate, earlier, set_aside):
    calibrate([split_row(0, False, case=f"op{number}") for number in range(earlier)])
    code, _, file = calibrate(honest_run(200, 100))
    assert (code, len(file.get("fitted_on", []))) == (0, set_aside)


def test_without_a_selector_decisions_still_get_a_probability(calibrate, tmp_path):
    _, _, file = calibrate(honest_run(200, 40))
    assert (file["fitted_rows"], file["tested"]["rows"]) == (0, 200)
    with built_gate(Settings(calibration=tmp_path / "calibration.json")) as gate:
        assert gate.ask(scene(), QUESTION).probability_correct > 0.9


@pytest.mark.parametrize(("cases", "inputs"), [(4, 1), (40, 2)])
def test_signals_are_mixed_only_with_many_cases(cases, inputs):
    generator = random.Random(0)
    signals = [{"a": generator.gauss(0, 1), "b": generator.gauss(0, 1)} for _ in range(800)]
    wrong = [generator.random() < expit(2 * each["a"] + 2 * each["b"]) for each in signals]
    assert len(fit_selector(signals, wrong, [number % cases for number in range(800)]).weights) == inputs


def test_calibrate_fits_a_selector_on_the_odds_and_texts_alone_can_still_be_scored(
    calibrate, tmp_path, monkeypatch
):
    monkeypatch.setenv("VQAGATE_MIN_ODDS", "0")
    generator, rows = random.Random(0), []
    for number in range(900):
        chance = generator.choice([0.3, 0.99])
        sight = {"tokens": [{"text": ANSWER, "logprob": math.log(chance), "entropy": 0.1}], "premises": []}
        rows.append(split_row(0, generator.random() < chance, case=f"op{number % 150}", sight=sight))
    code, _, file = calibrate(rows, max_risk=0.2)
    assert (code, file["checks"]) == (0, ["premise", "answer-probability"])
    assert file["scorer"]["weights"].keys() & {"answer-probability", "sequence-probability"}
    with built_gate(Settings(calibration=tmp_path / "calibration.json")) as gate:
        assert gate.ask(scene(), QUESTION).reasons == ["invalid_score"]  # this backbone gives no odds
        assert gate.score(QUESTION, ANSWER, [ANSWER] * 20).answer == ANSWER


def test_the_scorer_takes_another_signal_only_when_it_tells_more():
    generator = random.Random(0)
    signals = [{"gate": generator.random(), "snne": generator.random()} for _ in range(400)]
    by_gate, by_snne = ([generator.random() < row[name] for row in signals] for name in ("gate", "snne"))
    assert fit_selector(signals, by_gate, range(400)).weights.keys() == {"gate"}
    scorer = fit_selector(signals, by_snne, range(400))
    assert np.corrcoef([scorer.risk(row) for row in signals], [row["snne"] for row in signals])[0, 1] > 0.95
