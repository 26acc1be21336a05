"""A run as `calibrate` needs it: each row's label and the scores of its signals."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from vqagate.config.policies import Policies
from vqagate.core.aligners import Aligners
from vqagate.core.decision import Reason
from vqagate.core.evidence import Evidence
from vqagate.core.generation import TOKENS
from vqagate.core.policy import HIGHEST_RISK, MIRROR, PREMISE, REGION, WITHHOLD, Policy, RiskRule
from vqagate.core.question_types import ALL_TYPES, affirms
from vqagate.core.selector import GATE, Selector
from vqagate.core.signal import FAILURES, Signal
from vqagate.core.view import View
from vqagate.data.runs.rows import RunRow
from vqagate.data.runs.summary import RunSummary
from vqagate.gate import path
from vqagate.gate.request import Request
from vqagate.labels import Label, Vocabulary, judge
from vqagate.live.steadiness import FrameResult
from vqagate.signals import SEEING
from vqagate.signals.meanings import Meanings
from vqagate.signals.methods import CHEAPEST, DEFAULT_METHOD, METHODS
from vqagate.signals.mirror import gives_a_side

_SEQUENCES_KEPT = 1024


@dataclass(frozen=True, slots=True)
class Observation:
    question: str
    type: str | None
    case: str | None
    wrong: bool
    signals: dict[str, float] | None  # None for a row that no calibration may serve
    signal_failed: bool = False
    affirms: bool = False
    time: float | None = None
    view: View | None = None
    frame_result: FrameResult[None] | None = None  # of a timed row; its risk is not known yet
    lot: float | None = None  # in an operation of which a sample is reviewed
    is_waiting: bool = False  # for a review, and so far taken for wrong


def usable_scores(summary: RunSummary) -> list[Signal]:
    """SNNE; and where the run has the model's odds, QA-SNNE and all else that every row can give."""
    if TOKENS not in summary.always_holds:
        return [METHODS[CHEAPEST]]
    seeing = [it for it in SEEING.values() if summary.always_holds.issuperset(it.needs) and it.name != REGION]
    return [METHODS[CHEAPEST], METHODS[DEFAULT_METHOD], *seeing]


def candidate_policy(policies: Policies, scores: Sequence[str]) -> Policy:
    """It reads every score that a calibration may use, and abstains only where every calibration would."""
    weights = dict.fromkeys([GATE, *scores, *policies.extra_signals], 0.0)
    return replace(
        policies.named("guarded", CHEAPEST),
        method_decides=False,
        risk=RiskRule(Selector(weights=weights), {ALL_TYPES: HIGHEST_RISK}),
        bundled_risk=None,
        # A plug-in's veto holds when the gate serves, so the bound must be found with it.
        extra_signals=(*policies.extra_signals, *policies.plug_in_versions),
    )


def observe(
    rows: Iterable[RunRow],
    policy: Policy,
    checks: Sequence[str],
    aligners: Aligners,
    label: Label,
    vocabulary: Vocabulary,
) -> Iterator[Observation]:
    """`checks` are those that the service will run on every answer."""
    assert policy.risk is not None
    meanings_in = lru_cache(_SEQUENCES_KEPT)(lambda _, question: Meanings(question, aligners))
    for row in rows:
        scores, reasons, frame_result, case = None, [], None, row.case and row.case.casefold()
        is_wrong = not judge(row, vocabulary).right(label)
        if not row.error and not row.parts:
            verdict = path.judge(row.evidence, Request(policy), aligners)
            reasons = verdict.reasons
            # Where a probe was not asked, it is taken to stop a right answer and to pass a wrong one.
            if not (reasons or is_wrong) and _lacks_a_probe(verdict.evidence, checks):
                reasons = [Reason.SIGNAL_FAILED]
            if row.type and row.type.casefold() in getattr(policy.signals[WITHHOLD], "types", ()):
                reasons = [Reason.WITHHELD_QUESTION]
            risk = HIGHEST_RISK if reasons else 0.0
            scores = None if reasons else verdict.readings.scores_for(policy.risk.selector)
            if row.time is not None and row.view:
                meaning = meanings_in(case, row.question).name(verdict.evidence, risk)
                frame_result = FrameResult.of(row.time, verdict.evidence, meaning, risk, reasons, None)
        yield Observation(
            row.understood_as or row.question,
            row.type,
            case,
            wrong=is_wrong,
            signals=scores,
            signal_failed=not FAILURES.isdisjoint(reasons),
            affirms=affirms(row.evidence),
            time=row.time,
            view=row.view,
            frame_result=frame_result,
            lot=row.review_lot,
            is_waiting=row.review_doubt == "waiting",
        )


def _lacks_a_probe(evidence: Evidence, checks: Sequence[str]) -> bool:
    lacks_the_mirror = evidence.sight.mirrored_answer is None and evidence.is_of_a_general_model
    if MIRROR in checks and lacks_the_mirror and gives_a_side(evidence):
        return True
    return PREMISE in checks and evidence.sight.premises is None
