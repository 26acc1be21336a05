"""A run's rows as arrays, and the thresholds that they earn for a goal."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vqagate.calibration.promises import Floats, Mask, Tally, chosen_step, thresholds_for
from vqagate.calibration.sample import drawn
from vqagate.data.calibration_file import Counts
from vqagate.labels import Label


@dataclass(frozen=True)
class Goal:
    max_risk: float
    confidence: float | None  # None for the promise `average`
    by_type: bool = False
    label: Label = "clinical"
    own_bounds: dict[str, float] = field(default_factory=dict)

    def bound_of(self, group: str) -> float:
        return self.own_bounds.get(group, self.max_risk)

    def alpha_among(self, groups: Collection[str]) -> float | None:
        """The confidence covers all the groups' bounds at once. Data has no say in how it is shared."""
        return None if self.confidence is None else (1 - self.confidence) / len(groups)


@dataclass(frozen=True)
class Rows:
    """Parallel arrays."""

    risks: Floats  # infinite for a row that can never be served
    wrong: Mask
    operations: NDArray[np.intp]
    groups: NDArray[np.str_]  # each has its own threshold and bound
    lots: Floats  # as in `sample.py`
    positions: NDArray[np.intp]  # among the run's eligible rows

    def where(self, mask: Mask | NDArray[np.intp]) -> "Rows":
        return Rows(**{name: column[mask] for name, column in vars(self).items()})

    def tally(self, group: str, bound: float) -> Tally:
        """Over the operations in which some answer of that group could be served."""
        rows = self.where((self.groups == group) & np.isfinite(self.risks))
        rows = rows.where(np.lexsort((rows.lots, rows.operations)))  # so that each `drawn` finds them sorted
        operations = np.unique(rows.operations, return_inverse=True)[1]
        served, rates = [], []
        for threshold in thresholds_for(bound):
            checked = drawn(is_served := rows.risks < threshold, operations, rows.lots)
            wrong = np.bincount(operations, checked & rows.wrong)
            served.append(np.bincount(operations, is_served))
            rates.append(wrong / np.bincount(operations, checked).clip(min=1))
        return Tally(np.array(served), np.array(rates))

    def thresholds(self, goal: Goal, groups: Collection[str]) -> dict[str, float]:
        """For each of the groups that earns one."""
        found = {}
        for group in groups:
            bound = goal.bound_of(group)
            if (step := chosen_step(self.tally(group, bound), bound, goal.alpha_among(groups))) >= 0:
                found[group] = float(thresholds_for(bound)[step])
        return found

    def under(self, thresholds: Mapping[str, float]) -> "Outcome":
        served = self.risks < np.array([thresholds.get(str(group), -np.inf) for group in self.groups])
        checked = np.zeros_like(served)
        for group in thresholds:
            checked |= drawn(served & (self.groups == group), self.operations, self.lots)
        return Outcome(self, served, checked)


@dataclass(frozen=True)
class Outcome:
    """What some thresholds do with the rows."""

    rows: Rows
    served: Mask
    checked: Mask  # the served answers whose labels count: all, but in a sample

    def count(self, among: Mask | slice = slice(None)) -> Counts:
        served, checked = self.served[among], self.checked[among]
        return Counts(
            rows=len(served),
            served=int(served.sum()),
            wrong=int((checked & self.rows.wrong[among]).sum()),
            checked=int(checked.sum()) if (checked != served).any() else None,
        )

    def count_by(self, names: NDArray[np.str_]) -> dict[str, Counts]:
        """`names` has one for each row. An empty one is left out."""
        return {str(name): self.count(names == name) for name in np.unique(names) if name}
