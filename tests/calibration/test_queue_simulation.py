"""The monitor's bounds on the queue's sample. Read as a plain run, the same sample breaks them.

In each world the served answers are wrong more often than the bound allows, so every pass is a breach.
`SIMULATION_TRIALS=1000 pytest -s` runs it at length, and prints the counts.
"""

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from random import Random

import numpy as np
import pytest
from scipy.stats import binom

from vqagate.calibration.bounds import betting_p_value
from vqagate.review.monitor import watch_sample
from vqagate.review.reviews_needed import reviews_needed
from vqagate.review.strata import Drawn, Stratum, choose_next, covered_through

RISK, ALPHA, TRIALS = 0.2, 0.1, int(os.environ.get("SIMULATION_TRIALS", 15))
ALLOWED = binom.ppf(0.99, TRIALS, ALPHA)


@dataclass(frozen=True)
class Part:
    """Decisions that arrive together."""

    size: int
    served: float
    error: float


@dataclass(frozen=True)
class World:
    kinds: tuple[tuple[Part, ...], ...]  # of case, in turn; each with a part for each sitting
    cases: int
    sittings: tuple[int, ...]  # the reviews after each arrival
    scope: str = "new-cases"
    per_case: bool = False
    dodge: str | None = None  # what reviewers do with a wrong answer

    def parts(self, case):
        return self.kinds[int(case) % len(self.kinds)]

    @property
    def risk(self):
        def sums(parts):
            return np.sum([[it.size, it.size * it.served, it.size * it.served * it.error] for it in parts], 0)

        rows, served, wrong = np.array([sums(kind) for kind in self.kinds]).T
        weights = 1 / served if self.per_case else 1 / rows if self.scope == "new-cases" else rows / rows
        return (weights @ wrong) / (weights @ served)


LONG_ARE_HARD = ((Part(10, 0.9, 0.01),),) * 4 + ((Part(400, 0.9, 0.23),),)
ENDS_ARE_HARD = ((Part(10, 0.9, 0.01), Part(90, 0.9, 0.235)),)
SELDOM_SERVED = ((Part(100, 0.9, 0.0),),) * 3 + ((Part(100, 0.02, 0.9),),)
WORLDS = {
    "unequal cases": World(LONG_ARE_HARD, 20, (200,), "these-cases"),
    "unequal cases, one review each": World(LONG_ARE_HARD, 100, (100,), "these-cases"),
    "late arrivals, few cases": World(ENDS_ARE_HARD, 30, (150, 30)),
    "late arrivals, many cases": World(ENDS_ARE_HARD, 70, (210, 70)),
    "no served answer in a sample": World(SELDOM_SERVED, 28, (112,), per_case=True),
    "errors are skipped": World(((Part(50, 0.9, 0.21),),), 30, (120,), dodge="skipped"),
    "errors cannot be told": World(((Part(50, 0.9, 0.21),),), 30, (120,), "these-cases", dodge="unsure"),
}


@cache
def design(world, spread="new-cases"):
    """The strata that the queue draws from, in order. Sizes alone decide them, so once serves all trials."""
    sample, random = [], Random(0)
    for arrived, reviews in enumerate(world.sittings, 1):
        ends = {str(it): sum(part.size for part in world.parts(it)[:arrived]) for it in range(world.cases)}
        for _ in range(reviews):
            if not isinstance(chosen := choose_next(ends, sample, spread, random), Stratum):
                after = covered_through(sample).get(chosen, 0)
                chosen = Stratum(chosen, after + 1, ends[chosen], ends[chosen] - after, 0)
            sample.append(Drawn("", chosen, False, "waiting"))
    return [each.stratum for each in sample]


def reviewed_sample(world, generator, spread="new-cases"):
    decided, sample = defaultdict(list), []
    for number, stratum in enumerate(design(world, spread)):
        if stratum not in decided:
            part = world.parts(stratum.case)[stratum.first > 1]
            served, wrong = generator.random((2, stratum.size)) < [[part.served], [part.error]]
            whole = replace(stratum, served=int(served.sum()))
            decided[stratum] = [(whole, *each) for each in zip(served.tolist(), wrong.tolist(), strict=True)]
        whole, served, wrong = decided[stratum].pop()
        sample.append(Drawn(str(number), whole, served, (world.dodge or "wrong") if wrong else "right"))
    return sample


