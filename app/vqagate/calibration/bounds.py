"""The bets by which `review` reads the queue's weighted sample."""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

Floats = NDArray[np.float64]

# The share of its wealth that each bettor would lose on a wholly wrong case, and what each starts with.
_STAKES = np.array([1.0, 0.9, 0.75, 0.5, 0.3, 0.15, 0.07])
_ENDOWMENTS = np.array([0.3, 0.2, 0.15, 0.15, 0.1, 0.06, 0.04])
_MOST_DRAWS = 10**7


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


def draws_to_reject(gains: Floats, probabilities: Floats, alpha: float) -> int:
    """After so many draws with these gains, the bettors' usual wealth passes the test."""
    growth = probabilities @ np.log((1 + np.outer(gains, _STAKES)).clip(min=1e-300))
    return bisect_left(
        range(_MOST_DRAWS),
        True,
        key=lambda draws: logsumexp(draws * growth, b=_ENDOWMENTS) >= -math.log(alpha),
    )
