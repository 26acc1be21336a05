"""Weighs the rows of a run that is the queue's sample, so that they stand for all that was asked."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from vqagate.calibration.bounds import Floats
from vqagate.calibration.search import FIT_SHARE

_RESAMPLED = 10_000


def shares_of_case(chances: Floats, draws: NDArray[np.intp]) -> Floats:
    """They add up to 1 in each case, whose sample is then an unbiased and bounded estimate of it."""
    return 1 / chances / np.bincount(draws, weights=1 / chances)[draws]


def split_within_strata(
    chances: Floats, cases: Sequence[Hashable], draws: NDArray[np.intp]
) -> tuple[NDArray[np.bool_], Floats]:
    """For rows as draws: which are for fitting, and each one's weight, of which the greatest is 1.

    Every stratum keeps rows to test on, which stand for the whole of it. If too few are left,
    none is for fitting.
    """
    strata = defaultdict[Hashable, list[int]](list)
    for row in np.argsort(draws):
        strata[cases[row], chances[row]].append(int(row))
    spared = [round(FIT_SHARE * len(rows)) for rows in strata.values()]
    fitted, weights = np.zeros(len(chances), dtype=bool), 1 / chances
    if sum(spared) >= FIT_SHARE / 2 * len(chances):
        for rows, count in zip(strata.values(), spared, strict=True):
            fitted[rows[:count]] = True
            weights[rows] *= len(rows) / (len(rows) - count)
    return fitted, weights / weights.max()


def as_asked(values: Floats, chances: Floats) -> Floats:
    """The values, each repeated in proportion to the decisions that it stands for."""
    order = np.argsort(values)
    reached = (1 / chances[order]).cumsum()
    steps = (np.arange(_RESAMPLED) + 0.5) / _RESAMPLED * reached[-1]
    return np.asarray(values[order][np.searchsorted(reached, steps)], dtype=np.float64)
