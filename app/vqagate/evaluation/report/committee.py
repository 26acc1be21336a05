"""A calibration's page for a safety committee: one HTML file that loads nothing, and prints on two sheets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from vqagate.calibration.certify import Calibrated
from vqagate.calibration.eligibility import EligibleRows
from vqagate.calibration.promises import Mask
from vqagate.calibration.rows import Outcome
from vqagate.core.notice import NOTICE
from vqagate.data.calibration_file import Counts, percent
from vqagate.evaluation.assessment import true_answer_of
from vqagate.evaluation.report.page import thumbnail
from vqagate.labels import judge, read_vocabulary

# What fits on the sheets. The rest of a table is summed up in one more line.
_KINDS, _OPERATIONS, _WRONG_ANSWERS = 7, 41, 4


@dataclass(frozen=True)
class _Line:
    name: str
    counts: Counts
    ungated_error: float


@dataclass(frozen=True)
class _WrongAnswer:
    question: str
    answer: str
    truth: str
    case: str | None
    is_served: bool
    frame: str | None


def committee_page(result: Calibrated, run: EligibleRows, out: Path) -> bytes:
    calibration, outcome, rows = result.calibration, result.outcome, result.outcome.rows
    assert calibration.origin is not None
    vocabulary = read_vocabulary([Path(each) for each in calibration.origin.vocabulary])
    places = {int(position): place for place, position in enumerate(rows.positions)}
    types, truths, cases, is_marked = [], [], [], []
    for row in (row for position, row in enumerate(run) if position in places):
        types.append((row.type or "(no type)").casefold())
        truths.append(true_answer_of(row, judge(row, vocabulary)) or "(not given)")
        cases.append((row.case or "").casefold())
        is_marked.append(row.review_doubt != "waiting" and not row.error)

    by_operation = _lines(outcome, cases, _worst_first(outcome, cases), _OPERATIONS) if any(cases) else []
    rates = [each.error for each in outcome.count_by(np.array(cases)).values() if each.error is not None]
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["percent"] = percent
    page = environment.get_template("committee.html").render(
        calibration=calibration,
        advice=result.advice,
        today=date.today(),
        notice=NOTICE,
        is_sample=not np.isnan(rows.lots).all(),
        total=_line("All", outcome, np.ones(len(places), dtype=bool)),
        rates=rates,
        by_type=_lines(outcome, types, _commonest_first(types), _KINDS),
        by_truth=_lines(outcome, truths, _commonest_first(truths), _KINDS),
        by_operation=by_operation,
        wrong_answers=_surest_wrong(outcome, np.array(is_marked), run),
        command=calibration.renewal_command(out, ()),
    )
    return page.encode(errors="replace")


def _commonest_first(names: Sequence[str]) -> list[str]:
    return [name for name, _ in Counter(sorted(names)).most_common()]


def _worst_first(outcome: Outcome, names: Sequence[str]) -> list[str]:
    counts = outcome.count_by(np.array(names))
    return sorted(counts, key=lambda name: (-(counts[name].error or 0), -counts[name].served))


def _lines(outcome: Outcome, of_row: Sequence[str], order: Sequence[str], most: int) -> list[_Line]:
    names, listed = np.array(of_row), order if len(order) <= most + 1 else order[:most]
    lines = [_line(name, outcome, names == name) for name in listed]
    if others := len(order) - len(listed):
        lines.append(_line(f"{others} others", outcome, ~np.isin(names, listed)))
    return lines


def _line(name: str, outcome: Outcome, among: Mask) -> _Line:
    return _Line(name, outcome.count(among), float(outcome.rows.wrong[among].mean()))


def _surest_wrong(outcome: Outcome, is_marked: Mask, run: EligibleRows) -> list[_WrongAnswer]:
    rows = outcome.rows
    wrong = np.flatnonzero(rows.wrong & is_marked & np.isfinite(rows.risks))
    surest = wrong[np.lexsort((rows.risks[wrong], ~outcome.served[wrong]))][:_WRONG_ANSWERS]
    is_served = {int(rows.positions[place]): bool(outcome.served[place]) for place in surest}
    found = {position: row for position, row in enumerate(run) if position in is_served}
    answers = []
    for position, served in is_served.items():
        row = found[position]
        frame = thumbnail(run.path.parent / row.image_path.replace("\\", "/")) if row.image_path else None
        truth = row.reference or f"(a reviewer's mark: {row.review_doubt or 'wrong'})"
        answers.append(_WrongAnswer(row.question, row.most_likely_answer, truth, row.case, served, frame))
    return answers
