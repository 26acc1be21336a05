"""The `calibrated` policy: the guard's vetoes, then a certified threshold on a fitted risk score."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from vqagate.calibration.file import Calibration, Certificate
from vqagate.calibration.question_types import type_of
from vqagate.calibration.search import ALL
from vqagate.gate.decision import Decision, Reason, Risk
from vqagate.gate.evidence import Evidence
from vqagate.gate.guarded import HIGHEST_RISK, GuardedPolicy, Screening
from vqagate.gate.methods import GATE, SCORES, Method
from vqagate.gate.paper import sample_faults
from vqagate.gate.policy import PolicyName
from vqagate.guard import RULES, rules_version

OTHER_RULES = (
    "No bound is stated, because this calibration was made under other rules for reading answers. "
    "Its thresholds still apply. Renew it from its stored run with:"
)


@dataclass(frozen=True)
class CalibratedPolicy:
    name: ClassVar[PolicyName] = "calibrated"
    calibration: Calibration
    path: Path = Path("calibration.json")

    @property
    def renewal(self) -> str | None:
        """Set if the file was made under other rules, whose scores and labels may differ from these."""
        if self.calibration.scored_with.get(RULES, rules_version()) == rules_version():
            return None
        return self.calibration.renewal_command(self.path)

    @property
    def notes(self) -> list[str]:
        """What limits the certificate."""
        return [*([f"{OTHER_RULES} {self.renewal}"] if self.renewal else []), *self.calibration.notes]

    @property
    def methods(self) -> tuple[Method, ...]:
        return (GATE, *(SCORES[name] for name in self.calibration.scorer.signals))

    @property
    def risk_threshold(self) -> float | None:
        return None if self.calibration.question_types else self.calibration.thresholds.get(ALL)

    @property
    def certificate(self) -> Certificate | None:
        """None unless the calibration was made from this gate's backbone, and under its rules."""
        holds = self.calibration.configuration is not None and self.renewal is None
        return self.calibration.certificate if holds else None

    def decide(self, evidence: Evidence, method: Method) -> Decision:
        screening, signals = screen(evidence, method, self.methods)
        if signals is None:
            reasons = screening.vetoes or [Reason.INVALID_SCORE]
            risk = Risk(score=HIGHEST_RISK, threshold=self.risk_threshold or 0.0)
        else:
            threshold = self._threshold(evidence)
            risk = Risk(score=self.calibration.scorer.score(signals), threshold=threshold or 0.0)
            refusal = Reason.UNCERTIFIED_QUESTION if threshold is None else Reason.RISK_TOO_HIGH
            reasons = [] if risk.score < risk.threshold else [refusal]
        return screening.measured.revised(evidence.answer.text, reasons, risk)

    def _threshold(self, evidence: Evidence) -> float | None:
        types = self.calibration.question_types
        group = type_of(evidence.question_embedding, types) if types else ALL
        return None if group is None else self.calibration.thresholds.get(group)


def screen(
    evidence: Evidence, method: Method, scoring: Iterable[Method]
) -> tuple[Screening, dict[str, float] | None]:
    """The signals of a draw that may be served, on the 20-sample scale. `calibrate` uses this too."""
    screening, draw = GuardedPolicy().screen(evidence, method), evidence.draw
    if screening.vetoes:
        return screening, None
    signals = {
        str(each.name): math.nan
        if sample_faults(draw, each)
        else each.score(evidence) - each.offset(len(draw.samples))
        for each in scoring
    }
    return screening, signals if all(map(math.isfinite, signals.values())) else None
