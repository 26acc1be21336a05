"""What to tell someone whose data cannot support the promise."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from vqagate.calibration.promises import fewest_operations, operations_needed
from vqagate.calibration.rows import Goal, Rows
from vqagate.data.calibration_file import percent


def advise(tested: Rows, goal: Goal, groups: Collection[str], fitted_operations: int) -> Iterator[str]:
    if not np.isfinite(tested.risks).any():
        yield "The gate's checks withhold every answer of this run. `vqagate evaluate` says why."
        return
    yield from _on_more_operations(tested, goal, groups, fitted_operations)
    if goal.confidence is not None:
        yield _on_the_average(tested, replace(goal, confidence=None), groups)
    looser = (replace(goal, max_risk=each / 100) for each in range(round(100 * goal.max_risk) + 1, 51))
    if passing := next((each for each in looser if tested.thresholds(each, groups)), None):
        yield (
            f"This run would pass --max-risk {passing.max_risk:g}. A bound that is chosen after seeing the "
            "data is less sure than it says, so confirm it on fresh data."
        )
    if not goal.by_type:
        yield "If the model is good at some types of question, --by-type can certify those alone."


def _on_more_operations(tested: Rows, goal: Goal, groups: Collection[str], fitted: int) -> Iterator[str]:
    alpha, count = goal.alpha_among(groups), len(np.unique(tested.operations))
    if count < (fewest := fewest_operations(goal.max_risk, alpha)):
        yield (
            f"This promise needs at least {fewest} operations for {percent(goal.max_risk)}, even with no "
            f"wrong answer. This run has {count}."
        )
    totals = []
    for group in groups:
        tally = tested.tally(group, bound := goal.bound_of(group))
        if tally.served.size and (needed := operations_needed(tally.served, tally.rates, bound, alpha)):
            totals.append(fitted + max(count + 1, round(needed * count / tally.served.shape[1])))
    if totals:
        yield f"With further operations like these, about {min(totals)} in all would do."
    else:
        yield "More operations like these would not help: too many of the surest answers are wrong."


def _on_the_average(tested: Rows, goal: Goal, groups: Collection[str]) -> str:
    counts = tested.under(tested.thresholds(goal, groups)).count()
    if counts.error is None:
        fewest = fewest_operations(goal.max_risk, None)
        return f"--promise average, which needs at least {fewest} operations, would not pass either."
    return (
        f"--promise average would pass, and answer {counts.served / counts.rows:.0%} of these questions, "
        f"with {counts.error:.1%} of the answers wrong. It is weaker, and states no confidence."
    )
