"""One row of a run, labelled, and decided by each method as the service would decide it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vqagate.evaluation.labels import Label, Vocabulary, judge
from vqagate.evaluation.metrics.utility import Meteor, bleu_counts
from vqagate.evaluation.runs.rows import RunRow
from vqagate.gate.evidence import Evidence
from vqagate.gate.methods import GATE, METHODS, Method
from vqagate.gate.paper import PaperPolicy
from vqagate.gate.policy import Policy
from vqagate.records import Aligners
from vqagate.scoring.snne import PAPER_SAMPLES
from vqagate.tables import Place

FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Outcome:
    """One method's decision. The answer is served when there is no reason to abstain."""

    reasons: tuple[str, ...]
    score: float | None = None
    threshold: float | None = None
    # The score on the 20-sample scale, so that other sample counts compare. Unscored rows come last.
    rank: float = math.inf


@dataclass(frozen=True, slots=True)
class RowResult:
    line: int
    question: str
    answer: str
    reference: str
    key: str
    type: str | None
    case: str | None
    image: Path | None
    frame_sha256: str | None
    error: str | None
    right_by: dict[Label, bool]
    reviewed: bool  # the row's own `correct` field decided
    right: bool
    rouge_l: float
    meteor: float
    bleu_counts: tuple[int, ...]
    outcomes: dict[str, Outcome]


@dataclass(frozen=True)
class Assessor:
    aligners: Aligners
    paper: PaperPolicy  # decides for the methods
    policy: Policy  # decides for `gate`
    label: Label
    vocabulary: Vocabulary
    meteor: Meteor

    @property
    def reported(self) -> Method:
        """The method beside `gate`. It has no say unless its threshold is set, so the cheapest will do."""
        return METHODS[next(iter(self.paper.thresholds), "snne")]

    def threshold(self, method: Method) -> float | None:
        """For 20 samples. None where it depends on the question."""
        return self.policy.risk_threshold if method is GATE else self.paper.threshold(method, PAPER_SAMPLES)

    def assess(self, place: Place, row: RunRow, methods: Sequence[Method]) -> RowResult:
        judged = judge(row, self.vocabulary)
        answer = judged.answer
        evidence = Evidence(row.draw, self.aligners)  # one for all methods, so each aligner runs once
        return RowResult(
            line=place.line,
            question=row.question,
            answer=answer,
            reference=row.reference,
            key=judged.key,
            type=row.type,
            case=row.case,
            image=place.path.parent / row.image_path.replace("\\", "/") if row.image_path else None,
            frame_sha256=row.frame_sha256,
            error=row.error,
            right_by=judged.right_by,
            reviewed=row.correct is not None,
            right=judged.right(self.label),
            rouge_l=judged.rouge_l,
            meteor=self.meteor.score(answer, judged.reference),
            bleu_counts=bleu_counts(answer, judged.reference),
            outcomes={
                method.name: Outcome((FAILED,)) if row.error else self._decide(evidence, method)
                for method in methods
            },
        )

    def _decide(self, evidence: Evidence, method: Method) -> Outcome:
        try:
            if method is GATE:
                decision = self.policy.decide(evidence, self.reported)
            else:
                decision = self.paper.decide(evidence, method)
        except Exception:
            # The service would reply with an error and no answer. The report counts these rows.
            return Outcome((FAILED,))
        if (risk := decision.risk) is not None and decision.uncertainty is not None:
            return Outcome(tuple(decision.reasons), risk.score, risk.threshold, round(risk.score, 9))
        if (measured := decision.uncertainty) is None:
            return Outcome(tuple(decision.reasons))
        # Rounded, so that scores which differ only in their last bits tie instead of ranking by chance.
        rank = round(measured.score - method.offset(decision.samples_drawn), 9)
        return Outcome(tuple(decision.reasons), measured.score, measured.threshold, rank)
