"""What the gate tells the caller."""

import uuid
from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from vqagate.gate.methods import MethodName


class Reason(StrEnum):
    UNFAMILIAR_FRAME = "unfamiliar_frame"
    UNFAMILIAR_QUESTION = "unfamiliar_question"
    EMPTY_ANSWER = "empty_answer"
    CUT_OFF = "cut_off"
    TOO_FEW_SAMPLES = "too_few_samples"
    EMPTY_SAMPLES = "empty_samples"
    INVALID_SCORE = "invalid_score"
    UNCERTAIN = "uncertain"


ANSWER_MESSAGE = "The model's answers agree; check this one against the image."
REASON_MESSAGES = {
    Reason.UNFAMILIAR_FRAME: "No answer is given, because the model was not trained on frames like this one.",
    Reason.UNFAMILIAR_QUESTION: "No answer is given, because the model was not trained on such questions.",
    Reason.EMPTY_ANSWER: "No answer is given, because the model's reply held no words.",
    Reason.CUT_OFF: "No answer is given, because the model's reply was cut off before its end.",
    Reason.TOO_FEW_SAMPLES: "No answer is given, because too few samples came back to check it.",
    Reason.EMPTY_SAMPLES: "No answer is given, because too many of the model's samples held no words.",
    Reason.INVALID_SCORE: "No answer is given, because its uncertainty could not be measured.",
    Reason.UNCERTAIN: "No answer is given, because the model is not certain enough about this frame.",
}


class Uncertainty(BaseModel):
    """Higher is less certain. The `paper` policy abstains at the threshold and above."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    method: MethodName
    score: float
    threshold: float
    min: float
    max: float


class Decision(BaseModel):
    """An answer or an abstention. An abstention holds neither the withheld answer nor the samples."""

    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)

    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    decision: Literal["answer", "abstain"]
    answer: str | None
    reasons: list[Reason]
    message: str
    uncertainty: Uncertainty | None = Field(description="Null only when there was nothing to score.")
    samples_drawn: int
    timings_ms: dict[str, float] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _answers_only_when_checked(self) -> Self:
        served = self.decision == "answer"
        if served != (self.answer is not None) or served == bool(self.reasons):
            raise ValueError("A decision has either an answer or reasons to abstain.")
        if served and self.uncertainty is None:
            raise ValueError("An answer must have been scored.")
        return self
