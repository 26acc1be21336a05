"""An inspection as lines for a terminal."""

from collections.abc import Iterator, Mapping
from itertools import islice

from vqagate.calibration.promises import fewest_operations
from vqagate.data.calibration_file import percent
from vqagate.evaluation.inspection.summary import CONFIDENCE, Inspection, Part

_NAMED, _EXAMPLES = 8, 3
_USUAL_BOUND = 0.1


def lines_of(inspection: Inspection) -> Iterator[str]:
    yield f"Read as {inspection.format}: {_sizes(inspection)}."
    yield from (f"  {name}: {_sizes(part)}" for name, part in inspection.splits.items())
    if inspection.by_case:
        yield f"Rows by case: {_counts(inspection.by_case, inspection.cases)}"
    if inspection.boxes:
        yield f"Boxes: {_counts(inspection.boxes, len(inspection.boxes))}"
    if inspection.types:
        yield "Answers by type:"
    for name, kind in inspection.types.items():
        yield f"  {name}, {_many(kind.rows, 'row')}: {_counts(kind.answers, kind.distinct_answers)}"
    yield "First rows:"
    for row in inspection.examples[:_EXAMPLES]:
        cells = (row.get(name) for name in ("image", "question", "reference"))
        time = f" (at {row['time']:g} s)" if "time" in row else ""
        samples = f" ({_many(len(row['generated_answers']), 'sample')})" if "generated_answers" in row else ""
        yield f"  {' | '.join(filter(None, cells))}{time}{samples}"
    yield from inspection.notes
    yield _bound(inspection)
    yield from (f"Warning: {each}" for each in inspection.warnings)


def _bound(inspection: Inspection) -> str:
    confident, average = (fewest_operations(_USUAL_BOUND, alpha) for alpha in (1 - CONFIDENCE, None))
    usual = f"A bound of {percent(_USUAL_BOUND)} needs at least {confident}, or {average} on average."
    if inspection.lowest_max_risk is None:
        return f"A bound for new operations is certified on cases, and none is named. {usual}"
    which = "case" if inspection.calibration_cases == inspection.cases else "held-out case"
    return (
        f"With no wrong answer, {_many(inspection.calibration_cases, which)} could at best certify an error "
        f"rate of {percent(inspection.lowest_max_risk)} for new operations, at {percent(CONFIDENCE)} "
        f"confidence. {usual} Cases that are trained on do not count."
    )


def _sizes(part: Part) -> str:
    return f"{_many(part.rows, 'row')} on {_many(part.frames, 'frame')} of {_many(part.cases, 'case')}"


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _counts(counts: Mapping[str, int], distinct: int) -> str:
    listed = "; ".join(f"{name} ({count:,})" for name, count in islice(counts.items(), _NAMED))
    return listed + (f"; and {distinct - _NAMED:,} more" if distinct > _NAMED else "")
