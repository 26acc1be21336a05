"""Learn-then-Test: thresholds are proposed on one part of the rows, and tested on the other."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vqagate.calibration.bounds import Floats, Tally, fallback_test, fewest_draws, p_value

FIT_SHARE = 0.3
_CANDIDATES = 25
# The candidate most likely to pass gets this share of the error budget. The stricter ones share the rest.
_FAVOURITE_SHARE = 0.8
_ABOVE_THE_HIGHEST = 0.01
# A type is tested only if the fitting rows give it this much hope, so that hopeless ones spend no budget.
_HOPEFUL = 0.3


@dataclass(frozen=True)
class Rows:
    """Parallel arrays. A row that can never be served has an infinite score."""

    scores: Floats
    wrong: NDArray[np.bool_]
    draws: NDArray[np.intp]  # the independent draw that each row belongs to
    groups: NDArray[np.str_]  # each is certified apart
    weights: Floats | None = None  # of a sample's rows; those of one draw add up to at most 1

    def where(self, mask: NDArray[np.bool_]) -> "Rows":
        weights = None if self.weights is None else self.weights[mask]
        return Rows(self.scores[mask], self.wrong[mask], self.draws[mask], self.groups[mask], weights)

    def tally(self, threshold: float) -> Tally:
        _, draw = np.unique(self.draws, return_inverse=True)
        served = self.scores < threshold
        columns = (np.ones(len(draw)), served, served & self.wrong)
        weights = 1 if self.weights is None else self.weights
        rows, answers, wrong = (np.bincount(draw, weights * each).astype(np.float64) for each in columns)
        if self.weights is None:
            return Tally(rows, answers, wrong)
        return Tally(np.ones(len(rows)), answers, wrong, is_weighted=True)

    def served_by(self, thresholds: dict[str, float]) -> NDArray[np.bool_]:
        return self.scores < np.array([thresholds.get(str(group), -np.inf) for group in self.groups])


def number_draws(units: Sequence[Hashable], seed: int) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Each row's draw, numbered in a random order, and whether the row is for fitting."""
    distinct = list(dict.fromkeys(units))
    number = dict(zip(distinct, np.random.default_rng(seed).permutation(len(distinct)), strict=True))
    draws = np.array([number[unit] for unit in units], dtype=np.intp)
    return draws, draws < max(1, round(FIT_SHARE * len(distinct)))


@dataclass(frozen=True)
class Search:
    fitting: Rows
    testing: Rows
    max_risk: float
    alpha: float
    own_bounds: Mapping[str, float] = field(default_factory=dict)  # by group, in the place of `max_risk`
    growth: float = 1.0  # for advice only: as if there were this many times the rows to test on

    def thresholds(self) -> dict[str, float]:
        """The highest certified threshold of each group that has one. All hold at once, but for `alpha`."""
        plans = {str(group): self._plan(group) for group in np.unique(self.fitting.groups)}
        plans = {group: plan for group, plan in plans.items() if plan[0]}
        hopeful = {group: plan for group, plan in plans.items() if min(plan[1]) <= _HOPEFUL} or plans
        certified = {}
        for group, (candidates, hopes) in hopeful.items():
            rows = self.testing.where(self.testing.groups == group)
            bound = self.own_bounds.get(group, self.max_risk)
            p_values = [p_value(rows.tally(each).repeated(self.growth), bound) for each in candidates]
            passed = fallback_test(p_values, _shares(hopes), self.alpha / len(hopeful))
            if any(passed):
                certified[group] = max(each for each, ok in zip(candidates, passed, strict=True) if ok)
        return certified

    def _plan(self, group: str) -> tuple[list[float], list[float]]:
        """Rising thresholds, and each one's p-value if the testing rows were like the fitting ones."""
        rows = self.fitting.where(self.fitting.groups == group)
        scores = rows.scores[np.isfinite(rows.scores)]
        if not len(scores):
            return [], []
        levels = np.unique(scores)
        uppers = np.append((levels[:-1] + levels[1:]) / 2, min(1.0, levels[-1] + _ABOVE_THE_HIGHEST))
        steps = np.quantile(scores, np.linspace(0, 1, _CANDIDATES + 1)[1:], method="inverted_cdf")
        scale = self.growth * (1 - FIT_SHARE) / FIT_SHARE
        candidates = [float(each) for each in uppers[np.isin(levels, steps)]]
        tallies = [rows.tally(each).repeated(scale) for each in candidates]
        # One that serves too few draws cannot pass, and would only waste its share.
        bound = self.own_bounds.get(group, self.max_risk)
        fewest = fewest_draws(bound, self.alpha)
        first = next((n for n, each in enumerate(tallies) if np.count_nonzero(each.served) >= fewest), -1)
        return candidates[first:], [p_value(each, bound) for each in tallies[first:]]


def _shares(hopes: list[float]) -> list[float]:
    favourite = int(np.argmin(hopes))
    shares = [0.0] * len(hopes)
    shares[:favourite] = [(1 - _FAVOURITE_SHARE) / max(1, favourite)] * favourite
    shares[favourite] = _FAVOURITE_SHARE if favourite else 1.0
    return shares
