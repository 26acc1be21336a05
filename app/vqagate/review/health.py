"""The marks on the answers under one bound, as the monitor takes them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from vqagate.calibration.monitor import Health, Marks, Reviews, State
from vqagate.data.calibration_file import USUAL_CONFIDENCE
from vqagate.review.operations import Operation, Seen

# Of one operation: its served answers' number, the right and the wrong; its sample's; how many are like it.
_Row = tuple[int, ...]
_AGAINST = {"wrong", "unsure", "disputed"}


class ServedError(BaseModel):
    """Each rate is a mean of the operations' own, as in the promise."""

    bound: str | None = Field(description="`all`, or a type of question. Null where nothing was promised.")
    max_risk: float
    state: State
    is_broken: bool
    broken_at: datetime | None = Field(description="Since then, the answers under this bound are withheld.")
    reviewed: int = Field(description="Served answers that have a mark.")
    estimate: float | None = Field(description="From the sample. Any mark but `right` counts as wrong.")
    is_exact: bool = Field(description="Every served answer has a mark, and the estimate is from them all.")
    lower: float
    upper: float
    detectable: float | None = Field(description="The least rate that would have shown, four times in five.")
    operations: int = Field(description="Those whose sample is complete.")
    operations_needed: int | None = Field(description="To show it kept, if they go on like these.")


def served_errors(
    operations: Sequence[Operation],
    bounds: Mapping[Any, float],
    confidence: float | None,
    broken_at: Mapping[Any, datetime],
) -> list[ServedError]:
    """The confidence covers all the bounds at once. Both mappings are by a bound's name."""
    alpha = (1 - (confidence or USUAL_CONFIDENCE)) / len(bounds)
    return [_served_error(operations, it, bounds[it], alpha, broken_at.get(it)) for it in sorted(bounds)]


def _served_error(
    operations: Sequence[Operation], bound: str | None, max_risk: float, alpha: float, since: datetime | None
) -> ServedError:
    """Doubt counts against "kept", but only a mark of wrong raises the alarm, which stops the gate.

    Where callers name no case, "kept" takes each day for one operation, and the alarm each answer.
    """
    whole: list[_Row] = []
    apart: list[_Row] = []
    reviewed = 0
    for operation in (each for each in operations if each.served[bound]):
        size, seen = (
            operation.served[bound],
            [it for it in operation.seen if it.is_served and it.bound == bound],
        )
        reviewed += sum(each.is_marked for each in seen)
        whole.append(_row(size, seen, _AGAINST))
        if operation.is_named:
            apart.append(_row(size, seen, {"wrong"}))
        else:
            apart += [_row(1, [each], {"wrong"}) for each in seen]
            apart.append((1, 0, 0, 0, 0, 0, max(0, size - len(seen))))
    found = asdict(_health(_packed(whole), _packed(apart), max_risk, alpha))
    state = "broken" if since else found["state"]
    found |= {"state": state, "is_broken": state == "broken", "broken_at": since}
    return ServedError(bound=bound, max_risk=max_risk, reviewed=reviewed, **found)


def gravest(bounds: Sequence[ServedError]) -> ServedError:
    """A broken one, or else an open one; and of those, the loosest."""
    return max(bounds, key=lambda each: (each.is_broken, each.state == "open", each.max_risk))


def _row(size: int, seen: Sequence[Seen], wrong: Collection[str]) -> _Row:
    def marked(answers: Sequence[Seen]) -> tuple[int, int]:
        return sum(it.finding == "right" for it in answers), sum(it.finding in wrong for it in answers)

    sample = [each for each in seen if each.is_monitored]
    # A decision may arrive and be marked between the two queries.
    return max(size, len(seen)), *marked(seen), len(sample), *marked(sample), 1


def _packed(rows: Iterable[_Row]) -> tuple[_Row, ...]:
    """Most operations have neither a mark nor a sample, and one row does for all of those."""
    ordered = sorted(rows)
    untouched = sum(row[-1] for row in ordered if not any(row[1:-1]))
    return *(row for row in ordered if any(row[1:-1])), *(
        [(1, 0, 0, 0, 0, 0, untouched)] if untouched else []
    )


@lru_cache(64)  # the service asks every few seconds, and mostly nothing has changed
def _health(whole: tuple[_Row, ...], apart: tuple[_Row, ...], max_risk: float, alpha: float) -> Health:
    def reviews(rows: tuple[_Row, ...]) -> Reviews:
        size, right, wrong, drawn, drawn_right, drawn_wrong, repeats = (
            np.array(rows, np.intp).reshape(-1, 7).T
        )
        return Reviews(Marks(size, right, wrong, repeats), Marks(drawn, drawn_right, drawn_wrong))

    return reviews(whole).health(max_risk, alpha, reviews(apart))
