"""One line for each row of each run."""

import csv
import io
from operator import attrgetter
from typing import get_args

from vqagate.core.selector import GATE
from vqagate.evaluation.row_result import RowResult
from vqagate.evaluation.spreadsheets import as_cell
from vqagate.evaluation.study import Study
from vqagate.labels import Label

_METHOD_COLUMNS = ("score", "threshold", "decision", "reasons")


def rows_csv(study: Study) -> bytes:
    # The byte-order mark makes Excel read UTF-8. Quoting all text keeps a ";" from opening a new cell.
    with io.StringIO(newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        lines = (
            _cells(study, run.name, row)
            for run in study.runs
            for row in sorted(run.rows + run.unjudged, key=attrgetter("line"))
        )
        for number, cells in enumerate(lines):
            if number == 0:
                writer.writerow(cells)
            writer.writerow(map(as_cell, cells.values()))
        return file.getvalue().encode("utf-8-sig")


def _cells(study: Study, run: str, row: RowResult) -> dict[str, object]:
    right = _digit(row.mark if row.reviewed else row.right_by.get(row.label))
    cells: dict[str, object] = {
        "run": run,
        "line": row.line,
        "case": row.case,
        "type": row.type,
        "image": row.image and str(row.image),
        "question": row.question,
        "reference": row.reference,
        "key": row.key,
        "answer": row.answer,
        "error": row.error,
        "right": right,
        **{f"right_by_{label}": _digit(row.right_by.get(label)) for label in get_args(Label)},
        "rouge_l": row.rouge_l if row.reference else None,
        "meteor": row.meteor if row.reference else None,
    }
    for method in study.methods:
        values: tuple[object, ...] = (None,) * len(_METHOD_COLUMNS)
        if (outcome := row.outcomes.get(method.name)) is not None:
            decision = "abstain" if outcome.reasons else "answer"
            values = (outcome.score, outcome.threshold, decision, " ".join(outcome.reasons))
        cells |= {f"{method.name}_{name}": value for name, value in zip(_METHOD_COLUMNS, values, strict=True)}
    cells["probability_correct"] = row.outcomes[GATE].probability if GATE in row.outcomes else None
    return cells | {
        "mark": _digit(row.mark),
        "right_in_report": right,
        "review_doubt": row.doubt,
        "decision_id": row.decision_id,
        "partial": _digit(row.is_partial),
        "answered_by": row.answered_by,
    }


def _digit(right: bool | None) -> int | None:
    return None if right is None else int(right)
