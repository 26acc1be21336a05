"""What the gate tells the caller."""

import uuid
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from vqagate.language.claims import Claim

_QaSnne = Literal["qa-snne-entailment", "qa-snne-embedding", "qa-snne-cross-encoder"]
MethodName = Literal[_QaSnne, "snne", "dse", "dse-loose", "vl-uncertainty"]
Answerer = Literal["specialist", "backbone"]
Scope = Literal["new-cases", "these-cases"]
Share = Annotated[float, Field(ge=0, le=1)]


class Reason(StrEnum):
    """Why the gate abstains: a code, and the words that follow "No answer is given, because"."""

    cause: str

    def __new__(cls, code: str, cause: str) -> Self:
        reason = str.__new__(cls, code)
        reason._value_, reason.cause = code, cause
        return reason

    NO_FRAME = "no_frame", "the question came without an image"
    UNCLEAR_QUESTION = "unclear_question", "it is not clear what the question refers to"
    NO_VIEW = "no_view", "the frame offers no view"
    UNSTEADY = "unsteady", "recent frames do not yet agree on one"
    SCENE_CHANGED = "scene_changed", "the scene has just changed"
    STALLED = "stalled", "no frame has arrived"
    EXPIRED = "expired", "the model is too far behind the video"
    GATE_FAILED = "gate_failed", "the gate could not check one"
    UNFAMILIAR_FRAME = "unfamiliar_frame", "the model was not trained on frames like this one"
    UNFAMILIAR_QUESTION = "unfamiliar_question", "the model was not trained on such questions"
    WITHHELD_QUESTION = "withheld_question", "this type of question is never answered here"
    EMPTY_ANSWER = "empty_answer", "the model's reply held no words"
    CUT_OFF = "cut_off", "the model's reply was cut off before its end"
    TOO_FEW_SAMPLES = "too_few_samples", "too few samples came back to check it"
    EMPTY_SAMPLES = "empty_samples", "too many of the model's samples held no words"
    INVALID_SCORE = "invalid_score", "its uncertainty could not be measured"
    SIGNAL_FAILED = "signal_failed", "one of its checks failed to run"
    PREMISE_UNSUPPORTED = "premise_unsupported", "the model does not find what the question is about"
    REGION_CONFLICT = "region_conflict", "the model's answer names another place than it points at"
    NOT_CONFIRMED = "not_confirmed", "the specialist does not find what the general model says"
    MIRROR_CONFLICT = "mirror_conflict", "the model does not give the other side for the mirrored frame"
    LOW_ODDS = "low_odds", "the model gives another answer too high a chance"
    UNCERTAIN = "uncertain", "the model is not certain enough about this frame"
    REFUSAL = "refusal", "the model declined, or said that it cannot tell"
    HEDGED = "hedged", "the model did not commit to one answer"
    ECHO = "echo", "the model only repeated the question"
    OFF_QUESTION = "off_question", "the model's reply is not the kind of thing that was asked for"
    OTHER_SUBJECT = "other_subject", "the model's reply is about something other than what was asked about"
    LANGUAGE_UNSUPPORTED = "language_unsupported", "the model's reply could not be checked in this language"
    SAMPLES_CONFLICT = "samples_conflict", "the model contradicts itself when it is asked again"
    UNSUPPORTED = "unsupported", "the model does not say the same when it is asked again"
    UNCERTIFIED_QUESTION = "uncertified_question", "no error rate is certified for this type of question"
    RISK_TOO_HIGH = "risk_too_high", "its risk is above what the calibration allows"
    PROMISE_BROKEN = "promise_broken", "reviews found more wrong answers than this gate had promised"
    PROMISE_UNCHECKED = "promise_unchecked", "the gate cannot read whether reviews have broken its promise"


ANSWER_MESSAGE = "The model's answers agree; check this one against the image."
_CAUSES = {str(reason): reason.cause for reason in Reason}


