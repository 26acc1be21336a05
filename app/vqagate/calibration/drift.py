"""How far recent risk scores have moved from those of the calibration."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

WINDOW, FEWEST = 200, 30
_QUANTILES = 200


def summarize_scores(scores: Sequence[float]) -> list[float]:
    """Evenly spaced quantiles, which stand for the whole distribution."""
    shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    return [float(each) for each in np.quantile(scores, shares, method="inverted_cdf")]


class Drift:
    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=WINDOW)

    def observe(self, score: float) -> None:
        self._recent.append(score)

    def distance(self, reference: Sequence[float]) -> float:
        """Kolmogorov–Smirnov: 0 when alike and 1 when apart. NaN until there are enough scores to tell."""
        if len(self._recent) < FEWEST or not reference:
            return math.nan
        # Many scores tie, and a tie must not be broken by the last bits of another machine's arithmetic.
        live, expected = (np.sort(np.round(list(each), 4)) for each in (self._recent, reference))
        points = np.union1d(live, expected)
        below = [np.searchsorted(each, points, side="right") / len(each) for each in (live, expected)]
        return float(np.abs(below[0] - below[1]).max())
