"""One row of a run, labelled, and decided by each method as the service would decide it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vqagate.evaluation.labels import ROUGE_FLOOR, Vocabulary, derive_key, is_clinically_right
from vqagate.evaluation.metrics.utility import Meteor, bleu_counts
from vqagate.evaluation.runs.rows import RunRow
from vqagate.evaluation.tables import Place
from vqagate.gate.evidence import Evidence
from vqagate.gate.methods import Method
from vqagate.gate.policy import PaperPolicy
from vqagate.records import Aligners
from vqagate.scoring import rouge_l

Label = Literal["rouge", "clinical"]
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
    policy: PaperPolicy
    label: Label
    vocabulary: Vocabulary
    meteor: Meteor

    def assess(self, place: Place, row: RunRow, methods: Sequence[Method]) -> RowResult:
        answer = "" if row.error else row.most_likely_answer
        # The reference answers the data set's own wording, so that is what the key is told apart from.
        question = row.original_question or row.question
        key = row.key or derive_key(question, row.reference, self.vocabulary)
        overlap = rouge_l(answer, row.reference)
        right_by: dict[Label, bool] = {
            "rouge": overlap >= ROUGE_FLOOR,
            "clinical": is_clinically_right(question, answer, key, self.vocabulary),
        }
        evidence = Evidence(row.draw, self.aligners)  # one for all methods, so each aligner runs once
        return RowResult(
            line=place.line,
            question=row.question,
            answer=answer,
            reference=row.reference,
            key=key,
            type=row.type,
            case=row.case,
            image=place.path.parent / row.image_path.replace("\\", "/") if row.image_path else None,
            error=row.error,
            right_by=right_by,
            reviewed=row.correct is not None,
            right=right_by[self.label] if row.correct is None else row.correct,
            rouge_l=overlap,
            meteor=self.meteor.score(answer, row.reference),
            bleu_counts=bleu_counts(answer, row.reference),
            outcomes={
                method.name: Outcome((FAILED,)) if row.error else self._decide(evidence, method)
                for method in methods
            },
        )

    def _decide(self, evidence: Evidence, method: Method) -> Outcome:
        try:
            decision = self.policy.decide(evidence, method)
        except Exception:
            # The service would reply with an error and no answer. The report counts these rows.
            return Outcome((FAILED,))
        if (measured := decision.uncertainty) is None:
            return Outcome(tuple(decision.reasons))
        # Rounded, so that scores which differ only in their last bits tie instead of ranking by chance.
        rank = round(measured.score - method.offset(decision.samples_drawn), 9)
        return Outcome(tuple(decision.reasons), measured.score, measured.threshold, rank)
