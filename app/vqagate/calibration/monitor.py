"""The error among served answers, from reviews, with bounds that hold however often they are read."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from vqagate.calibration.bounds import betting_p_value

_RATES = np.linspace(0.005, 0.995, 199)


@dataclass(frozen=True)
class ServedError:
    reviewed: int
    estimate: float  # the mean of the draws' error rates
    lower: float  # each bound alone holds with the certificate's confidence
    upper: float
    is_broken: bool


def watch(
    marks: Iterable[tuple[Hashable, bool]],
    max_risk: float,
    confidence: float,
    weights: Mapping[Hashable, float] | None = None,
) -> ServedError | None:
    """`marks` holds each reviewed answer's independent draw and whether it was wrong, oldest first.

    A draw counts with its weight, from 0 to 1, and wholly without one.
    """
    by_draw: dict[Hashable, list[bool]] = {}
    for draw, wrong in marks:
        by_draw.setdefault(draw, []).append(wrong)
    if not by_draw:
        return None
    rates, alpha = np.array([np.mean(each) for each in by_draw.values()]), 1 - confidence
    shares = np.array([(weights or {}).get(draw, 1.0) for draw in by_draw])

    def is_above(rate: float) -> bool:
        return betting_p_value(shares * (rates - rate) / rate) <= alpha

    def is_below(rate: float) -> bool:
        return betting_p_value(shares * (rate - rates) / (1 - rate)) <= alpha

    # Each test is monotone in the rate, so the first that fails, or passes, is found by halving.
    above = bisect_left(_RATES, True, key=lambda rate: not is_above(rate))
    below = bisect_left(_RATES, True, key=is_below)
    return ServedError(
        reviewed=sum(map(len, by_draw.values())),
        estimate=float(np.average(rates, weights=shares)),
        lower=float(_RATES[above - 1]) if above else 0.0,
        upper=float(_RATES[below]) if below < len(_RATES) else 1.0,
        is_broken=is_above(max_risk),
    )
