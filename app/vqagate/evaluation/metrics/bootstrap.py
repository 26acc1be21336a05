"""Intervals by resampling whole cases, because the rows of one operation are alike."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
CONFIDENCE = 0.95
_WEIGHTS_AT_ONCE = 250_000

Floats = NDArray[np.float64]
_Key = TypeVar("_Key")


def resample(
    cases: Sequence[Hashable], statistics: Callable[[Floats], Mapping[_Key, Floats]]
) -> dict[_Key, Floats]:
    """Each statistic on the rows as they are, then on every resample: [1 + resamples].

    All statistics see the same resamples, so the difference of two is a paired difference.
    """
    number_of: dict[Hashable, int] = {}
    case_of_row = np.array([number_of.setdefault(case, len(number_of)) for case in cases])
    count = len(number_of)
    generator = np.random.default_rng(0)
    parts = [statistics(np.ones((1, len(cases))))]
    step = max(1, _WEIGHTS_AT_ONCE // len(cases))
    for start in range(0, RESAMPLES, step):
        drawn = generator.integers(count, size=(min(step, RESAMPLES - start), count))
        times_drawn = np.stack([np.bincount(each, minlength=count) for each in drawn])  # [resamples, cases]
        parts.append(statistics(times_drawn.astype(np.float64)[:, case_of_row]))
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def estimate(name: str, draws: Floats) -> dict[str, Any]:
    """`name` and `name_interval`, each None where it is undefined.

    No interval is given when the resamples all agree, as with one case or no errors: its width of zero
    would claim a certainty that the data cannot give. Nor is one given when over 5% of the resamples are
    undefined, as with a single right answer: the rest would all hold that answer, and hide its luck.
    """
    value, defined = draws[0], draws[1:][np.isfinite(draws[1:])]
    interval = None
    if np.isfinite(value) and len(defined) >= CONFIDENCE * RESAMPLES:
        low, high = np.quantile(defined, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
        interval = [float(low), float(high)] if high - low > 1e-12 else None
    return {name: float(value) if np.isfinite(value) else None, f"{name}_interval": interval}


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """NaN where the denominator is 0."""
    quotient = np.full(np.shape(numerator), np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator != 0)
    return quotient
