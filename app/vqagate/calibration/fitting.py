"""Sets operations aside for the selector, so that it owes nothing to those that are tested."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from scipy.special import logit

from vqagate.calibration.observations import Observation
from vqagate.calibration.promises import Mask, fewest_operations
from vqagate.calibration.rows import Goal
from vqagate.calibration.selector import fit_selector
from vqagate.core.policy import BUNDLED, BUNDLED_SELECTOR
from vqagate.core.selector import GATE, Selector
from vqagate.data.calibration_file import USUAL_CONFIDENCE, Calibration

_FIT_SHARE = 0.3
# What must be left to test on, in multiples of the fewest that can pass. A backbone's own selector leaves
# little to fit, so it takes more to make up for the operations that are set aside.
_LEFT, _LEFT_BESIDE_A_SELECTOR = 2, 5


def name_operations(observations: Sequence[Observation]) -> list[str]:
    """For each row. One without a case is named by what it holds, and so not by its place in the run."""
    copies, names = Counter[str](), []
    for each in observations:
        scores = sorted((name, round(score, 6)) for name, score in (each.signals or {}).items())
        copies[content := repr((each.question, each.wrong, scores))] += 1
        names.append(each.case or f"{content} {copies[content]}")
    return names


class Splits:
    """Which operations a run sets aside, for its own goal and for any that the advice proposes.

    `attempts` are earlier calibrations of the same gate.
    """

    def __init__(self, observations: Sequence[Observation], attempts: Iterable[Calibration]) -> None:
        self.names, self.attempts = name_operations(observations), list(attempts)
        self._observations = observations
        self._has_selector = any(BUNDLED in (each.signals or ()) for each in observations)
        self._is_sample = any(each.lot is not None for each in observations)

    def aside(self, goal: Goal) -> frozenset[str]:
        before = self._as_before(goal)
        return self.afresh(goal) if before is None else before

    def afresh(self, goal: Goal) -> frozenset[str]:
        """Their names choose them, so nobody can try splits until one passes."""
        shuffled = sorted(
            set(self.names), key=lambda it: hashlib.sha256(it.encode(errors="replace")).digest()
        )
        return frozenset(shuffled[: self._how_many(len(shuffled), goal)])

    def is_tested(self, aside: frozenset[str]) -> Mask:
        return np.array([name not in aside for name in self.names])

    def selector(self, aside: frozenset[str]) -> Selector:
        fitted = fit(list(compress(self._observations, ~self.is_tested(aside))))
        return fitted or (BUNDLED_SELECTOR if self._has_selector else Selector())

    def total_for(self, tested: int, goal: Goal) -> int:
        """How many operations a rerun needs, so that that many are left to test on."""
        if (before := self._as_before(goal)) is not None:
            return tested + len(before)
        is_split = self._how_many(max(tested, len(set(self.names))), goal) > 0
        return math.ceil(tested / (1 - _FIT_SHARE)) if is_split else tested

    def _how_many(self, operations: int, goal: Goal) -> int:
        """None while operations are few, and none of a sample, which was drawn by the gate's own risk."""
        fewest = fewest_operations(goal.max_risk, 1 - (goal.confidence or USUAL_CONFIDENCE))
        left = fewest * (_LEFT_BESIDE_A_SELECTOR if self._has_selector else _LEFT)
        is_too_few = (1 - _FIT_SHARE) * operations < left
        return 0 if is_too_few or self._is_sample else round(_FIT_SHARE * operations)

    def _as_before(self, goal: Goal) -> frozenset[str] | None:
        """By an attempt that this one continues. Another selector at each rerun would be another chance."""
        names = frozenset(self.names)
        for each in self.attempts if goal.confidence and not self._is_sample else ():
            is_continued = not names.isdisjoint(each.by_case) and names.difference(each.fitted_on)
            fewest = fewest_operations(each.max_risk, 1 - each.confidence) if each.confidence else math.inf
            if is_continued and (each.operations or 0) >= fewest:  # or else it could not have passed
                return names.intersection(each.fitted_on)
        return None


def fit(observations: Sequence[Observation], only: str | None = None) -> Selector | None:
    """On all their signals, or on one."""
    usable = [
        (name, each.wrong, [(it, each.signals[it]) for it in ([only] if only else each.signals)])
        for name, each in zip(name_operations(observations), observations, strict=True)
        if each.signals and not each.is_waiting
    ]
    usable.sort()  # the folds follow the order
    return fit_selector(
        # The first signal is the one to beat.
        [dict(sorted(scores, key=lambda it: it[0] != BUNDLED)) for *_, scores in usable],
        [wrong for _, wrong, _ in usable],
        [name for name, *_ in usable],
    )


def rescaled(
    given: Selector, thresholds: dict[str, float], observations: Sequence[Observation]
) -> tuple[Selector, dict[str, float]]:
    """A probability fitted on all rows. It rises with the given score, so the same answers are served."""
    name = BUNDLED if given.weights else GATE
    if (fitted := fit(observations, name)) is None:
        return given, thresholds
    moved = {key: fitted.risk({name: logit(it) if given.weights else it}) for key, it in thresholds.items()}
    return (fitted, moved) if all(1e-9 < each < 1 - 1e-9 for each in moved.values()) else (given, thresholds)
