"""From a labelled run to a calibration: the work of `calibrate`, apart from what it prints."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vqagate.calibration.advice import advise
from vqagate.calibration.drift import summarize_scores
from vqagate.calibration.file import Calibration, Counts, state_bound
from vqagate.calibration.scorer import fit_scorer
from vqagate.calibration.search import Rows, Search, number_draws
from vqagate.core.configuration import Configuration
from vqagate.core.decision import Scope
from vqagate.core.policy import ALL_TYPES, HIGHEST_RISK
from vqagate.core.question_types import QuestionType, fit_types, type_of
from vqagate.evaluation.observations import Observation

# The split is fixed, so that nobody can try splits until one passes.
_SEED = 0
_UNLIKE_ANY_TYPE = "(unlike any type)"


@dataclass(frozen=True)
class Goal:
    max_risk: float
    confidence: float
    scope: Scope
    by_type: bool
    label: str
    configuration: Configuration | None
    notes: list[str]


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    tested: Rows
    advice: list[str]  # when nothing was certified


def calibrate(observations: Sequence[Observation], goal: Goal, encoder: Any) -> Calibrated:
    by_case = goal.scope == "new-cases"
    units: list[Hashable] = [(by_case and each.case) or number for number, each in enumerate(observations)]
    draws, fitted = number_draws(units, _SEED)
    fitting = [each for each, used in zip(observations, fitted, strict=True) if used]
    servable = [(each.signals, each.wrong) for each in fitting if each.signals]
    scorer = fit_scorer([signals for signals, _ in servable], [wrong for _, wrong in servable])
    types, groups = _group(observations, fitting, encoder) if goal.by_type else ([], [ALL_TYPES] * len(units))
    scores = np.array([scorer.score(each.signals) if each.signals else math.inf for each in observations])
    rows = Rows(scores, np.array([each.wrong for each in observations]), draws, np.array(groups))
    tested = rows.where(~fitted)
    known = rows.groups != _UNLIKE_ANY_TYPE
    search = Search(rows.where(fitted & known), tested, goal.max_risk, 1 - goal.confidence)
    thresholds = search.thresholds()

    served = tested.served_by(thresholds)
    counts = _count(tested, served)
    cases = np.array([each.case or "" for each in observations])[~fitted]
    calibration = Calibration(
        certified=bool(thresholds),
        scope=goal.scope,
        max_risk=goal.max_risk,
        confidence=goal.confidence,
        statement=state_bound(goal.max_risk, goal.confidence, goal.scope)
        if thresholds
        else "Nothing is certified.",
        coverage=counts.served / max(1, counts.rows),
        risk=counts.wrong / counts.served if counts.served else None,
        label=goal.label,
        notes=goal.notes,
        fitted_rows=len(fitting),
        tested=counts,
        by_case=_count_by(filter(None, np.unique(cases)), cases, tested, served),
        by_type=_count_by(np.unique(tested.groups), tested.groups, tested, served) if types else {},
        configuration=goal.configuration,
        scored_with={},  # the caller knows which aligners the chosen signals need
        scorer=scorer,
        thresholds=thresholds,
        score_quantiles=summarize_scores(scores.clip(max=HIGHEST_RISK).tolist()),
        question_types=types,
    )
    advice = [] if thresholds else advise(search, goal.scope, goal.by_type, len(set(units)))
    return Calibrated(calibration, tested, advice)


def _group(
    observations: Sequence[Observation], fitting: Sequence[Observation], encoder: Any
) -> tuple[list[QuestionType], list[str]]:
    """A row counts under the type that the service would give its question, not under its own."""
    questions = list(dict.fromkeys(each.question for each in observations))
    embedding_of = dict(zip(questions, encoder.embed(questions), strict=True))
    named = list(dict.fromkeys((each.question, (each.type or "untyped").casefold()) for each in fitting))
    types = fit_types(np.array([embedding_of[text] for text, _ in named]), [name for _, name in named])
    group_of = {text: type_of(vector, types) or _UNLIKE_ANY_TYPE for text, vector in embedding_of.items()}
    return types, [group_of[each.question] for each in observations]


def _count(rows: Rows, served: NDArray[np.bool_]) -> Counts:
    return Counts(rows=len(served), served=int(served.sum()), wrong=int((served & rows.wrong).sum()))


def _count_by(
    names: Iterable[str], of_row: NDArray[np.str_], rows: Rows, served: NDArray[np.bool_]
) -> dict[str, Counts]:
    return {str(name): _count(rows.where(of_row == name), served[of_row == name]) for name in names}
