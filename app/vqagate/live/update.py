"""What a session hands to the server."""

from dataclasses import dataclass

from vqagate.gate.request import DecisionRecord
from vqagate.live.decision import LiveDecision
from vqagate.live.events import ViewedFrame
from vqagate.live.standing import StandingQuestion


@dataclass(frozen=True)
class Update:
    """A decision, with what only the audit trail may see."""

    decision: LiveDecision
    seen: ViewedFrame | None = None
    record: DecisionRecord | None = None
    error: Exception | None = None
    watch: StandingQuestion | None = None  # set as it leaves the session
