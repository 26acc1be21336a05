"""Sets operations aside for the selector, so that it owes nothing to those that are tested."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence

from scipy.special import logit

from vqagate.calibration.observations import Observation
from vqagate.calibration.promises import fewest_operations
from vqagate.calibration.rows import Goal
from vqagate.calibration.selector import fit_selector
from vqagate.core.policy import BUNDLED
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


def set_aside(names: set[str], goal: Goal, has_selector: bool) -> set[str]:
    """None while operations are few. Their names choose them, so nobody can try splits until one passes."""
    fewest = fewest_operations(goal.max_risk, 1 - (goal.confidence or USUAL_CONFIDENCE))
    if (1 - _FIT_SHARE) * len(names) < fewest * (_LEFT_BESIDE_A_SELECTOR if has_selector else _LEFT):
        return set()
    shuffled = sorted(names, key=lambda name: hashlib.sha256(name.encode(errors="replace")).digest())
    return set(shuffled[: round(_FIT_SHARE * len(names))])


def set_aside_before(names: set[str], goal: Goal, attempts: Iterable[Calibration]) -> set[str] | None:
    """By an attempt that this one continues. Another selector at each rerun would be another chance."""
    for each in attempts:
        if goal.confidence and each.confidence and not names.isdisjoint(each.by_case):
            could_have_passed = (each.operations or 0) >= fewest_operations(
                each.max_risk, 1 - each.confidence
            )
            if could_have_passed and names.difference(each.fitted_on):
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
