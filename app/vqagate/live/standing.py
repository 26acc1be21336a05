"""One standing question: from the gate's decision on each frame to what should be shown."""

import math
import statistics
import uuid
from collections import deque
from concurrent.futures import Future
from functools import partial
from itertools import pairwise
from time import monotonic
from typing import Any, NamedTuple

from PIL.Image import Image

from vqagate.core.deadline import Deadline
from vqagate.core.decision import Decision, Reason, Risk
from vqagate.core.policy import HIGHEST_RISK
from vqagate.core.view import NoView
from vqagate.data.media.picture import CAUSES
from vqagate.gate.engine import Engine
from vqagate.gate.request import DecisionRecord, Request
from vqagate.language.follow_ups import ASK_AGAIN, Understood
from vqagate.live.clock import PROMPT_SECONDS, Pace, patience
from vqagate.live.decision import LiveDecision
from vqagate.live.events import Timestamp
from vqagate.live.policy import LivePolicy
from vqagate.live.steadiness import HOLD_SECONDS, STEADINESS, FrameResult, Steadiness
from vqagate.signals.meanings import Meanings

_LIFE_IN_TURNS = 2.5
_RATE_FACTOR = 3
# Under `paper` a frame passes or does not, which is a risk of 0 or 1.
_PAPER_THRESHOLD = 0.5
# What is shown changes with the answer, or with one of these. Other reasons come and go with each frame.
_STATES = frozenset({Reason.NO_VIEW, Reason.STALLED, Reason.UNCLEAR_QUESTION, Reason.GATE_FAILED})


class Answered(NamedTuple):
    record: DecisionRecord
    meaning: str  # equal for two wordings of one answer


