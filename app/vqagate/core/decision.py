"""What the gate tells the caller."""

import uuid
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MethodName = Literal[
    "qa-snne-entailment",
    "qa-snne-embedding",
    "qa-snne-cross-encoder",
    "snne",
    "dse",
    "dse-loose",
    "vl-uncertainty",
]
Scope = Literal["new-cases", "these-cases"]
Share = Annotated[float, Field(ge=0, le=1)]


class Reason(StrEnum):
    NO_FRAME = "no_frame"
    UNFAMILIAR_FRAME = "unfamiliar_frame"
    UNFAMILIAR_QUESTION = "unfamiliar_question"
    EMPTY_ANSWER = "empty_answer"
    CUT_OFF = "cut_off"
    TOO_FEW_SAMPLES = "too_few_samples"
    EMPTY_SAMPLES = "empty_samples"
    INVALID_SCORE = "invalid_score"
    SIGNAL_FAILED = "signal_failed"
    UNCERTAIN = "uncertain"
    REFUSAL = "refusal"
    HEDGED = "hedged"
    ECHO = "echo"
    OFF_QUESTION = "off_question"
    OTHER_SUBJECT = "other_subject"
    LANGUAGE_UNSUPPORTED = "language_unsupported"
    SAMPLES_CONFLICT = "samples_conflict"
    UNSUPPORTED = "unsupported"
    UNCERTIFIED_QUESTION = "uncertified_question"
    RISK_TOO_HIGH = "risk_too_high"


ANSWER_MESSAGE = "The model's answers agree; check this one against the image."
_CAUSES: dict[str, str] = {
    Reason.NO_FRAME: "the question came without an image",
    Reason.UNFAMILIAR_FRAME: "the model was not trained on frames like this one",
    Reason.UNFAMILIAR_QUESTION: "the model was not trained on such questions",
    Reason.EMPTY_ANSWER: "the model's reply held no words",
    Reason.CUT_OFF: "the model's reply was cut off before its end",
    Reason.TOO_FEW_SAMPLES: "too few samples came back to check it",
    Reason.EMPTY_SAMPLES: "too many of the model's samples held no words",
    Reason.INVALID_SCORE: "its uncertainty could not be measured",
    Reason.SIGNAL_FAILED: "one of its checks failed to run",
    Reason.UNCERTAIN: "the model is not certain enough about this frame",
    Reason.REFUSAL: "the model declined, or said that it cannot tell",
    Reason.HEDGED: "the model did not commit to one answer",
    Reason.ECHO: "the model only repeated the question",
    Reason.OFF_QUESTION: "the model's reply is not the kind of thing that was asked for",
    Reason.OTHER_SUBJECT: "the model's reply is about something other than what was asked about",
    Reason.LANGUAGE_UNSUPPORTED: "the model's reply could not be checked in this language",
    Reason.SAMPLES_CONFLICT: "the model contradicts itself when it is asked again",
    Reason.UNSUPPORTED: "the model does not say the same when it is asked again",
    Reason.UNCERTIFIED_QUESTION: "no error rate is certified for this type of question",
    Reason.RISK_TOO_HIGH: "its risk is above what the calibration allows",
}


class _Figures(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, json_schema_serialization_defaults_required=True
    )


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
    confidence: float
    scope: Scope
    statement: str


class Region(_Figures):
    """A part of the frame that an answer rests on: left, top, width and height, as fractions of the frame."""

    label: str = Field(max_length=200)
    box_xywh: tuple[Share, Share, Share, Share]


class Decision(_Figures):
    """An answer or an abstention. An abstention holds neither the withheld answer nor the samples."""

    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    decision: Literal["answer", "abstain"]
    answer: str | None
    reasons: list[str] = Field(description=f"Of {', '.join(Reason)}; or a further signal's own veto.")
    message: str
    uncertainty: Uncertainty | None = Field(description="Null only when there was nothing to score.")
    risk: Risk | None = Field(None, exclude_if=lambda risk: risk is None, description="Absent under `paper`.")
    certificate: Certificate | None = Field(
        None,
        exclude_if=lambda certificate: certificate is None,
        description="Only on decisions that a calibrated configuration made from a frame.",
    )
    signals: dict[str, float] = Field({}, description="Each signal's score. Higher is less certain.")
    probability_correct: float | None = Field(None, description="Null unless a calibration fitted one.")
    regions: list[Region] = Field([], description="Empty on an abstention.")
    samples_drawn: int = 0
    timings_ms: dict[str, float] = {}

    @classmethod
    def of(cls, answer: str, reasons: list[str], **fields: Any) -> Self:
        if not reasons:
            return cls(decision="answer", answer=answer, reasons=[], message=ANSWER_MESSAGE, **fields)
        cause = _CAUSES.get(reasons[0], f"one of its checks withheld it ({reasons[0]})")
        message, fields = f"No answer is given, because {cause}.", fields | {"regions": []}
        return cls(
            decision="abstain", answer=None, reasons=list(dict.fromkeys(reasons)), message=message, **fields
        )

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
