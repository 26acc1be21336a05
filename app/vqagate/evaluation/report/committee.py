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
from vqagate.calibration.promises import Floats, Mask
from vqagate.calibration.rows import Outcome
from vqagate.core.notice import NOTICE
from vqagate.data.calibration_file import Counts, percent
from vqagate.evaluation.assessment import true_answer_of
from vqagate.evaluation.report.page import thumbnail
from vqagate.labels import judge, plain_text, read_vocabulary

# What fits on the sheets. The rest of a table is summed up in one more line.
_KINDS, _OPERATIONS, _WRONG_ANSWERS = 7, 41, 4


@dataclass(frozen=True)
class _Line:
    name: str
    counts: Counts
    ungated_error: float
    is_above_its_bound: bool


@dataclass(frozen=True)
class _WrongAnswer:
    question: str
    answer: str
    truth: str
    case: str | None
    is_served: bool
    frame: str | None


@dataclass(frozen=True)
class _Tables:
    outcome: Outcome
    bounds: Floats  # of each row

    def lines(self, of_row: Sequence[str], order: Sequence[str], most: int) -> list[_Line]:
        names, listed = np.array(of_row), order if len(order) <= most + 1 else order[:most]
        lines = [self.line(name, names == name) for name in listed]
        if others := len(order) - len(listed):
            lines.append(self.line(f"{others} others", ~np.isin(names, listed)))
        return lines

    def line(self, name: str, among: Mask) -> _Line:
        counts = self.outcome.count(among)
        is_above = (counts.error or 0) > self.bounds[among & self.outcome.served].max(initial=0)
        return _Line(name, counts, float(self.outcome.rows.wrong[among].mean()), bool(is_above))


def committee_page(result: Calibrated, run: EligibleRows, out: Path) -> bytes:
    calibration, outcome, rows = result.calibration, result.outcome, result.outcome.rows
    assert calibration.origin is not None
    vocabulary = read_vocabulary([Path(each) for each in calibration.origin.vocabulary])
    tested = set(rows.positions.tolist())
    questions, types, truths, cases, is_marked = [], [], [], [], []
    for row in (row for position, row in enumerate(run) if position in tested):
        questions.append(plain_text(row.question))
        types.append(row.type and row.type.casefold())
        truths.append(true_answer_of(row, judge(row, vocabulary)) or "(not given)")
        cases.append((row.case or "").casefold())
        is_marked.append(row.review_doubt != "waiting" and not row.error)

    own_bounds, kinds = calibration.own_bounds or {}, _types_for_all(questions, types)
    tables = _Tables(outcome, np.array([own_bounds.get(each, calibration.max_risk) for each in rows.groups]))
    by_case = outcome.count_by(np.array(cases))
    worst_first = sorted(by_case, key=lambda name: (-(by_case[name].error or 0), -by_case[name].served))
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
        total=tables.line("All", np.ones(len(tested), dtype=bool)),
        rates=[each.error for each in by_case.values() if each.error is not None],
        by_type=tables.lines(kinds, _commonest_first(kinds), _KINDS),
        by_truth=tables.lines(truths, _commonest_first(truths), _KINDS),
        by_operation=tables.lines(cases, worst_first, _OPERATIONS),
        wrong_answers=_surest_wrong(outcome, np.array(is_marked), run),
        command=calibration.renewal_command(out, ()),
    )
    return page.encode(errors="replace")


def _types_for_all(questions: Sequence[str], types: Sequence[str | None]) -> list[str]:
    """In a review sample only reviewed rows have a type, and they alone would overstate what is answered."""
    given = Counter(sorted((text, kind) for text, kind in zip(questions, types, strict=True) if kind))
    usual = dict(pair for pair, _ in reversed(given.most_common()))
    return [kind or usual.get(text, "(no type)") for text, kind in zip(questions, types, strict=True)]


def _commonest_first(names: Sequence[str]) -> list[str]:
    return [name for name, _ in Counter(sorted(names)).most_common()]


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
