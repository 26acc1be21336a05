"""What to tell someone whose data cannot support the promise."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from vqagate.calibration.fitting import Splits
from vqagate.calibration.observations import Observation
from vqagate.calibration.promises import fewest_operations, operations_needed, thresholds_for
from vqagate.calibration.rows import Goal, Rows
from vqagate.data.calibration_file import percent


def on_waiting(
    observations: Sequence[Observation], tested: Rows, goal: Goal, groups: Collection[str]
) -> list[str]:
    is_waiting = np.array([observations[position].is_waiting for position in tested.positions])
    if not is_waiting.any():
        return []
    steps = zip(*(thresholds_for(goal.bound_of(group)) for group in groups), strict=True)
    needed = np.any([tested.under(dict(zip(groups, step, strict=True))).checked for step in steps], axis=0)
    count = (needed & is_waiting).sum()
    return [f"{count} more reviews are needed. Until then, those answers count as wrong."] if count else []


def advise(
    tested_for: Callable[[Goal], Rows], goal: Goal, groups: Collection[str], splits: Splits, is_waiting: bool
) -> Iterator[str]:
    """`tested_for` gives the rows that a rerun would test, because another goal may set others aside."""
    tested = tested_for(goal)
    if not np.isfinite(tested.risks).any():
        yield "The gate's checks withhold every answer of this run. `vqagate evaluate` says why."
        return
    count, loosest = len(np.unique(tested.operations)), max(map(goal.bound_of, groups))
    if count < (fewest := fewest_operations(loosest, goal.alpha_among(groups))):
        yield (
            f"This promise needs at least {fewest} operations for {percent(loosest)}, even with no "
            f"wrong answer. This run has {count}."
        )
    if needed := min(_operations_to_test(tested, count, goal, groups), default=None):
        total, which = splits.total_for(needed, goal), " for one of the bounds" * (len(groups) > 1)
        yield f"With further operations like these, about {total} in all would do{which}."
    elif not is_waiting:  # or else the errors may be only missing reviews
        yield "More operations like these would not help: too many of the surest answers are wrong."
    if goal.confidence is not None:
        average = replace(goal, confidence=None)
        yield _on_the_average(tested_for(average), average, groups)
    looser = (replace(goal, max_risk=each / 100) for each in range(round(100 * goal.max_risk) + 1, 51))
    if passing := next((each for each in looser if tested_for(each).thresholds(each, groups)), None):
        yield (
            f"This run would pass --max-risk {passing.max_risk:g}. A bound that is chosen after seeing the "
            "data is less sure than it says, so confirm it on fresh data."
        )
    if not goal.by_type and not goal.own_bounds:
        yield "If the model is good at some types of question, --by-type can certify those alone."


def _operations_to_test(tested: Rows, count: int, goal: Goal, groups: Collection[str]) -> Iterator[int]:
    """For each group that more would help. Some of the `count` may hold none of its answers."""
    for group in groups:
        tally = tested.tally(group, bound := goal.bound_of(group))
        if tally.served.size and (needed := operations_needed(tally, bound, goal.alpha_among(groups))):
            yield max(count + 1, round(needed * count / tally.served.shape[1]))


def _on_the_average(tested: Rows, goal: Goal, groups: Collection[str]) -> str:
    counts = tested.under(tested.thresholds(goal, groups)).count()
    if counts.error is None:
        fewest = fewest_operations(max(map(goal.bound_of, groups)), None)
        return f"--promise average, which needs at least {fewest} operations, would not pass either."
    return (
        f"--promise average would pass, and answer {counts.served / counts.rows:.0%} of these questions, "
        f"with {counts.error:.1%} of the answers wrong. It is weaker, and states no confidence."
    )
