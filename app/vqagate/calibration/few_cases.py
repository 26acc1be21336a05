"""A certificate for new cases from a few dozen of them, where none can be spared for fitting."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from vqagate.calibration.bounds import fewest_draws, per_case_p_value, weighted_p_value
from vqagate.calibration.search import FIT_SHARE, Rows

# In multiples of the bound. Answers that are each at most half as risky leave the margin that the first
# test needs. They are fixed before any label is seen, which is what lets every case be tested.
_THRESHOLDS = np.arange(0.5, 10, 0.1)


def are_few(cases: int, max_risk: float, alpha: float, has_selector: bool) -> bool:
    """After a split, the test would pass only a gate that serves nearly everything without an error.

    A backbone's own selector leaves little to fit, so a split is worth its cost only with many more.
    """
    return (1 - FIT_SHARE) * cases < (5 if has_selector else 2) * fewest_draws(max_risk, alpha)


@dataclass(frozen=True)
class FixedSequence:
    """Tests rising thresholds on a score that owes nothing to these rows, and stops at the first failure."""

    testing: Rows
    max_risk: float
    alpha: float
    own_bounds: Mapping[str, float] = field(default_factory=dict)
    growth: float = 1.0  # for advice only, as in `Search`

    def thresholds(self) -> dict[str, float]:
        groups = {
            str(it): self.testing.where(self.testing.groups == it) for it in np.unique(self.testing.groups)
        }
        bounds = {group: self.own_bounds.get(group, self.max_risk) for group in groups}
        # A group that is in too few cases to pass spends none of the error budget.
        possible = [
            group
            for group, rows in groups.items()
            if self.growth * len(np.unique(rows.draws)) >= fewest_draws(bounds[group], self.alpha)
        ]
        found = {it: self._highest(groups[it], bounds[it], self.alpha / len(possible)) for it in possible}
        return {group: threshold for group, threshold in found.items() if threshold is not None}

    def _highest(self, rows: Rows, bound: float, alpha: float) -> float | None:
        highest = None
        hedges = self.growth * len(np.unique(rows.draws)) >= 2 * fewest_draws(bound, alpha)
        if rows.weights is not None:
            return self._highest_in_sample(rows, bound, alpha, hedges)
        for threshold in np.unique((bound * _THRESHOLDS).clip(max=0.99).round(6)):
            tally = rows.tally(threshold).repeated(self.growth)
            if per_case_p_value(tally, bound, hedges) > alpha:
                break
            # A mean over cases can be met by serving few of them, or by a few short ones. That earns nothing.
            served = tally.taking(tally.served > 0)
            if (
                per_case_p_value(served, bound, hedges) <= alpha
                and served.wrong.sum() <= bound * served.served.sum()
            ):
                highest = float(threshold)
        return highest

    def _highest_in_sample(self, rows: Rows, bound: float, alpha: float, hedges: bool) -> float | None:
        """It bounds the error among all served answers, and not the mean of the cases' rates.

        A sample without a served answer may come from a case that was served only wrong ones, so it
        tells nothing of that case's rate. Its excess of errors is unbiased all the same.
        """
        highest = None
        # Each answer that is less risky than the bound adds evidence, so a stricter start is a weaker one.
        for threshold in np.unique((bound * _THRESHOLDS[_THRESHOLDS > 0.99]).clip(max=0.99).round(6)):
            if weighted_p_value(rows.tally(threshold).repeated(self.growth), bound, hedges) > alpha:
                break
            highest = float(threshold)
        return highest