class StandingQuestion:
    def __init__(self, name: str, understood: Understood, engine: Engine, case: str | None = None) -> None:
        self.name, self.question, self.is_clear = name, understood.question, understood.is_clear
        self.shown: LiveDecision | None = None
        self.expires_at = math.inf
        self._passed_at = -math.inf  # the time of the last frame that the gate served by itself
        self.case, self.pace = case, Pace()
        self._times = deque[float](maxlen=6)  # of the last frames that were decided on
        self.move_to(engine)

    def move_to(self, gate: Engine) -> None:
        engine, self._taught = gate.for_question(self.question), gate.engines[0].setup.models.questions
        live = LivePolicy.of(engine.setup)
        self._engine, self.policy, self._bound = engine, live.policy, live.bound
        # The `paper` policy loads none of the guard's models.
        self._meanings = Meanings(self.question, engine.setup.models.aligners if live.policy.risk else None)
        self._steadiness = Steadiness[Decision]()
        # What is shown next is a change, and so goes on record under the new policy.
        self.shown = self.shown and self.shown.model_copy(update={"id": uuid.uuid4().hex})

    def forget(self) -> None:
        self._steadiness.forget()

    @property
    def highest_risk(self) -> Risk | None:
        return self.policy.risk.highest if self.policy.risk else None

    def ask(self, frame: Image, deadline: Deadline, answered: Future[Answered]) -> None:
        """Cancelling `answered` takes the question back."""
        asked = self._engine.ask(frame, self.question, Request(self.policy, deadline))
        answered.add_done_callback(lambda _: asked.cancel())
        asked.add_done_callback(partial(self._pass_on, deadline, answered))

    def _pass_on(self, deadline: Deadline, answered: Future[Answered], asked: Future[DecisionRecord]) -> None:
        """On the thread that made the answer, so that the session's never waits for a slow model's worker."""
        if answered.set_running_or_notify_cancel():
            try:
                answered.set_result(self.read(asked.result(), deadline))
            except Exception as error:
                answered.set_exception(error)

    def read(self, record: DecisionRecord, deadline: Deadline) -> Answered:
        on_worker = partial(self._engine.worker.run, deadline=deadline)
        return Answered(
            record, self._meanings.name(record.evidence, self._risk_of(record.decision), on_worker)
        )

    def _risk_of(self, own: Decision) -> float:
        if Reason.UNCERTAIN in own.reasons and self.policy.method_decides:
            return HIGHEST_RISK
        return own.risk.score if own.risk else 0.0 if own.answer else HIGHEST_RISK

    def weigh(self, answered: Answered, time: float) -> tuple[Decision, float]:
        """In the light of recent frames; and for how many seconds no frame has passed by itself."""
        own, evidence = answered.record.decision, answered.record.evidence
        standing = self._steadiness.add(
            FrameResult.of(time, evidence, answered.meaning, self._risk_of(own), own.reasons, own)
        )
        source = standing.worded_by.source
        threshold = source.risk.threshold if source.risk else _PAPER_THRESHOLD
        is_served = standing.risk < threshold
        is_narrowed = is_served and standing.worded_by.claims != evidence.answers[0].claims
        self._passed_at = time if own.answer else self._passed_at
        is_certified = self._is_at_the_certified_rate(time) and not evidence.parts  # it is of single answers
        fields: dict[str, Any] = {
            "claims": standing.worded_by.claims,
            "partial": standing.worded_by.is_partial,
            "uncertainty": own.uncertainty or (source.uncertainty if is_served else None),
            "risk": own.risk and Risk(score=standing.risk, threshold=threshold),
            "certificate": self.policy.certificate if is_certified else None,
            "signals": own.signals | {STEADINESS: standing.disagreement},
            "regions": own.regions or evidence.sight.regions or [],
            # This frame's figure is for all that it said, and a part of that is likelier.
            "probability_correct": None if is_narrowed and not own.answer else own.probability_correct,
            **own.model_dump(include={"question", "suggestions", "samples_drawn", "timings_ms"}),
        }
        reasons = [] if is_served else own.reasons or [Reason.UNSTEADY]
        held = time - self._passed_at if is_served else 0.0
        return Decision.of(standing.worded_by.text, reasons, **fields), held

    def _is_at_the_certified_rate(self, time: float) -> bool:
        """The rule counts frames as well as seconds, so at another rate it is another rule."""
        self._times.append(time)
        gaps, bound = [later - earlier for earlier, later in pairwise(self._times)], self._bound
        if bound is None or not gaps:
            return bound is not None
        gap = statistics.median_low(gaps)
        return (
            bound.frame_seconds / _RATE_FACTOR <= gap <= min(HOLD_SECONDS, bound.frame_seconds * _RATE_FACTOR)
        )

    def withhold(
        self, reason: Reason, at: Timestamp, view: NoView | None = None, cause: str = ""
    ) -> LiveDecision:
        """Nothing that was seen before may bring an answer back."""
        self.forget()
        reason = reason if self.is_clear else Reason.UNCLEAR_QUESTION
        message = f"No answer is given, because {CAUSES[view] if view else _why(reason, at)}. {cause}".strip()
        suggestions = [] if self.is_clear else self._taught.suggestions_for(self.question)
        decision = Decision.without_asking(
            reason, self.highest_risk, message if self.is_clear else ASK_AGAIN, suggestions=suggestions
        )
        return self.show(decision, at, view=view)

    def show(self, decision: Decision, at: Timestamp, turn: float = 0.0, **fields: Any) -> LiveDecision:
        """`turn` is how many seconds the next decision is expected to take."""
        now = monotonic()
        life = patience(_LIFE_IN_TURNS * max(turn, self.pace.seconds))
        if decision.answer is not None:
            life = min(life, at.arrived + self._engine.setup.settings.max_age_seconds - now) - at.late
            if life <= 0:
                return self.withhold(Reason.EXPIRED, at)
        is_same = self.shown is not None and _state(self.shown) == _state(decision)
        fields |= {"watch": self.name, "question": decision.question or self.question, "time": at.time}
        fields |= {
            "age_ms": round(1000 * (now - at.arrived + at.late), 1),
            "expires_ms": round(1000 * life, 1),
        }
        fields["answered_by"] = self.policy.answered_by
        fields["id"] = self.shown.id if self.shown and is_same else uuid.uuid4().hex
        self.shown, self.expires_at = LiveDecision(**dict(decision) | fields), now + life
        return self.shown


def _why(reason: Reason, at: Timestamp) -> str:
    if reason is Reason.EXPIRED and at.late > PROMPT_SECONDS:
        return (
            f"frames arrive {at.late:.1f} s later than their time says. "
            "The link is too slow, or the clock that times them was paused"
        )
    return reason.cause


def _state(decision: Decision) -> tuple[str | None, frozenset[str]]:
    return decision.answer, _STATES.intersection(decision.reasons)
