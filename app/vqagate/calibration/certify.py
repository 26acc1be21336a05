"""From observed rows to a calibration: the selector, the groups, their thresholds and the promise."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vqagate.calibration import fitting
from vqagate.calibration.advice import advise
from vqagate.calibration.drift import summarize_scores
from vqagate.calibration.observations import Observation
from vqagate.calibration.promises import MAIN_STEP, Floats, thresholds_for
from vqagate.calibration.rows import Goal, Outcome, Rows
from vqagate.calibration.sequences import Sequences
from vqagate.core.errors import DataError
from vqagate.core.policy import BUNDLED, BUNDLED_SELECTOR, HIGHEST_RISK
from vqagate.core.question_types import ALL_TYPES, YES, QuestionType, fit_types, group_of, type_of
from vqagate.core.selector import Selector
from vqagate.data.calibration_file import Calibration, LiveBound, state_promise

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
    names = fitting.name_operations(observations)
    has_selector = any(BUNDLED in (each.signals or ()) for each in observations)
    aside, notes = fitting.set_aside(set(names), goal, has_selector), []
    if any(each.lot is not None for each in observations):
        aside = set()  # the sample was drawn by the gate's own risk
    elif (before := fitting.set_aside_before(set(names), goal, attempts)) not in (None, aside):
        aside, notes = before or set(), [_AS_BEFORE.format(len(before or ()))]
    is_tested = np.array([name not in aside for name in names])
    for_fitting = [each for each, tested in zip(observations, is_tested, strict=True) if not tested]
    selector = fitting.fit(for_fitting) or (BUNDLED_SELECTOR if has_selector else Selector())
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
        f"The bound for {name} is not certified, so the gate withholds those."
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
    if thresholds:
        return Calibrated(calibration, outcome, [*_on_waiting(observations, tested, goal, groups)])
    surest = tested.under({group: thresholds_for(goal.bound_of(group))[MAIN_STEP] for group in groups})
    advice = [*_on_waiting(observations, tested, goal, groups), *advise(tested, goal, groups, len(aside))]
    return Calibrated(calibration, surest, advice)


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


def _on_waiting(
    observations: Sequence[Observation], tested: Rows, goal: Goal, groups: Collection[str]
) -> list[str]:
    is_waiting = np.array([observations[position].is_waiting for position in tested.positions])
    if not is_waiting.any():
        return []
    steps = zip(*(thresholds_for(goal.bound_of(group)) for group in groups), strict=True)
    needed = np.any([tested.under(dict(zip(groups, step, strict=True))).checked for step in steps], axis=0)
    count = (needed & is_waiting).sum()
    return [f"{count} more reviews are needed. Until then, those answers count as wrong."] if count else []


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
