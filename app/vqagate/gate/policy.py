"""What every policy is."""

from typing import ClassVar, Literal, Protocol

from vqagate.gate.decision import Decision
from vqagate.gate.evidence import Evidence
from vqagate.gate.methods import Method

PolicyName = Literal["paper", "guarded", "calibrated"]


class Policy(Protocol):
    name: ClassVar[PolicyName]

    @property
    def methods(self) -> tuple[Method, ...]:
        """Those that it scores with, beside the one that it is asked to report."""

    @property
    def risk_threshold(self) -> float | None:
        """None without a risk score, and where the threshold depends on the question."""

    def decide(self, evidence: Evidence, method: Method) -> Decision: ...