class _Figures(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Uncertainty(_Figures):
    """Higher is less certain. The `paper` policy abstains at the threshold and above."""

    method: MethodName
    score: float
    threshold: float
    min: float
    max: float


class Risk(_Figures):
    """What decided, with `reasons`. It runs from 0 to 1, and abstains at the threshold and above."""

    score: float
    threshold: float


class Certificate(_Figures):
    """The bound on the error among served answers. It speaks of many answers, never of one."""

    max_risk: float
    confidence: float | None = Field(description="Null for the promise `average`, which states none.")
    scope: Scope
    statement: str


class Region(_Figures):
    """A part of the frame that an answer rests on: left, top, width and height, as fractions of the frame."""

    model_config = ConfigDict(extra="forbid")

    label: str = Field(max_length=200)
    box_xywh: tuple[Share, Share, Share, Share]


class Decision(_Figures):
    """An answer or an abstention. An abstention holds neither the withheld answer nor the samples."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    decision: Literal["answer", "abstain"]
    answer: str | None
    answered_by: Answerer | None = Field(
        None,
        exclude_if=lambda model: model is None,
        description="The model that the question went to. Absent where the answer was made elsewhere.",
    )
    claims: list[Claim] = Field([], description="What it asserts. Empty on an abstention and for free text.")
    partial: bool = Field(
        False, description="The answer is only the sure part, such as a side for a quadrant."
    )
    reasons: list[str | Reason] = Field(description="A plug-in's veto may have a code of its own.")
    message: str
    uncertainty: Uncertainty | None = Field(description="Null only when there was nothing to score.")
    risk: Risk | None = Field(None, exclude_if=lambda risk: risk is None, description="Absent under `paper`.")
    certificate: Certificate | None = Field(
        None,
        exclude_if=lambda certificate: certificate is None,
        description="Only on decisions that a calibrated configuration made from a frame.",
    )
    signals: dict[str, float] = Field({}, description="Each signal's score. Higher is less certain.")
    probability_correct: float | None = Field(None, description="Null unless a selector was fitted.")
    regions: list[Region] = Field([], description="Empty on an abstention.")
    question: str | None = Field(
        None,
        exclude_if=lambda question: question is None,
        description="As it was understood. Only from a fine-tuned backbone, on a follow-up, and live.",
    )
    suggestions: list[str] = Field([], description="What may be asked, if the question was not understood.")
    samples_drawn: int = 0
    timings_ms: dict[str, float] = {}

    @classmethod
    def of(cls, answer: str, reasons: list[str], remark: str = "", **fields: Any) -> Self:
        """It serves the answer only if there is no reason against it."""
        if not reasons:
            message = f"{ANSWER_MESSAGE} {remark}".strip()
            return cls(decision="answer", answer=answer, reasons=[], message=message, **fields)
        cause = _CAUSES.get(reasons[0], f"one of its checks withheld it ({reasons[0]})")
        message = f"No answer is given, because {cause}. {remark}".strip()
        fields |= {"regions": [], "claims": [], "partial": False}
        if Reason.PROMISE_BROKEN in reasons:
            fields |= {"certificate": None, "probability_correct": None}
        reasons = list(dict.fromkeys(map(str, reasons)))
        return cls(decision="abstain", answer=None, reasons=reasons, message=message, **fields)

    @classmethod
    def without_asking(
        cls, reason: Reason, risk: Risk | None, message: str | None = None, **fields: Any
    ) -> Self:
        """An abstention for which there is no answer of the model's to judge."""
        fields |= {"message": message or f"No answer is given, because {reason.cause}.", "risk": risk}
        return cls(decision="abstain", answer=None, reasons=[str(reason)], uncertainty=None, **fields)

    def to_dict(self) -> dict[str, Any]:
        """The body of the HTTP reply."""
        return self.model_dump(mode="json")

    @model_validator(mode="after")
    def _answers_only_when_checked(self) -> Self:
        served = self.decision == "answer"
        if served != (self.answer is not None) or served == bool(self.reasons):
            raise ValueError("A decision has either an answer or reasons to abstain.")
        if served and self.uncertainty is None:
            raise ValueError("An answer must have been scored.")
        if served and self.risk is not None and self.risk.score >= self.risk.threshold:
            raise ValueError("An answer's risk must be below the threshold.")
        return self
