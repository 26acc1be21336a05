"""Request and reply bodies, other than the decision."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from vqagate.calibration.monitor import ServedError
from vqagate.core.backbone import FastPathName
from vqagate.core.decision import MethodName, Scope
from vqagate.core.language.thoughts import without_thoughts
from vqagate.core.limits import (
    MAX_ANSWER_CHARS,
    MAX_FRAME_INDEX,
    MAX_QUESTION_CHARS,
    MAX_REPLY_CHARS,
    MAX_SAMPLES,
    MIN_SAMPLES,
)
from vqagate.core.policy import PolicyName
from vqagate.server import examples

Question = Annotated[
    str, Field(description=f"Up to {MAX_QUESTION_CHARS} characters.", examples=[examples.QUESTION])
]


def _holds_a_short_answer(reply: str) -> str:
    if len(reply) > MAX_ANSWER_CHARS and len(without_thoughts(reply)) > MAX_ANSWER_CHARS:
        raise ValueError(f"Apart from its thoughts, it may have at most {MAX_ANSWER_CHARS} characters")
    return reply


AnswerText = Annotated[str, Field(max_length=MAX_REPLY_CHARS), AfterValidator(_holds_a_short_answer)]
FrameIndex = Annotated[
    int | None, Field(ge=0, le=MAX_FRAME_INDEX, description="Of a multi-frame DICOM file, from 0.")
]


def inlined_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Inside an OpenAPI document, a schema's references to its own $defs would lead nowhere."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(each) for each in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inline(definitions[node["$ref"].rpartition("/")[2]])
        return {name: inline(value) for name, value in node.items()}

    return dict(inline(schema))


class AskBody(BaseModel):
    """The policy is the operator's, so there is nothing else to send."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [examples.ASK]})

    image: str = Field(description="Base64, or a base64 data URL.")
    question: Question
    frame_index: FrameIndex = None


class ScoreBody(BaseModel):
    """Other fields are ignored, so that a row may be sent with its labels."""

    model_config = ConfigDict(json_schema_extra={"examples": [examples.SCORE]})

    question: Question
    answer: AnswerText
    samples: list[AnswerText] = Field(min_length=MIN_SAMPLES, max_length=MAX_SAMPLES, fail_fast=True)
    cut_off: bool = Field(False, description="Whether the answer stopped at a token limit.")
    method: MethodName | None = None
    policy: PolicyName | None = None


class Status(BaseModel):
    status: Literal["alive", "ready"]


class CalibrationInfo(BaseModel):
    max_risk: float | None = Field(description="Null, like `confidence`, while `renew_with` is set.")
    confidence: float | None
    scope: Scope
    statement: str
    renew_with: str | None = Field(description="The command that renews a file made under other rules.")
    configuration_recorded: bool = Field(description="If false, no decision states the bound: see `notes`.")
    coverage: float
    label: str
    question_types: list[str] | None = Field(description="The certified ones, if it is by type.")
    notes: list[str]
    live_statement: str | None = Field(description="The bound in a live session, if one is certified.")
    own_bounds: dict[str, float] | None = Field(None, description="Those of single types of question.")
    served_error: ServedError | None = Field(description="From reviews. Null until there is one.")


class FastPathInfo(BaseModel):
    model: str = Field(description="`backbone`, `paraphraser`, or one of `aligners`.")
    name: FastPathName
    state: Literal["on", "failed", "off"] = Field(description="Unless it is on, the plain path runs.")
    detail: str


class Info(BaseModel):
    version: str
    notice: str
    profile: str
    gpu_note: str | None = Field(description="Why this machine's GPU is not used, if it has one.")
    backbone: str
    precision: str
    sampler: str = Field(
        description="`shared-prefix`; `generate` where that has no proof or is turned off; `remote`."
    )
    fast_paths: list[FastPathInfo]
    dialect: str | None = Field(description="What a model server takes, and whether its model thinks.")
    aligners: dict[str, str]
    paraphraser: str | None
    system_prompt: str
    samples: int
    answer_temperature: float
    temperature: float
    top_k: int
    top_p: float
    max_new_tokens: int
    method: MethodName
    policy: PolicyName
    signals: list[str] = Field(description="Those that the policy reads.")
    threshold: float
    risk_threshold: float | None = Field(description="Null under `paper`, or if it depends on the question.")
    calibration: CalibrationInfo | None
    deadline_seconds: float
    keep_frames: bool
    limits: dict[str, int]
