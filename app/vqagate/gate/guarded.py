"""The `guarded` policy: the fail-closed checks, then the guard's review of the answer and the samples."""

from dataclasses import dataclass, field
from typing import ClassVar

from vqagate.errors import NotFiniteError
from vqagate.gate.decision import Decision, Reason, Risk
from vqagate.gate.evidence import Evidence
from vqagate.gate.methods import GATE, Method
from vqagate.gate.paper import PaperPolicy, sample_faults
from vqagate.gate.policy import PolicyName
from vqagate.guard import Review
from vqagate.guard.findings import RISK_THRESHOLD

HIGHEST_RISK = 1.0
_DISAGREEMENT = {
    "conflicts": Reason.SAMPLES_CONFLICT,
    "differs": Reason.UNSUPPORTED,
    "unreadable": Reason.LANGUAGE_UNSUPPORTED,
}


@dataclass(frozen=True)
class Screening:
    """What no threshold can lift. There is no review when a fail-closed check has fired."""

    measured: Decision
    vetoes: list[Reason]
    review: Review | None


@dataclass(frozen=True)
class GuardedPolicy:
    name: ClassVar[PolicyName] = "guarded"
    paper: PaperPolicy = field(default_factory=PaperPolicy)
    risk_threshold: float = RISK_THRESHOLD

    @property
    def methods(self) -> tuple[Method, ...]:
        return (GATE,)

    def decide(self, evidence: Evidence, method: Method) -> Decision:
        screening = self.screen(evidence, method)
        reasons, review = screening.vetoes, screening.review
        if review is not None and review.disagreement >= self.risk_threshold:
            reasons = [*reasons, _DISAGREEMENT[review.weightiest_stance]]
        risk = Risk(score=review.risk if review else HIGHEST_RISK, threshold=self.risk_threshold)
        return screening.measured.revised(evidence.answer.text, reasons, risk)

    def screen(self, evidence: Evidence, method: Method) -> Screening:
        measured = self.paper.decide(evidence, method)
        failures: list[Reason] = [reason for reason in measured.reasons if reason != Reason.UNCERTAIN]
        # VL-Uncertainty has checked its own five answers, and not the samples.
        if failures := failures or sample_faults(evidence.draw, GATE):
            return Screening(measured, failures, None)
        try:
            review = evidence.review
        except NotFiniteError:
            return Screening(measured, [Reason.INVALID_SCORE], None)
        vetoes = [Reason(review.fault)] if review.fault else []
        # The paper's threshold has no say, but one that the operator set has.
        return Screening(
            measured, vetoes + (measured.reasons if method.name in self.paper.thresholds else []), review
        )
