"""The promise itself: over many calibrations, the true risk exceeds the bound no more often than it may."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from vqagate.calibration.bounds import Tally, fallback_test, fewest_draws, p_value
from vqagate.calibration.search import Rows, Search, number_draws
from vqagate.core.question_types import ALL_TYPES

RISK, ALPHA, TRIALS = 0.15, 0.1, 200
# More breaches than this would occur once in a thousand runs of a sound method.
ALLOWED = binom.ppf(0.999, TRIALS, ALPHA)


def population(generator, cases, rows_each, spread, groups=(ALL_TYPES,)):
    """Risk rises with the score, and each case has its own difficulty."""
    case = np.repeat(np.arange(cases), rows_each)
    scores = generator.random(len(case)).round(2)
    difficulty = generator.normal(0, spread, cases)[case]
    wrong = generator.random(len(case)) < expit(-4.5 + 6 * scores + difficulty)
    return Rows(scores, wrong, case, generator.choice(groups, len(case)))


def certified(rows, by_case, seed):
    draws, fitted = number_draws(list(rows.draws) if by_case else range(len(rows.draws)), seed)
    rows = Rows(rows.scores, rows.wrong, draws, rows.groups)
    return Search(rows.where(fitted), rows.where(~fitted), RISK, ALPHA).thresholds()


def best_on_the_data(rows):
    passing = [each for each in np.unique(rows.scores) if rows.wrong[rows.scores <= each].mean() <= RISK]
    return {ALL_TYPES: max(passing) + 0.005} if passing else {}


def simulate(choose, cases, rows_each, spread, groups=(ALL_TYPES,)):
    """How often some group's true risk breaks the bound, and the mean true coverage."""
    generator = np.random.default_rng(1)
    future = population(generator, 100_000, 1, spread, groups)
    members = {group: future.groups == group for group in groups}
    breaches, coverage = 0, 0.0
    for trial in range(TRIALS):
        thresholds = choose(population(generator, cases, rows_each, spread, groups), trial)
        served = [members[group] & (future.scores < threshold) for group, threshold in thresholds.items()]
        breaches += any(future.wrong[each].mean() > RISK for each in served)
        coverage += sum(each.mean() for each in served) / TRIALS
    return breaches, coverage


@pytest.mark.parametrize(
    ("cases", "rows_each", "spread"), [(600, 1, 0.0), (150, 20, 1.0)], ids=["independent", "clustered"]
)
def test_the_bound_holds_where_the_best_threshold_on_the_data_fails(cases, rows_each, spread):
    breaches, coverage = simulate(lambda rows, seed: certified(rows, True, seed), cases, rows_each, spread)
    naive, _ = simulate(lambda rows, _: best_on_the_data(rows), cases, rows_each, spread)
    assert breaches <= ALPHA * TRIALS
    assert naive > 2 * ALLOWED
    assert coverage > 0.3  # a method that never certified would never break the bound either


def test_rows_taken_as_draws_say_nothing_of_new_cases():
    by_row, _ = simulate(lambda rows, seed: certified(rows, False, seed), 5, 400, 1.5)
    by_case, coverage = simulate(lambda rows, seed: certified(rows, True, seed), 5, 400, 1.5)
    assert by_row > ALLOWED
    assert (by_case, coverage) == (0, 0)


def test_the_bounds_of_several_types_hold_at_once():
    breaches, coverage = simulate(
        lambda rows, seed: certified(rows, False, seed), 2400, 1, 0.0, tuple("abcd")
    )
    assert breaches <= ALPHA * TRIALS
    assert coverage > 0.3


@pytest.mark.parametrize("rows_each", [1, 10])
def test_a_p_value_is_seldom_small_when_the_risk_is_exactly_the_bound(rows_each):
    """Wholly right and wholly wrong cases are the hardest for a test of their mean."""
    generator, size = np.random.default_rng(2), np.full(80, float(rows_each))
    values = [p_value(Tally(size, size, size * (generator.random(80) < RISK)), RISK) for _ in range(2000)]
    assert np.mean(np.array(values) <= ALPHA) <= ALPHA


def test_ten_percent_at_ninety_five_needs_twenty_nine_draws():
    def flawless(draws):
        return p_value(Tally(np.ones(draws), np.ones(draws), np.zeros(draws)), 0.1)

    assert fewest_draws(0.1, 0.05) == 29
    assert flawless(29) <= 0.05 < flawless(28)


def test_a_rejected_hypothesis_hands_on_its_level_and_an_accepted_one_does_not():
    assert fallback_test([0.02, 0.05, 0.05], [0.5, 0.5, 0], 0.05) == [True, True, True]
    assert fallback_test([0.03, 0.03, 0.0], [0.5, 0.5, 0], 0.05) == [False, False, False]
