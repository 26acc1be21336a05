"""The figures of a set of rows, as `metrics.json` holds them."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import permutations
from statistics import fmean
from typing import Any

import numpy as np

from vqagate.evaluation.assessment import RowResult
from vqagate.evaluation.metrics.blind import Guess, true_answer
from vqagate.evaluation.metrics.bootstrap import Floats, estimate, ratio, resample
from vqagate.evaluation.metrics.ranking import Ranking
from vqagate.evaluation.metrics.utility import corpus_bleu

Figures = dict[str, Any]
OF_ROWS = ("error_rate", "bleu", "rouge_l", "meteor")
_ERRORS = {"coverage_at_5": 0.05, "coverage_at_10": 0.1}
OF_METHODS = ("auroc", "accuracy", "coverage", "served_error_rate", "aurc", *_ERRORS)
_BLIND = ""  # in the place of a method's name


def case_of(row: RowResult) -> Hashable:
    """Without a case, at least the questions on one frame belong together."""
    return (row.case and row.case.casefold()) or row.frame_sha256 or row.image or row.line


def type_of(row: RowResult) -> str:
    return (row.type or "untyped").casefold()


def summarize(
    rows: Sequence[RowResult], methods: Sequence[str], guesses: Mapping[int, Guess], in_brief: bool = False
) -> Figures:
    """`in_brief` leaves out the intervals and the differences."""
    cases = [case_of(row) for row in rows]
    statistics = Statistics(rows, methods, [guesses[row.line] for row in rows])
    draws = statistics(np.ones((1, len(rows)))) if in_brief else resample(cases, statistics)
    wrong = sum(not row.right for row in rows)
    failed = sum(row.error is not None for row in rows)
    figures: Figures = {
        "rows": len(rows),
        "cases": len(set(cases)),
        "wrong_rows": wrong,
        "failed_rows": failed,
    }
    for name in OF_ROWS:
        figures |= estimate(name, draws[None, name])
    # Always abstaining is the right decision on exactly the wrong rows.
    figures |= estimate("always_abstain_accuracy", draws[None, "error_rate"])
    figures["methods"] = {method: _method_figures(rows, method, draws) for method in methods}
    figures["balanced_accuracy"] = _balanced_accuracy(rows, [row.right for row in rows])
    figures["commonest_answer"] = {
        "balanced_accuracy": _balanced_accuracy(rows, [guesses[row.line].right for row in rows])
    }
    for name in ("error_rate", "auroc", *_ERRORS):
        figures["commonest_answer"] |= estimate(name, draws[_BLIND, name])
    figures["differences"] = [
        {"first": first, "second": second}
        | estimate("auroc", draws[first, "auroc"] - draws[second, "auroc"])
        | estimate("accuracy", draws[first, "accuracy"] - draws[second, "accuracy"])
        | estimate("aurc", draws[first, "aurc"] - draws[second, "aurc"])
        for first, second in permutations([] if in_brief else methods, 2)
    ]
    return figures


def _balanced_accuracy(rows: Sequence[RowResult], rights: Sequence[bool]) -> float:
    """Each question counts alike, and within it each true answer, however rare."""
    by_question: dict[str, dict[str, list[bool]]] = {}
    for row, right in zip(rows, rights, strict=True):
        by_question.setdefault(row.template, {}).setdefault(true_answer(row), []).append(right)
    return fmean(fmean(map(fmean, each.values())) for each in by_question.values())


def _method_figures(
    rows: Sequence[RowResult], method: str, draws: dict[tuple[str | None, str], Floats]
) -> Figures:
    outcomes = [row.outcomes[method] for row in rows]
    figures: Figures = {}
    for name in OF_METHODS:
        figures |= estimate(name, draws[method, name])
    unscored = sum(outcome.score is None for outcome in outcomes)
    note = None
    if unscored == len(rows):
        note = "AUROC is undefined, because no row could be scored."
    elif len(labels := {row.right for row in rows if row.error is None}) == 1:
        note = f"AUROC is undefined, because every answer is {'right' if True in labels else 'wrong'}."
    return figures | {
        "served_rows": sum(not outcome.reasons for outcome in outcomes),
        "unscored_rows": unscored,
        "abstentions": dict(Counter(str(outcome.reasons[0]) for outcome in outcomes if outcome.reasons)),
        "failures": dict(Counter(failure for outcome in outcomes for failure in outcome.failures)),
        "note": note,
    }


class Statistics:
    """Keyed by (method or None, name)."""

    def __init__(self, rows: Sequence[RowResult], methods: Sequence[str], guesses: Sequence[Guess]) -> None:
        self._guessed_wrong = np.array([not each.right for each in guesses], dtype=np.float64)
        self._guess_ranking = Ranking([each.doubt for each in guesses])
        self._wrong = np.array([not row.right for row in rows], dtype=np.float64)
        self._answered = np.array([row.error is None for row in rows])
        self._rouge_l = np.array([row.rouge_l for row in rows])
        self._meteor = np.array([row.meteor for row in rows])
        self._bleu_counts = np.array([row.bleu_counts for row in rows], dtype=np.float64)
        self._served = {
            name: np.array([float(not it.outcomes[name].reasons) for it in rows]) for name in methods
        }
        self._rankings = {
            method: Ranking([row.outcomes[method].rank for row in rows])
            for method in methods
            if any(row.outcomes[method].score is not None for row in rows)
        }

    def __call__(self, weights: Floats) -> dict[tuple[str | None, str], Floats]:
        total = weights.sum(axis=1)
        values: dict[tuple[str | None, str], Floats] = {
            (None, "error_rate"): weights @ self._wrong / total,
            (None, "bleu"): corpus_bleu(self._bleu_counts, weights),
            (None, "rouge_l"): weights @ self._rouge_l / total,
            (None, "meteor"): weights @ self._meteor / total,
        }
        values[_BLIND, "error_rate"] = weights @ self._guessed_wrong / total
        values[_BLIND, "auroc"] = self._guess_ranking.areas(self._guessed_wrong, weights)[0]
        for name, error in _ERRORS.items():
            values[_BLIND, name] = self._guess_ranking.coverage_at(error, self._guessed_wrong, weights)
        undefined = np.full(len(weights), np.nan)
        for method, served in self._served.items():
            ranking = self._rankings.get(method)
            areas = ranking.areas(self._wrong, weights) if ranking else (undefined, undefined)
            values[method, "auroc"], values[method, "aurc"] = areas
            for name, error in _ERRORS.items():
                values[method, name] = (
                    ranking.coverage_at(error, self._wrong, weights) if ranking else undefined
                )
            if ranking and not self._answered.all():
                # A row without an answer is wrong and ranks last, which is no merit of the method.
                values[method, "auroc"] = ranking.areas(self._wrong, weights * self._answered)[0]
            # A decision is accurate when it serves a right answer, or abstains on a wrong one.
            values[method, "accuracy"] = weights @ (served != self._wrong) / total
            values[method, "coverage"] = weights @ served / total
            values[method, "served_error_rate"] = ratio(weights @ (served * self._wrong), weights @ served)
        return values
