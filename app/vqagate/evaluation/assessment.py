"""One row of a run, labelled, and replayed through the gate for each measure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from vqagate.core.aligners import Aligners
from vqagate.core.selector import GATE
from vqagate.core.signal import FAILURES, comparable
from vqagate.data.fields import Place
from vqagate.data.runs.rows import RunRow
from vqagate.evaluation.measures import Measure
from vqagate.evaluation.metrics.blind import value_of
from vqagate.evaluation.metrics.utility import Meteor, bleu_counts
from vqagate.evaluation.row_result import AtBeta, MethodDecision, RowResult
from vqagate.gate import path
from vqagate.gate.request import DecisionRecord
from vqagate.labels import Label, Vocabulary, judge, plain_text
from vqagate.labels.judgement import Judgement
from vqagate.scoring.tokens import words
from vqagate.signals.methods import Method, QaSnne

FAILED = "failed"
# Ranks are rounded, so that scores which differ only in their last bits tie instead of ranking by chance.
_DIGITS = 9


@dataclass(frozen=True)
class Assessor:
    aligners: Aligners
    label: Label
    vocabulary: Vocabulary
    meteor: Meteor
    betas: Sequence[float] = ()  # at which QA-SNNE is scored too

    def assess(self, place: Place, row: RunRow, methods: Sequence[Measure]) -> RowResult:
        judged = judge(row, self.vocabulary)
        answer, reference = judged.answer.meaning, judged.reference.meaning
        image = row.image_path.replace("\\", "/") if row.image_path else None
        dataset = (row.configuration or {}).get("dataset")
        policies = [each.policy_for(row.answered_by) for each in methods]
        made = [] if row.error else path.replay(row.evidence, policies, self.aligners)
        return RowResult(
            line=place.line,
            question=row.question,
            original_question=row.original_question or row.question,
            template=" ".join(words(row.original_question or row.question)),
            answer=answer,
            reference=row.reference,
            key=row.key or judged.key.gist,
            type=row.type,
            case=row.case,
            image=place.path.parent / image if image else None,
            image_as_written=image,
            frame_sha256=row.frame_sha256,
            place_in_dataset=(str(dataset), row.row) if dataset and row.row is not None else None,
            error=row.error,
            decision_id=row.decision_id,
            doubt=row.review_doubt,
            mark=None if row.review_doubt else row.correct,
            right_by=judged.right_by if row.reference and not row.review_doubt else {},
            label=self.label,
            true_answer=true_answer_of(row, judged),
            rouge_l=judged.rouge_l,
            meteor=self.meteor.score(answer, reference),
            bleu_counts=bleu_counts(answer, reference),
            outcomes={each.name: self._outcome(each, record) for each, record in zip_longest(methods, made)},
            is_partial=row.is_partial,
            answered_by=row.answered_by,
        )

    def _outcome(self, measure: Measure, record: DecisionRecord | Exception | None) -> MethodDecision:
        outcome, method = _summed_up(measure.name, record), measure.policy.signals.get(measure.name)
        if outcome.score is None or not isinstance(record, DecisionRecord):
            return outcome
        if not isinstance(method, Method) or not isinstance(method.compute, QaSnne):
            return outcome
        score, evidence = method.compute, record.readings.evidence
        offset = method.offset(len(evidence.samples))
        sweep = (
            AtBeta(round(score.at(evidence, beta) - offset, _DIGITS), score.effective_samples(evidence, beta))
            for beta in self.betas
        )
        return replace(outcome, sweep=tuple(sweep))


def true_answer_of(row: RunRow, judged: Judgement) -> str | None:
    """By its claims, so that a reviewer's "upper left" and the model's "located at left top" are one."""
    if row.reference or row.key:
        is_the_same = plain_text(judged.reference.meaning) == plain_text(judged.answer.meaning)
        true = None if row.correct is False and is_the_same else judged.key
    else:
        true = judged.answer if row.correct else None
    return value_of(true, judged.question) if true else None


def _summed_up(name: str, record: DecisionRecord | Exception | None) -> MethodDecision:
    if not isinstance(record, DecisionRecord):
        # The service would reply with an error and no answer.
        return MethodDecision((FAILED,), failures=(f"raised {type(record).__name__}",) if record else ())
    decision, reasons = record.decision, tuple(record.decision.reasons)
    failed = {name: each for name, each in record.readings.items() if FAILURES & {*each.reasons} & {*reasons}}
    failures = tuple(
        f"{name} {getattr(each, 'details', {}).get(name, 'gave no number')}" for name, each in failed.items()
    )
    measured = decision.risk if name == GATE else decision.uncertainty
    if decision.uncertainty is None or measured is None or (name != GATE and name not in decision.signals):
        return MethodDecision(reasons, failures=failures)
    rank = measured.score if name == GATE else comparable(record.readings[name])
    has_threshold = name in {GATE, decision.uncertainty.method}
    score, threshold = (measured.score, measured.threshold) if has_threshold else (rank, None)
    rank = round(rank, _DIGITS) if has_threshold else rank
    return MethodDecision(reasons, score, threshold, rank, failures, decision.probability_correct)