def as_plain_marks(sample):
    return [each for each in sample if each.finding in {"right", "wrong"}]


def seem_below(marks, risk):
    """The plain reading, in which every draw that has a mark counts alike."""
    draws = dict.fromkeys(draw for draw, _ in marks)
    rates = np.array([np.mean([wrong for draw, wrong in marks if draw == each]) for each in draws])
    return betting_p_value((risk - rates) / (1 - risk)) <= ALPHA


@pytest.mark.parametrize("name", WORLDS)
def test_the_monitor_keeps_its_bound_where_the_plain_reading_breaks_it(name):
    world, generator, weighed, plain = WORLDS[name], np.random.default_rng(1), 0, 0
    for _ in range(TRIALS):
        sample = reviewed_sample(world, generator)
        weighed += watch_sample(sample, RISK, 1 - ALPHA, world.scope, world.per_case).upper < world.risk
        by_case = world.scope == "new-cases"
        served = [each for each in as_plain_marks(sample) if each.served]
        marks = [(it.stratum.case if by_case else it.decision_id, it.finding == "wrong") for it in served]
        plain += seem_below(marks, world.risk)
    print(f"monitor, {name}: risk {world.risk:.3f}, {weighed} misses, {plain} if plain, of {TRIALS}")
    assert weighed <= ALLOWED < plain


@pytest.mark.parametrize("scope", ["new-cases", "these-cases"])
def test_looking_again_and_again_seldom_raises_an_alarm_or_shows_a_false_bound(scope):
    world = World(((Part(20, 0.8, RISK),), (Part(60, 0.8, RISK),)), 30, (180,), scope)
    generator, alarms, passes = np.random.default_rng(2), 0, 0
    for _ in range(TRIALS):
        sample = reviewed_sample(world, generator, scope)
        looks = [
            watch_sample(sample[:end], RISK, 1 - ALPHA, scope)
            for end in range(20, 181, 5 if TRIALS > 100 else 40)
        ]
        alarms += any(each.is_broken for each in looks)
        passes += any(each.upper < RISK - 1e-9 for each in looks)
    print(f"repeated looks, {scope}: {alarms} alarms and {passes} false passes of {TRIALS}")
    assert max(alarms, passes) <= ALLOWED


@pytest.mark.parametrize("scope", ["new-cases", "these-cases"])
def test_a_good_gate_passes_after_about_the_reviews_that_the_queue_asks_for(scope):
    """A method that never passed would never break a bound either."""
    world = World(((Part(30, 0.8, 0.06),), (Part(90, 0.8, 0.06),)), 40, (), scope)
    sizes = {str(case): world.parts(case)[0].size for case in range(world.cases)}
    needed, generator = (
        reviews_needed(sizes, [], 0.8, 0.06, RISK, ALPHA, scope).reviews,
        np.random.default_rng(3),
    )

    def samples(reviews):
        return [reviewed_sample(replace(world, sittings=(reviews,)), generator, scope) for _ in range(TRIALS)]

    def shown(reviews):
        return sum(watch_sample(it, RISK, 1 - ALPHA, scope).upper <= RISK for it in samples(reviews)) / TRIALS

    shares = [shown(needed // 3), shown(needed), shown(4 * needed)]
    print(f"{scope}: asks for {needed}; passes {shares} at a third, that and four times")
    assert shares[0] < 0.5 <= shares[1]
    assert shares[2] >= 0.7


def test_a_long_new_case_does_not_silence_the_alarm():
    short, long = Stratum("a", 1, 40, 40, 40), Stratum("b", 41, 9040, 9000, 9000)
    sample = [Drawn("", short, True, "wrong")] * 10 + [Drawn("", long, True, "right")]
    assert watch_sample(sample, RISK, 1 - ALPHA, "these-cases").is_broken
