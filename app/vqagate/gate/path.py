"""The path of a request: understand, generate, check, weigh, decide.

A frame and a question take all five steps. Answers that were made elsewhere, or stored, start at the checks.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from PIL.Image import Image

from vqagate.config.models import Models
from vqagate.core.aligners import Aligners
from vqagate.core.backbone import FrameQuestion
from vqagate.core.decision import Decision, Reason, Risk, Uncertainty
from vqagate.core.evidence import PERTURBED, Evidence
from vqagate.core.policy import (
    HIGHEST_RISK,
    MIRROR,
    ODDS,
    RANGE_CHECKS,
    RELEVANCE,
    SPECIALIST,
    WITHHOLD,
    Policy,
    RiskRule,
)
from vqagate.core.selector import DISAGREEMENT
from vqagate.core.signal import DetailedReading, Readings
from vqagate.gate import early_stopping
from vqagate.gate.batch import Batch
from vqagate.gate.generate import generate, with_more_samples, with_the_mirror
from vqagate.gate.plan import Plan, sampling_for
from vqagate.gate.request import DecisionRecord, Request, Verdict, Weighed
from vqagate.language.taught import Understanding
from vqagate.signals.mirror import gives_a_side
from vqagate.signals.reply import faults_of_the_reply

_OPPOSITE = "It asks the reverse of one that may be asked."


def understand(frame: Image, question: str, request: Request, models: Models) -> Plan:
    """What to ask: the taught questions that it means, or else itself and whether its subjects are there."""
    needs, rounds = request.policy.needs, [models.settings.samples]
    understanding = models.questions.understand(question)
    is_one_question = understanding is None or len(understanding.questions) <= 1
    if "samples" not in needs:
        rounds = [0]
    elif models.settings.early_stopping and is_one_question and PERTURBED not in needs:
        rounds = early_stopping.rounds(models.settings.samples)
    sampling = sampling_for(frame, question, rounds[0], request.deadline, models)
    return Plan.of(FrameQuestion(frame, question, sampling), needs, models, understanding, rounds[1:])


def answer(
    plan: Plan,
    request: Request,
    models: Models,
    batch: Batch,
    on_worker: Callable[[Callable[[], Verdict]], Verdict] = operator.call,
) -> DecisionRecord:
    """Generate, judge and decide. `on_worker` is for a caller off the thread that owns the aligners."""

    def judged(evidence: Evidence) -> Verdict:
        return on_worker(partial(judge, evidence, request, models.aligners))

    verdict = judged(generate(plan, request.policy.signals, models, batch))
    for total in plan.later_rounds:
        if settled := early_stopping.settled(verdict, request.policy, models.settings.samples):
            verdict = settled
            break
        verdict = judged(with_more_samples(verdict.evidence, total, plan, models))
    # The mirrored frame costs a second answer, so only a side that would be served is put to it.
    if MIRROR in request.policy.cross_checks and not verdict.reasons and gives_a_side(verdict.evidence):
        examined = judged(with_the_mirror(verdict.evidence, plan, models))
        verdict = replace(examined, uncertainty=verdict.uncertainty)
    return decide(verdict, request, plan.understanding)


def score(evidence: Evidence, request: Request, aligners: Aligners) -> DecisionRecord:
    return decide(judge(evidence, request, aligners), request)


def judge(evidence: Evidence, request: Request, aligners: Aligners) -> Verdict:
    """Check and weigh."""
    verdict = _judge_each(evidence, _readings(evidence, request, aligners), request.policy)
    request.deadline.stopwatch.lap("score")
    return verdict


def check(readings: Readings, policy: Policy) -> list[str]:
    """The reasons to withhold that no threshold can lift. A check that could not run gives one too."""

    def failed(checks: Iterable[str]) -> list[str]:
        return readings.reasons(it for it in checks if it in policy.required or readings.is_available(it))

    if policy.withholds and (withheld := failed([WITHHOLD])):
        return withheld
    # Is there a whole reply, with its samples, to a frame and a question that the backbone knows?
    reasons = (
        failed(RANGE_CHECKS) + faults_of_the_reply(readings.evidence) + readings.reasons([policy.method])
    )
    if not reasons:
        mirror = policy.cross_checks_on(readings.evidence) & {MIRROR}
        reasons = failed([SPECIALIST, *policy.frame_checks, *mirror])
    return reasons + readings.reasons(policy.extra_signals)


def weigh(readings: Readings, rule: RiskRule, policy: Policy) -> Weighed:
    """For an answer that passed `check`. Relevance and odds veto here, so that such answers keep a rank."""
    if unusable_samples := readings.reasons([DISAGREEMENT]):
        return Weighed(rule.highest, unusable_samples)
    vetoes = readings.reasons([RELEVANCE, *policy.cross_checks_on(readings.evidence) & {ODDS}])
    if vetoes and rule.vetoed_risk == HIGHEST_RISK:
        return Weighed(rule.highest, vetoes)
    if readings.reasons(rule.selector.inputs.values()):
        return Weighed(rule.highest, [Reason.INVALID_SCORE])

    risk = rule.selector.risk(readings.scores_for(rule.selector))
    threshold = rule.threshold_for(readings.evidence)
    reasons = list(vetoes)
    if threshold is None:
        reasons.append(Reason.UNCERTIFIED_QUESTION)
    elif risk >= threshold:
        reasons.append(rule.reason or getattr(readings[DISAGREEMENT], "cause", Reason.UNSUPPORTED))

    if vetoes:
        # No selector was fitted on such answers, so this risk only ranks them.
        risk, probability = rule.vetoed_risk + (1 - rule.vetoed_risk) * risk, None
    else:
        probability = 1 - risk if rule.selector.weights and rule.states_probability else None
    return Weighed(Risk(score=risk, threshold=threshold or 0.0), reasons, probability)


def decide(verdict: Verdict, request: Request, understanding: Understanding | None = None) -> DecisionRecord:
    evidence, policy = verdict.evidence, request.policy
    # Last, so that the evidence is whole for the next calibration. The risk keeps a live session silent too.
    if verdict.risk and (objection := request.promise.objection(verdict.groups)):
        highest = Risk(score=HIGHEST_RISK, threshold=verdict.risk.threshold)
        verdict = replace(verdict, reasons=[objection, *verdict.reasons], risk=highest)
    rule = policy.risk_rule(verdict.readings.evidence)
    weighed = rule.selector.inputs.values() if rule else ()
    checks = [*RANGE_CHECKS, SPECIALIST, *policy.frame_checks, *policy.cross_checks]
    read = verdict.readings.among([*checks, *policy.scores, *weighed])
    understanding = understanding or Understanding()
    decision = Decision.of(
        evidence.answers[0].text,
        verdict.reasons,
        _OPPOSITE if understanding.is_opposite else request.remark,
        id=request.id,
        answered_by=policy.answered_by,
        claims=evidence.answers[0].claims,
        partial=evidence.is_partial,
        question=evidence.wording if request.is_follow_up or evidence.understood_as else None,
        suggestions=understanding.suggestions,
        uncertainty=verdict.uncertainty,
        risk=verdict.risk,
        probability_correct=verdict.probability_correct,
        certificate=None if evidence.parts else policy.certificate,  # its bound is on single answers
        signals={name: each.score for name, each in read.items() if math.isfinite(each.score)},
        regions=[*(evidence.sight.regions or ()), *(each.region for each in read.values() if each.region)],
        samples_drawn=len(evidence.perturbed if policy.method == "vl-uncertainty" else evidence.samples),
        timings_ms=request.deadline.stopwatch.milliseconds(),
    )
    return DecisionRecord(decision, evidence, verdict.readings, verdict.groups)


def replay(
    evidence: Evidence, policies: Sequence[Policy], aligners: Aligners
) -> list[DecisionRecord | Exception]:
    """What each policy decides on stored evidence, or the exception that the service would have met."""
    if not policies:
        return []
    # The policies share their readings, so that each signal is read once.
    readings = _readings(evidence, Request(policies[0]), aligners)
    results: list[DecisionRecord | Exception] = []
    for policy in policies:
        try:
            results.append(decide(_judge_each(evidence, readings, policy), Request(policy)))
        except Exception as error:
            results.append(error)
    return results


def _readings(evidence: Evidence, request: Request, aligners: Aligners) -> list[Readings]:
    """One for each question that was asked."""
    parts = evidence.parts or [evidence]
    return [Readings(request.policy.signals, each.read_with(aligners, request.deadline)) for each in parts]


def _judge_each(evidence: Evidence, parts: Sequence[Readings], policy: Policy) -> Verdict:
    """Several questions in one are served only if each would be."""
    verdicts = [_judge_one(readings, policy) for readings in parts]
    if not evidence.parts:
        return verdicts[0]
    worst = max(verdicts, key=lambda each: (bool(each.reasons), each.risk.score if each.risk else 0))
    chances = [each.probability_correct for each in verdicts if each.probability_correct is not None]
    all_right = math.prod(chances) if len(chances) == len(verdicts) else None
    groups = tuple(group for each in verdicts for group in each.groups)
    return replace(worst, evidence=evidence, probability_correct=all_right, groups=groups)


def _judge_one(readings: Readings, policy: Policy) -> Verdict:
    reasons, rule = check(readings, policy), policy.risk_rule(readings.evidence)
    risk, probability = rule.highest if rule else None, None
    groups = (rule.group_for(readings.evidence),) if rule and not reasons else ()
    if rule and not reasons:
        risk, reasons, probability = weigh(readings, rule, policy)
    if risk and not reasons:
        reasons = _objections_of_the_ceiling(readings, policy)
        if reasons:
            # The two risks have different scales, so an objection counts as a failed check does.
            risk, probability = Risk(score=HIGHEST_RISK, threshold=risk.threshold), None
    uncertainty = _uncertainty(readings, policy)
    if policy.method_decides and uncertainty and uncertainty.score >= uncertainty.threshold:
        reasons.append(Reason.UNCERTAIN)
    return Verdict(readings.evidence, readings, reasons, uncertainty, risk, probability, groups)


def _objections_of_the_ceiling(readings: Readings, policy: Policy) -> list[str]:
    rule = policy.ceiling.risk_rule(readings.evidence) if policy.ceiling else None
    return weigh(readings, rule, policy).reasons if rule else []


def _uncertainty(readings: Readings, policy: Policy) -> Uncertainty | None:
    """The method's score, beside the policy's threshold for that number of samples."""
    measured = readings[policy.method]
    if not isinstance(measured, DetailedReading) or measured.uncertainty is None:
        return None
    return measured.uncertainty.model_copy(update={"threshold": policy.threshold + measured.offset})
