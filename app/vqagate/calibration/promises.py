"""The two promises, each with its one test. Both bound the mean of the operations' own error rates.

`confident` takes a level `alpha`, the chance that it is false. `average` takes None in its place.
Arrays may have further axes in front, such as a simulation's trials.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# No data has a say in these constants. That is what lets every operation be tested, and tested again.
# The thresholds, in multiples of the bound: four to a doubling.
_QUARTER_OCTAVES = np.arange(-8, 21)
_HIGHEST_THRESHOLD = 0.99
# The share of `alpha` that enters at each. Nearly all enters at 0.7 times the bound, where most operations
# are served and few answers are wrong. The rest rescues a score that is far too sure, or far too timid.
_SHARES = {-8: 0.02, -2: 0.95, 4: 0.02, 8: 0.01}
_ENTERED = np.cumsum([0, *(_SHARES.get(int(each), 0) for each in _QUARTER_OCTAVES)])
MAIN_STEP = int(np.diff(_ENTERED).argmax())
# The share of its wealth that a bettor loses on a wholly wrong operation, and what it starts with.
# A few dozen operations pass only for the boldest. The others survive bad ones, and so win in the long run.
BETTORS = {1.0: 0.85, 0.9: 0.07, 0.5: 0.05, 0.25: 0.03}
_MOST_OPERATIONS = 100_000
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Tally:
    """Both are [..., thresholds, operations]."""

    served: Floats
    rates: Floats  # the share of them that is wrong, or an unbiased estimate of it; 0 where none is served


def thresholds_for(bound: float) -> Floats:
    return np.round(bound * 2 ** (_QUARTER_OCTAVES / 4), 12).clip(max=_HIGHEST_THRESHOLD)


def log_wealth(gains: Floats, bettors: Mapping[float, float], times: ArrayLike = 1) -> Floats:
    """After `times` bets on each gain of the last axis, of which none is below −1, in any order.

    While the gains have no positive mean, the wealth ever reaches 1/alpha with a chance of at most alpha,
    however often it is read as further ones arrive (Ville's inequality).
    """
    repeats = np.full(gains.shape[-1], times, dtype=np.float64)
    growth = [np.log((1 + stake * gains).clip(min=1e-300)) @ repeats for stake in bettors]
    return np.asarray(logsumexp(np.stack(growth, axis=-1), b=[*bettors.values()], axis=-1))


def chosen_step(tally: Tally, bound: float, alpha: float | None, times: float = 1) -> NDArray[np.intp]:
    """The index of the most useful threshold that keeps the promise, the strictest of equals; or −1.

    `times` is for advice: as if there were that many times the operations, and they went on as these do.
    """
    passed = _on_average(tally, bound, times) if alpha is None else _confident(tally, bound, alpha, times)
    served, wrong = tally.served.sum(axis=-1), (tally.served * tally.rates).sum(axis=-1)
    # A few busy and bad operations hardly move the mean, so all the answers together must meet the bound too.
    passed &= wrong <= bound * served + _ROUNDING
    # Room under the bound is no reason to add answers of which most are wrong.
    best = np.where(passed, served - 2 * wrong, -np.inf).argmax(axis=-1)
    return np.where(passed.any(axis=-1), best, -1)


def _confident(tally: Tally, bound: float, alpha: float, times: float) -> Mask:
    """Wiens's fallback procedure, as a closed test on the bettors' wealth.

    In any set of thresholds, each holds the shares that entered since the one before it. A threshold passes
    if the wealth, averaged by those shares, reaches 1/alpha in every set that ends in it. The set of those
    at which the promise is false is one of them, and its average is itself the wealth of a fair bet.
    """
    gains = (tally.served > 0) * (bound - tally.rates) / (1 - bound)
    wealth = np.exp(log_wealth(gains, BETTORS, times).clip(max=100))  # [..., thresholds]
    poorest = np.zeros((*wealth.shape[:-1], len(_ENTERED)))  # of the sets that end in each; first, the empty
    for end in range(1, len(_ENTERED)):
        added = (_ENTERED[end] - _ENTERED[:end]) * wealth[..., end - 1, None]
        poorest[..., end] = (poorest[..., :end] + added).min(axis=-1)
    return poorest[..., 1:] >= 1 / alpha


def _on_average(tally: Tally, bound: float, times: float) -> Mask:
    """Conformal risk control: the mean stays within the bound even if one more operation is wholly wrong."""

    def is_within(losses: Floats, operations: ArrayLike) -> Mask:
        return np.asarray(
            times * losses.sum(axis=-1) + 1 <= bound * (np.multiply(times, operations) + 1) + _ROUNDING
        )

    # The guarantee needs a loss that never falls as the threshold rises.
    worst_so_far = np.maximum.accumulate(tally.rates, axis=-2)
    # It counts silence as success. So that silence earns nothing, the served operations must pass alone too.
    served_alone = is_within(tally.rates, (tally.served > 0).sum(axis=-1))
    return is_within(worst_so_far, tally.rates.shape[-1]) & served_alone


def operations_needed(tally: Tally, bound: float, alpha: float | None) -> int | None:
    """How many in all would earn the promise, if they go on as these do. None if no number would."""
    so_far = tally.served.shape[-1]
    return fewest_for(lambda total: chosen_step(tally, bound, alpha, total / so_far) >= 0)


@lru_cache(256)
def fewest_operations(bound: float, alpha: float | None) -> int:
    """Even without a wrong answer."""
    one_each = np.ones((len(_QUARTER_OCTAVES), 1))
    return operations_needed(Tally(one_each, 0 * one_each), bound, alpha) or _MOST_OPERATIONS


def fewest_for(is_enough: Callable[[int], Any]) -> int | None:
    """The least number of operations that is enough. None if no likely number is."""
    needed = bisect_left(range(_MOST_OPERATIONS), True, key=lambda total: bool(is_enough(total)))
    return needed if needed < _MOST_OPERATIONS else None
