"""From observed rows to a calibration: the selector, the groups, their thresholds and the promise."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from vqagate.calibration import fitting
from vqagate.calibration.advice import advise, on_waiting
from vqagate.calibration.drift import summarize_scores
from vqagate.calibration.observations import Observation
from vqagate.calibration.promises import MAIN_STEP, Floats, thresholds_for
from vqagate.calibration.rows import Goal, Outcome, Rows
from vqagate.calibration.sequences import Sequences
from vqagate.core.errors import DataError
from vqagate.core.policy import HIGHEST_RISK
from vqagate.core.question_types import ALL_TYPES, YES, QuestionType, fit_types, group_of, type_of
from vqagate.core.selector import Selector
from vqagate.data.calibration_file import Calibration, LiveBound, questions_under, state_promise

_UNLIKE_ANY_TYPE = "(unlike any type)"
_AS_BEFORE = (
    "As in the earlier attempt with this --out, {} operations are set aside to fit a selector, which keeps "
    "a rerun valid. Another --out starts afresh, and is one more chance of a lucky pass."
)


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    outcome: Outcome  # on the tested rows. If nothing is certified, it is that of the surest answers
    advice: list[str]  # what to do next


@dataclass(frozen=True)
class _Grouping:
    types: list[QuestionType]
    groups: list[str]  # all that a question could fall in; each has its own threshold and bound
    of_row: list[str]


def certify(
    observations: Sequence[Observation],
    goal: Goal,
    encoder: Any = None,
    sequences: Sequences | None = None,
    attempts: Iterable[Calibration] = (),
) -> Calibrated:
    """`attempts` are earlier calibrations of the same gate. Only types of question need the `encoder`."""
    splits = fitting.Splits(observations, attempts)
    aside, names = splits.aside(goal), splits.names
    notes = [] if aside == splits.afresh(goal) else [_AS_BEFORE.format(len(aside))]
    selector, is_tested = splits.selector(aside), splits.is_tested(aside)
    for_fitting = list(compress(observations, ~is_tested))
    # Telling types apart reads no label, so it may see the rows that are tested on.
    grouping = _group(observations, for_fitting or observations, goal, encoder)
    rows = rows_of(observations, names, selector, grouping.of_row)
    tested, groups = rows.where(is_tested), grouping.groups

    thresholds = tested.thresholds(goal, groups)
    outcome, operations = tested.under(thresholds), len(set(names) - aside)
    counts, cases = outcome.count(), np.array([each.case or "" for each in observations])
    statement = _state(goal, thresholds, operations)
    if thresholds and not any(cases):
        statement += " No row names a case, so this holds only if each came from an operation of its own."
    notes += [
        f"No bound is certified for {questions_under(name)}, so the gate withholds those answers."
        for name in groups
        if thresholds and name not in thresholds
    ]
    live = None
    if sequences and thresholds:
        live = _live_bound(sequences, sequences.as_shown(rows).where(is_tested), goal, groups, operations)
        notes += [] if live else ["The bound is not certified for live video, so a session states none."]
    # A live rule reads the risks' own values, so it must keep the scale that it was tested on.
    if not aside and not sequences:
        selector, thresholds = fitting.rescaled(selector, thresholds, observations)

    calibration = Calibration(
        certified=bool(thresholds),
        scope="new-cases",
        max_risk=goal.max_risk,
        confidence=goal.confidence,
        statement=statement,
        coverage=counts.served / counts.rows,
        risk=counts.error,
        label=goal.label,
        notes=notes,
        fitted_rows=len(for_fitting),
        tested=counts,
        by_case=outcome.count_by(cases[is_tested]),
        by_type=outcome.count_by(tested.groups) if grouping.types else {},
        scored_with={},  # the caller knows which aligners the chosen signals need
        scorer=selector,
        thresholds=thresholds,
        score_quantiles=summarize_scores(_risks(observations, selector).clip(max=HIGHEST_RISK).tolist()),
        question_types=grouping.types,
        own_bounds=goal.own_bounds or None,
        per_case=True,
        live=live,
        promise="average" if goal.confidence is None else "confident",
        operations=operations,
        fitted_on=sorted(aside.intersection(cases.tolist())),
    )
    waiting = on_waiting(observations, tested, goal, groups)
    if thresholds:
        return Calibrated(calibration, outcome, waiting)

    tested_without = {aside: tested}

    def tested_for(other: Goal) -> Rows:
        if (own := splits.aside(other)) not in tested_without:
            scored = rows_of(observations, names, splits.selector(own), grouping.of_row)
            tested_without[own] = scored.where(splits.is_tested(own))
        return tested_without[own]

    splits.attempts.append(calibration)  # the advice is for a rerun
    surest = tested.under({group: thresholds_for(goal.bound_of(group))[MAIN_STEP] for group in groups})
    advice = advise(tested_for, goal, groups, splits, bool(waiting))
    return Calibrated(calibration, surest, [*waiting, *advice])


def rows_of(
    observations: Sequence[Observation], operations: Sequence[str], selector: Selector, groups: Sequence[str]
) -> Rows:
    return Rows(
        _risks(observations, selector),
        np.array([each.wrong for each in observations]),
        np.unique(np.array(operations, dtype=object), return_inverse=True)[1],
        np.array(groups),
        np.array([each.lot for each in observations], dtype=np.float64),
        np.arange(len(observations)),
    )


def _risks(observations: Sequence[Observation], selector: Selector) -> Floats:
    return np.array([selector.risk(each.signals) if each.signals else math.inf for each in observations])


def _state(goal: Goal, certified: Collection[str], operations: int) -> str:
    bounds = {group: goal.bound_of(group) for group in certified}
    return state_promise(bounds, goal.confidence, operations) if bounds else "Nothing is certified."


def _live_bound(
    sequences: Sequences, shown: Rows, goal: Goal, groups: Collection[str], operations: int
) -> LiveBound | None:
    if not (thresholds := shown.thresholds(goal, groups)):
        return None
    on_video = f"It was tested on video, with frames {sequences.frame_seconds:.2g} s apart."
    return LiveBound(
        rule=sequences.rule,
        statement=f"{_state(goal, thresholds, operations)} {on_video}",
        thresholds=thresholds,
        frame_seconds=sequences.frame_seconds,
        tested=shown.under(thresholds).count(),
    )


def _group(
    observations: Sequence[Observation], examples: Sequence[Observation], goal: Goal, encoder: Any
) -> _Grouping:
    """The one place that sorts rows under bounds: by the type that the service would give the question."""
    if not goal.by_type and not goal.own_bounds:
        return _Grouping([], [ALL_TYPES], [ALL_TYPES] * len(observations))
    questions, own = sorted({each.question for each in observations}), goal.own_bounds or None
    embedding_of = dict(zip(questions, encoder.embed(questions), strict=True))
    reviewed = [each for each in examples if not each.is_waiting] or examples
    named = sorted({(each.question, (each.type or "untyped").casefold()) for each in reviewed})
    types = fit_types(np.array([embedding_of[text] for text, _ in named]), [name for _, name in named])
    kind_of = {text: type_of(vector, types) for text, vector in embedding_of.items()}
    kinds = sorted(filter(None, set(kind_of.values())))
    for name in goal.own_bounds:
        # Its questions would fall under another bound, unnoticed.
        if name.removesuffix(YES) not in kinds:
            raise DataError(
                f"--own-risk names {name}, and the types that can be told apart are {', '.join(kinds)}."
            )
    groups = {group_of(each.name, is_yes, own) for each in types for is_yes in (False, True)}
    of_row = [group_of(kind_of[it.question], it.affirms, own) or _UNLIKE_ANY_TYPE for it in observations]
    return _Grouping(types, sorted(filter(None, groups)), of_row)
