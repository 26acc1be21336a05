"""Runs a live session's rule over a run's timed rows, so that a bound can be found for what it would show."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from vqagate.calibration.observations import Observation
from vqagate.calibration.rows import Rows
from vqagate.core.generation import Generation
from vqagate.core.policy import HIGHEST_RISK
from vqagate.data.runs.rows import RunRow
from vqagate.labels import Label, Vocabulary, judge
from vqagate.live import LIVE_RULE
from vqagate.live.steadiness import HOLD_SECONDS, FrameResult, Steadiness

_NO_BOUND = "No bound is stated for live video, because"


@dataclass(frozen=True)
class Sequences:
    rule: str
    frame_seconds: float
    _observations: Sequence[Observation]
    _orders: list[list[int]]  # for each question of each case, its rows by time
    _rows: Iterable[RunRow]
    _label: Label
    _vocabulary: Vocabulary

    @classmethod
    def of(
        cls, observations: Sequence[Observation], rows: Iterable[RunRow], label: Label, vocabulary: Vocabulary
    ) -> "Sequences | str | None":
        """None for a run without times, and a note where its times cannot stand for video."""
        if (untimed := sum(each.time is None for each in observations)) == len(observations):
            return None
        if untimed:
            return f"{_NO_BOUND} {untimed} rows have no `time` in seconds."
        if any(each.lot is not None for each in observations):
            return f"{_NO_BOUND} the run is a sample, which leaves out the frames between its rows."
        rule, *others = {each.view.rule if each.view else "" for each in observations}
        if others or rule.partition(" ")[0] != str(LIVE_RULE):
            return f"{_NO_BOUND} the run lacks today's view check. Run `generate` anew."
        by_question = defaultdict[tuple[str | None, str], list[tuple[float, int]]](list)
        for number, each in enumerate(observations):
            by_question[each.case, each.question].append((each.time or 0.0, number))
        orders = list(map(sorted, by_question.values()))
        gaps = [later - earlier for order in orders for (earlier, _), (later, _) in pairwise(order)]
        if 0 in gaps:
            return f"{_NO_BOUND} a case asks one question twice at one time. Give each video its own `case`."
        if 2 * sum(gap <= HOLD_SECONDS for gap in gaps) < len(observations):
            return f"{_NO_BOUND} most rows do not follow the same question within {HOLD_SECONDS:g} seconds."
        numbers = [[number for _, number in order] for order in orders]
        return cls(rule, statistics.median(gaps), observations, numbers, rows, label, vocabulary)

    def as_shown(self, single: Rows) -> Rows:
        """`single` has each frame's own risk. A held answer is judged by the frame that it stands beside."""
        risks, groups = np.full(len(single.risks), math.inf), single.groups.copy()
        held: dict[int, FrameResult[int]] = {}  # what stands beside each row
        for order in self._orders:
            steadiness = Steadiness[int]()
            for number in order:
                view, own = self._observations[number].view, self._observations[number].frame_result
                if view is None or view.fault or view.is_cut or own is None:
                    steadiness.forget()
                if view is None or view.fault or own is None:
                    continue
                risk = min(HIGHEST_RISK, float(single.risks[number]))
                standing = steadiness.add(replace(own, risk=risk, source=number))  # type: ignore[arg-type]
                if standing.risk < HIGHEST_RISK:
                    risks[number], groups[number] = standing.risk, single.groups[standing.worded_by.source]
                    held[number] = standing.worded_by
        wrong = single.wrong.copy()
        for number, row in enumerate(self._rows):
            if (shown := held.get(number)) and shown.text != row.evidence.answers[0].text:
                sight = Generation(part_of=row.most_likely_answer if shown.is_partial else None)
                # A reviewer's verdict was on the row's own answer.
                fields = {"most_likely_answer": shown.text, "sight": sight, "correct": None}
                wrong[number] = not (
                    row.reference
                    and judge(row.model_copy(update=fields), self._vocabulary).right(self._label)
                )
        return replace(single, risks=risks, wrong=wrong, groups=groups)
