"""Tests of the hypothesis "more than this share of served answers are wrong"."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, logsumexp

Floats = NDArray[np.float64]

# The share of its wealth that each bettor would lose on a wholly wrong case, and what each starts with.
_STAKES = np.array([1.0, 0.9, 0.75, 0.5, 0.3, 0.15, 0.07])
_ENDOWMENTS = np.array([0.3, 0.2, 0.15, 0.15, 0.1, 0.06, 0.04])
_MOST_DRAWS = 10**7


@dataclass(frozen=True)
class Tally:
    """One entry for each independent draw, a case or a row, in an order that owes nothing to the results."""

    rows: Floats
    served: Floats
    wrong: Floats  # among the served
    is_weighted: bool = False  # each draw then has one row, of which `served` and `wrong` are shares

    def repeated(self, times: float) -> "Tally":
        """As if there were that many times the draws, and they went on as these do."""
        size = round(times * len(self.rows))
        return self.taking(np.resize(np.arange(len(self.rows)), size))

    def taking(self, draws: NDArray[np.intp] | NDArray[np.bool_]) -> "Tally":
        return Tally(self.rows[draws], self.served[draws], self.wrong[draws], self.is_weighted)


def p_value(tally: Tally, max_risk: float) -> float:
    if not tally.served.any():
        return 1.0
    if tally.is_weighted:
        return weighted_p_value(tally, max_risk)
    if (tally.rows == 1).all():
        return float(bdtr(int(tally.wrong.sum()), int(tally.served.sum()), max_risk))
    # A case's excess lies in [-max_risk, 1 - max_risk], and its mean is positive when the hypothesis holds.
    # Betting against it then loses on average, so by Ville's inequality wealth seldom reaches 1 / p.
    return betting_p_value((max_risk * tally.served - tally.wrong) / tally.rows / (1 - max_risk))


def betting_p_value(gains: Floats, is_sequence: bool = True) -> float:
    """Of the hypothesis that the gains, each at least −1, have no positive mean. It holds at every look.

    Gains that are not alike, as those of several strata, need have none only in their sum. The product of
    the factors' means is then at most 1, but a part of it need not be, so only the final wealth counts.
    """
    factors = 1 + np.outer(gains, _STAKES)  # [draws, bettors]
    growth = np.log(factors.clip(min=1e-300)).cumsum(axis=0)
    if not len(growth):
        return 1.0
    wealth = logsumexp(growth if is_sequence else growth[-1:], b=_ENDOWMENTS, axis=1)
    return math.exp(-wealth.max(initial=0.0))


def weighted_p_value(tally: Tally, max_risk: float, hedges: bool = True) -> float:
    """`p_value` for a sample: each draw's weighted excess is an unbiased estimate of what it stands for."""
    gains = (max_risk * tally.served - tally.wrong) / (1 - max_risk)
    if hedges:
        return betting_p_value(gains, is_sequence=False)
    return math.exp(-max(0.0, np.log((1 + gains).clip(min=1e-300)).sum()))


def draws_to_reject(gains: Floats, probabilities: Floats, alpha: float) -> int:
    """After so many draws with these gains, the bettors' usual wealth passes the test."""
    growth = probabilities @ np.log((1 + np.outer(gains, _STAKES)).clip(min=1e-300))
    return bisect_left(
        range(_MOST_DRAWS),
        True,
        key=lambda draws: logsumexp(draws * growth, b=_ENDOWMENTS) >= -math.log(alpha),
    )


def per_case_p_value(tally: Tally, max_risk: float, hedges: bool) -> float:
    """Of "a case's own error rate is above `max_risk` on average". One that is served nothing has none.

    Without hedging, one bettor stakes everything on each case. That needs only `fewest_draws` flawless
    cases, and is ruined by one whose few answers are all wrong.
    """
    gains = (max_risk - tally.wrong / tally.served.clip(min=1)) / (1 - max_risk)
    if hedges:
        return betting_p_value(gains)
    return math.exp(-np.log((1 + gains).clip(min=1e-300)).cumsum().max(initial=0.0))


def fallback_test(p_values: Sequence[float], shares: Sequence[float], alpha: float) -> list[bool]:
    """Wiens's fallback procedure: which hypotheses are rejected, with family-wise error at most `alpha`.

    Each has its own share of `alpha`, and inherits what the one before it had if that was rejected.
    """
    rejected, level = [], 0.0
    for p, share in zip(p_values, shares, strict=True):
        level += alpha * share
        rejected.append(level > 0 and p <= level)
        level *= rejected[-1]
    return rejected


def fewest_draws(max_risk: float, alpha: float) -> int:
    """With fewer, no method can give the bound, even if it sees no error."""
    return math.ceil(math.log(alpha) / math.log(1 - max_risk))
