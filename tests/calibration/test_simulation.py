"""A quick run of `benchmarks/promises.py`, and the reasons for the tests' shapes."""

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks import promises as simulation
from benchmarks.promises import (
    ALPHA,
    BOUND,
    WORLDS,
    as_they_run,
    in_the_queue,
    measure,
    verdicts,
    wholly_marked,
)
from vqagate.calibration.promises import Tally, chosen_step, operations_needed, thresholds_for

TRIALS = 100
QUICK = {"trials": TRIALS, "population": 600, "reruns": (10, 20, 30, 35, 40, 60, 82, 140, 207)}
# A sound method would exceed this in one run of a hundred.
ALLOWED = binom.ppf(0.99, TRIALS, ALPHA) / TRIALS
THRESHOLDS = thresholds_for(BOUND)


@pytest.mark.parametrize("is_sample", [False, True], ids=["whole", "sample"])
@pytest.mark.parametrize("world", WORLDS)
def test_both_promises_hold_through_reruns(world, is_sample):
    found = measure(world, is_sample, **QUICK)
    assert found["confident ever false"] <= ALLOWED
    assert found["average's highest mean"] <= BOUND
    if world == "a sound risk":  # a method that never certified would never be false either
        assert found["average serves, from 20"] > 0.8
        assert found["confident serves, from 40"] > 0.5


@pytest.mark.parametrize("world", ["a risk that is too sure", "bursts of ten"])
def test_the_simulation_exposes_the_best_threshold_on_the_data(world, monkeypatch):
    def best_on_the_data(tally, bound, _):
        passed = tally.rates.sum(axis=-1) <= bound * (tally.served > 0).sum(axis=-1)
        return np.where(passed, np.arange(len(THRESHOLDS)), -1).max(axis=-1)

    monkeypatch.setattr(simulation, "chosen_step", best_on_the_data)
    assert measure(world, False, **QUICK)["confident ever false"] > 0.5


@pytest.mark.parametrize("spread", ["alike", "unlike"])
def test_the_monitor_notices_twice_the_bound_in_200_reviews(spread):
    assert verdicts(spread, 2 * BOUND, 20, in_the_queue, 300)[0] >= 0.6


@pytest.mark.parametrize(
    ("operations", "reading"), [(20, in_the_queue), (100, wholly_marked), (40, as_they_run)]
)
@pytest.mark.parametrize("spread", simulation.SPREADS)
def test_at_the_bound_the_monitor_seldom_says_broken_or_kept(spread, operations, reading):
    assert max(verdicts(spread, BOUND, operations, reading, TRIALS)) <= ALLOWED


def tally_of(served, rates):
    return Tally(*np.broadcast_arrays(THRESHOLDS[:, None], served, rates)[1:])


def threshold_of(served, rates, alpha):
    step = chosen_step(tally_of(served, rates), BOUND, alpha)
    return THRESHOLDS[step] if step >= 0 else None


def test_strict_thresholds_that_serve_nothing_do_not_end_the_search():
    assert threshold_of(np.outer(THRESHOLDS > 0.06, np.ones(30)), 0, ALPHA) == pytest.approx(0.0707, abs=1e-4)
    assert threshold_of(np.outer(THRESHOLDS > 0.15, np.ones(70)), 0, ALPHA) == 0.2


def test_a_risk_that_is_far_too_sure_passes_at_a_strict_threshold():
    assert threshold_of(np.ones(70), 0.3 * (THRESHOLDS[:, None] > 0.03), ALPHA) == 0.025


def test_a_wholly_wrong_operation_is_outweighed_by_enough_others():
    assert [bool(threshold_of(1, np.arange(count) == 0, ALPHA)) for count in (40, 100)] == [False, True]


@pytest.mark.parametrize("alpha", [ALPHA, None])
def test_operations_without_an_answer_earn_nothing(alpha):
    assert threshold_of(np.arange(200) < 8, 0, alpha) is None


@pytest.mark.parametrize("alpha", [ALPHA, None])
def test_a_busy_and_bad_operation_in_the_data_stops_it(alpha):
    is_bad = np.arange(60) == 0
    assert threshold_of(10, 0.4 * is_bad, alpha)
    assert threshold_of(10 + 990 * is_bad, 0.4 * is_bad, alpha) is None


def test_room_under_the_bound_is_not_filled_with_answers_that_are_mostly_wrong():
    is_loose = THRESHOLDS[:, None] > 0.3
    assert threshold_of(np.full(20, 100) + 3 * is_loose, 2 / 103 * is_loose, None) < 0.3


def test_the_average_counts_an_operation_s_worst_rate_so_far():
    served = np.outer(1 + 99 * (THRESHOLDS > 0.1), np.ones(20))
    assert threshold_of(served, (np.arange(20) < 1) / served, None) > 0.1
    assert threshold_of(served, (np.arange(20) < 2) / served, None) is None


@pytest.mark.parametrize(
    ("rates", "alpha", "needed"),
    [
        ([0], ALPHA, 30),
        ([0, 0], None, 9),
        ([0.05] * 3, None, 18),
        ([0.05] * 3, ALPHA, 58),
        ([0.1], ALPHA, None),
    ],
)
def test_it_says_how_many_operations_would_do(rates, alpha, needed):
    assert operations_needed(tally_of(20, rates), BOUND, alpha) == needed
