"""The replies that describe the service."""

from typing import Literal

from pydantic import BaseModel, Field

from vqagate.core.backbone import FastPathName
from vqagate.core.decision import Answerer, MethodName, Scope
from vqagate.core.policy import PolicyName
from vqagate.review.health import ServedError


class Status(BaseModel):
    status: Literal["alive", "ready"]


class CalibrationInfo(BaseModel):
    answered_by: Answerer = Field(description="The model whose answers it covers.")
    max_risk: float | None = Field(description="Null, like `confidence`, while the bound does not hold.")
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
    served_error: ServedError | None = Field(description="The worst of `bounds`. Null until a review.")
    bounds: list[ServedError] = Field(description="How each bound of the promise stands.")


class FastPathInfo(BaseModel):
    model: str = Field(description="`backbone`, `specialist`, `paraphraser`, or one of `aligners`.")
    name: FastPathName
    state: Literal["on", "failed", "off"] = Field(description="Unless it is on, the plain path runs.")
    detail: str


class SpecialistInfo(BaseModel):
    backbone: str
    precision: str
    policy: PolicyName
    checks: list[str]
    detects: list[str] = Field(description="The things about which it checks the general model.")


class Info(BaseModel):
    version: str
    notice: str
    profile: str
    gpu_note: str | None = Field(description="Why this machine's GPU is not used, if it has one.")
    backbone: str
    specialist: SpecialistInfo | None = Field(
        description="With one, the other fields are of the general model."
    )
    precision: str
    sampler: str = Field(
        description="`shared-prefix`; `generate` where that has no proof or is turned off; `remote`."
    )
    fast_paths: list[FastPathInfo]
    dialect: str | None = Field(description="What a model server takes, and whether its model thinks.")
    gives_odds: bool = Field(
        description="If not, the samples alone decide on a yes, a no, a place or a count."
    )
    min_odds: float
    withhold: list[str]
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
    checks: dict[str, list[str]] = Field(
        description="By route, what an answer must pass with this backbone. One that cannot run withholds it."
    )
    signals: list[str] = Field(description="Those that the policy reads.")
    threshold: float
    risk_threshold: float | None = Field(description="Null under `paper`, or if it depends on the question.")
    calibration: CalibrationInfo | None
    deadline_seconds: float
    keep_frames: bool
    limits: dict[str, int]
