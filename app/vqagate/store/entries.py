"""What goes into the store, and what comes out."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from vqagate.limits import MAX_CASE_CHARS
from vqagate.store.cases import case_name

Verdict = Literal["right", "wrong", "unsure"]
Finding = Literal[Verdict, "disputed", "unreviewed"]
MAX_PAGE = 200
ID_PATTERN = "^[0-9a-f]{1,32}$"
# For what people type. PostgreSQL's text holds no NUL.
ONE_LINE = r"^[^\x00-\x1f\x7f]*$"


def in_utc(time: datetime) -> datetime:
    """SQLite keeps no time zone, so every time is kept and compared in UTC."""
    try:
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("The time is out of range") from None


Time = Annotated[datetime, AfterValidator(in_utc)]


def _now() -> datetime:
    return datetime.now(UTC)


def configuration_id(description: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:12]


class Entry(BaseModel):
    id: str
    time: Time = Field(default_factory=_now)
    route: str
    caller: str | None = Field(None, description="The first 8 digits of the SHA-256 of the caller's key.")
    case: Annotated[str, AfterValidator(case_name)] | None = None
    frame_sha256: str | None = Field(None, description="Of the image file as it was sent.")
    frame_index: int | None = None
    question: str
    evidence: dict[str, Any] | None = Field(description="All that the models gave, as a run's row holds it.")
    signals: dict[str, Any]
    reply: dict[str, Any] = Field(description="The decision as the caller got it.")
    configuration: dict[str, Any]
    bound: str | None = Field(None, description="The one of the promise that covers it: `all`, or a type.")


class HumanReview(BaseModel):
    time: Time = Field(default_factory=_now)
    reviewer: str | None = Field(None, description="The first 8 digits of the SHA-256 of their key.")
    reviewer_name: str | None = None
    verdict: Verdict | None
    reference: str | None = None
    type: str | None = None


class Stored(Entry):
    configuration_id: str
    finding: Finding | None = Field(description="What its marks come to. Null if the model was not asked.")
    review: HumanReview | None = Field(description="The mark or the settlement whose notes are in force.")
    has_frame: bool


class ConfigurationUse(BaseModel):
    id: str
    description: dict[str, Any]
    decisions: int = Field(description="Those in which the model answered.")
    reviewed: int
    last_used: Time


class Selection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    decision: Literal["answer", "abstain"] | None = None
    reason: str | None = Field(None, pattern="^[a-z0-9_]{1,40}$", description="The first one.")
    verdict: Literal[Finding, "reviewed", "unmarked_by_me"] | None = Field(
        None, description="A decision's `finding`. `reviewed` is any but `unreviewed`."
    )
    in_sample: bool | Literal["monitor"] | None = Field(
        None, description="Whether the queue has drawn it. `monitor` is the part that checks the promise."
    )
    configuration: str | None = Field(None, pattern=ID_PATTERN)
    calibration: str | None = Field(
        None, pattern=ID_PATTERN, description="Its digest, outside live sessions."
    )
    bound: str | None = Field(None, max_length=200, pattern=ONE_LINE)
    case: str | None = Field(None, max_length=MAX_CASE_CHARS, pattern=ONE_LINE)
    since: Time | None = None
    until: Time | None = None


class Filter(Selection):
    """One page of a selection."""

    order: Literal["newest", "oldest", "random"] = "newest"
    after: str | None = Field(None, pattern=ID_PATTERN, description="The id that ended the previous page.")
    limit: int = Field(50, ge=1, le=MAX_PAGE)
