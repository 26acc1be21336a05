"""The figures of a data set or a run, and the bound that so many cases could certify."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vqagate.calibration.promises import fewest_operations
from vqagate.data.datasets import Dataset, Example
from vqagate.data.runs.rows import read_run
from vqagate.evaluation.inspection.warnings import warnings_on_cases, warnings_on_labels

CONFIDENCE = 0.95
_EXAMPLES, _ANSWERS = 10, 10
_FIELDS = ("question", "reference", "key", "type", "case", "time", "split")


class Part(BaseModel):
    rows: int
    frames: int
    cases: int


class QuestionKind(BaseModel):
    rows: int
    distinct_answers: int
    answers: dict[str, int]  # the commonest


class Inspection(Part):
    format: str
    by_case: dict[str, int]
    splits: dict[str, Part] = {}
    types: dict[str, QuestionKind] = {}
    boxes: dict[str, int] = {}
    calibration_cases: int
    lowest_max_risk: float | None
    notes: list[str] = []
    warnings: list[str] = []
    examples: list[dict[str, Any]]


def inspect_dataset(dataset: Dataset, boxed: Sequence[Example]) -> Inspection:
    examples = dataset.examples
    by_split, by_type = defaultdict(list), defaultdict(list)
    for each in examples:
        by_split[each.split].append(each)
        by_type[(each.type or "untyped").casefold()].append(each)
    cases = _part([each for each in examples if each.is_held_out] or examples).cases
    return Inspection(
        **_part(examples).model_dump(),
        format=dataset.form,
        by_case=_rows_by_case(each.case for each in examples),
        splits={name: _part(rows) for name, rows in by_split.items() if name},
        types={name: _kind(rows) for name, rows in sorted(by_type.items())},
        boxes=dict(Counter(box.name for own in dataset.boxes.values() for box in own).most_common()),
        calibration_cases=cases,
        lowest_max_risk=lowest_max_risk(cases),
        notes=dataset.notes,
        warnings=[*warnings_on_cases(examples, boxed), *warnings_on_labels(dataset)],
        examples=[_as_fields(each, dataset) for each in examples[:_EXAMPLES]],
    )


def inspect_run(path: Path) -> Inspection:
    cases, frames, examples = [], set(), list[dict[str, Any]]()
    for _, row in read_run(path):
        cases.append(row.case)
        frames.add(row.image_path or row.frame_sha256)
        if len(examples) < _EXAMPLES:
            shown = {*_FIELDS, "image_path", "correct", "most_likely_answer", "generated_answers"}
            examples.append(row.model_dump(include=shown, exclude_none=True))
    by_case = _rows_by_case(cases)
    return Inspection(
        format="run",
        rows=len(cases),
        frames=len(frames - {None}),
        cases=len(by_case),
        by_case=by_case,
        calibration_cases=len(by_case),
        lowest_max_risk=lowest_max_risk(len(by_case)),
        examples=examples,
    )


def lowest_max_risk(cases: int) -> float | None:
    """With no wrong answer on any of them, to a thousandth."""
    bounds = [each / 1000 for each in range(1, 1000)]
    found = bisect_left(bounds, True, hi=998, key=lambda it: fewest_operations(it, 1 - CONFIDENCE) <= cases)
    return bounds[found] if cases else None


def _rows_by_case(cases: Iterable[str | None]) -> dict[str, int]:
    spellings: dict[str, str] = {}
    return dict(Counter(spellings.setdefault(case.casefold(), case) for case in cases if case))


def _part(examples: Sequence[Example]) -> Part:
    cases = len(_rows_by_case(each.case for each in examples))
    return Part(rows=len(examples), frames=len({each.image for each in examples}), cases=cases)


def _kind(examples: Sequence[Example]) -> QuestionKind:
    answers = Counter(each.key or each.reference for each in examples)
    commonest = dict(answers.most_common(_ANSWERS))
    return QuestionKind(rows=len(examples), distinct_answers=len(answers), answers=commonest)


def _as_fields(example: Example, dataset: Dataset) -> dict[str, Any]:
    fields = {name: value for name in _FIELDS if (value := getattr(example, name)) is not None}
    if (boxes := dataset.boxes.get(example.image)) is not None:
        fields["tools"] = [
            {"instrument": box.name, "box_xywh": [round(value, 4) for value in box.box_xywh]} for box in boxes
        ]
    return {"image": str(example.image), **fields}
