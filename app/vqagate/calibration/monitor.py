"""Whether a bound is being kept in service, from reviewers' marks. It may be read at any time.

An answer without a mark counts as right for the alarm and as wrong for "kept". Each test's wealth then stays
below that of the same bet with every mark in, so it does not matter which come first. There are two bets:
on the queue's samples, and on all the served answers, where marks that were picked by hand count too.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vqagate.calibration.promises import BETTORS, Floats, Mask, fewest_for, log_wealth

# As in `BETTORS`, but they lose on a flawless operation. The boldest suits ten marks of each, the shyest one.
_DOUBTERS = dict.fromkeys((0.85, 0.6, 0.35, 0.15), 0.25)
_SAMPLE_SHARE = 0.8  # of `alpha`
_RATES = np.arange(1, 200) / 200
_POWER, _TRIALS = 0.8, 200
State = Literal["kept", "broken", "open"]


@dataclass(frozen=True)
class Marks:
    """Counts of served answers under one bound. Each is [..., operations]; one of size 0 is passed over."""

    size: NDArray[np.intp]
    right: NDArray[np.intp]
    wrong: NDArray[np.intp]
    repeats: NDArray[np.intp] | int = 1  # for an entry that stands for several operations without a mark

    def mean(self, rates: Floats) -> Floats:
        counted = self.repeats * (self.size > 0)
        return np.asarray((rates * counted).sum(axis=-1) / counted.sum(axis=-1).clip(min=1))

    @property
    def least(self) -> Floats:
        """Each operation's error rate if every missing mark is right."""
        return np.asarray(self.wrong / self.size.clip(min=1))

    @property
    def most(self) -> Floats:
        return np.asarray((self.size - self.right) / self.size.clip(min=1))


@dataclass(frozen=True)
class Health:
    """Rates are means of the operations' own, as in the promise."""

    state: State
    estimate: float | None  # of the operations so far; None until the sample has a mark
    is_exact: bool  # every served answer has a mark
    lower: float  # for such operations in general; each end alone is false with a chance of `alpha`
    upper: float
    detectable: float | None  # the least rate that these reviews would have exposed four times in five
    operations: int  # whose sample has all its marks
    operations_needed: int | None  # to show the bound kept, if they go on as these do


@dataclass(frozen=True)
class Reviews:
    """Both hold the same operations.

    An operation that still grows is a new bet at each reading, which doubles the false alarms. So its sample
    is drawn once and for good. `served` follows it, which its small share of `alpha` has room for.

    `sample` counts each one's `drawn` answers. It has none of an operation that the queue has not taken up
    yet, and no mark may have a say in which it takes next.
    """

    served: Marks
    sample: Marks

    def show_above(self, rate: float, alpha: float) -> Mask:
        shown = [
            log_wealth((marks.size > 0) * (marks.least / rate - 1), _DOUBTERS, marks.repeats)
            >= -np.log(level)
            for marks, level in self._bets(alpha)
        ]
        # An unlucky sample does not outweigh what further marks have shown.
        return np.asarray(np.any(shown, axis=0) & (self.served.mean(self.served.most) > rate))

    def show_below(self, rate: float, alpha: float) -> Mask:
        shown = [
            log_wealth((marks.size > 0) * (rate - marks.most) / (1 - rate), BETTORS, marks.repeats)
            >= -np.log(level)
            for marks, level in self._bets(alpha)
        ]
        return np.asarray(np.any(shown, axis=0) & (self.served.mean(self.served.least) < rate))

    def health(self, bound: float, alpha: float, for_alarm: "Reviews | None" = None) -> Health:
        """With several bounds, give each its own reviews and an equal share of `alpha`."""
        alarm = for_alarm or self
        is_broken, is_kept = alarm.show_above(bound, alpha), self.show_below(bound, alpha)
        is_exact = bool(self.served.size.any() and (self.served.least == self.served.most).all())
        known = self.served if is_exact else self.sample
        marked = replace(known, size=known.right + known.wrong)
        # Each test is monotone in the rate, so halving finds where it turns.
        above = bisect_left(_RATES, True, key=lambda rate: not alarm.show_above(rate, alpha))
        below = bisect_left(_RATES, True, key=lambda rate: bool(self.show_below(rate, alpha)))
        exposed = bisect_left(_RATES, True, key=lambda rate: alarm._power(rate, bound, alpha) >= _POWER)
        finished = self.sample.most[(self.sample.size > 0) & (self.sample.least == self.sample.most)]
        return Health(
            state="broken" if is_broken else "kept" if is_kept else "open",
            estimate=float(marked.mean(marked.least)) if marked.size.any() else None,
            is_exact=is_exact,
            lower=float([0, *_RATES][above]),
            upper=float([*_RATES, 1][max(below, above - 1)]),
            detectable=float(_RATES[exposed]) if exposed < len(_RATES) else None,
            operations=len(finished),
            operations_needed=_needed_to_keep(finished, bound, _SAMPLE_SHARE * alpha),
        )

    def _bets(self, alpha: float) -> list[tuple[Marks, float]]:
        return [(self.sample, _SAMPLE_SHARE * alpha), (self.served, (1 - _SAMPLE_SHARE) * alpha)]

    def _power(self, rate: float, bound: float, alpha: float) -> float:
        """The chance of an alarm from as many marks as these, if every operation erred at that rate."""
        generator, shape = np.random.default_rng(0), (_TRIALS, len(self.served.size))
        in_sample, in_all = self.sample.right + self.sample.wrong, self.served.right + self.served.wrong
        sample_wrong = generator.binomial(in_sample, rate, shape)
        all_wrong = sample_wrong + generator.binomial(in_all - in_sample, rate, shape)
        imagined = Reviews(
            Marks(self.served.size, in_all - all_wrong, all_wrong, self.served.repeats),
            Marks(self.sample.size, in_sample - sample_wrong, sample_wrong),
        )
        return float(imagined.show_above(bound, alpha).mean())


def _needed_to_keep(rates: Floats, bound: float, alpha: float) -> int | None:
    """Before the first sample is finished, it takes the operations for flawless."""
    gains = (bound - (rates if len(rates) else np.zeros(1))) / (1 - bound)
    return fewest_for(lambda total: log_wealth(gains, BETTORS, total / len(gains)) >= -np.log(alpha))
