"""What goes down the path of a request, and what comes back."""

import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vqagate.core.deadline import Deadline
from vqagate.core.decision import Decision, Risk, Uncertainty
from vqagate.core.evidence import Evidence
from vqagate.core.policy import Policy
from vqagate.core.promise_state import PromiseState
from vqagate.core.selector import GATE
from vqagate.core.signal import Readings


@dataclass(frozen=True)
class Request:
    """The terms on which an answer is wanted."""

    policy: Policy
    deadline: Deadline = field(default_factory=Deadline)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    is_follow_up: bool = False  # if so, the decision says how the question was understood
    remark: str = ""  # a sentence to add to the decision's message
    promise: PromiseState = field(default_factory=PromiseState)


class Weighed(NamedTuple):
    risk: Risk
    reasons: list[str]
    probability_correct: float | None = None


@dataclass(frozen=True)
class Verdict:
    """What checking and weighing found. The answer may be served if there is no reason against it."""

    evidence: Evidence
    readings: Readings  # of several questions in one, the riskiest's
    reasons: list[str]
    uncertainty: Uncertainty | None
    risk: Risk | None
    probability_correct: float | None
    groups: tuple[str | None, ...] = ()  # of each question that was weighed, as in `RiskRule.group_for`


@dataclass(frozen=True)
class DecisionRecord:
    """A decision, with what only reviewers may see."""

    decision: Decision
    evidence: Evidence
    readings: Readings
    groups: tuple[str | None, ...] = ()

    @property
    def for_reviewers(self) -> dict[str, Any]:
        """Every score that was read, the signals' details, and the answers if reading changed them."""
        evidence, risk = self.evidence, self.decision.risk
        found: dict[str, Any] = {}
        for reading in self.readings.values():
            found |= getattr(reading, "details", {})
        if (evidence.answer, *evidence.samples) != (evidence.reply, *evidence.sample_replies):
            found |= {"answer": evidence.answers[0].text, "samples": list(evidence.samples)}
        return found | {"scores": self.decision.signals | ({GATE: risk.score} if risk else {})}
