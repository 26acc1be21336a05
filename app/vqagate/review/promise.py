"""Whether the gate is keeping its promise, and what the reviewers have left to do."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from vqagate.core.decision import Certificate, Scope
from vqagate.data.calibration_file import Calibration
from vqagate.review.agreement import Agreement, count_disputes, read_agreements
from vqagate.review.monitor import ServedError, watch_sample
from vqagate.review.reviewer import Reviewer
from vqagate.review.reviews_needed import ReviewsNeeded, reviews_needed
from vqagate.review.sample import count_cases, read_sample
from vqagate.review.strata import Drawn, Finding
from vqagate.store import AuditTrail
from vqagate.store.entries import ID_PATTERN

State = Literal["kept", "broken", "open"]


class PromiseQuery(BaseModel):
    """What is left out is the certificate's, or else 10% at 95% for new cases."""

    model_config = ConfigDict(extra="forbid")

    configuration: str | None = Field(None, pattern=ID_PATTERN, description="By default, the last used.")
    max_risk: float | None = Field(None, ge=0.005, le=0.995)
    confidence: float | None = Field(None, ge=0.5, le=0.9999)
    scope: Scope | None = None


@dataclass(frozen=True)
class Bound:
    max_risk: float = 0.1
    confidence: float = 0.95
    scope: Scope = "new-cases"


class Progress(BaseModel):
    decisions: int = Field(description="Those in which the model answered.")
    cases: int = Field(description="Decisions without a case count as one for each day (UTC).")
    cases_in_sample: int
    findings: dict[Finding, int] = Field(description="Of the sample. All but `right` count against the gate.")


class Promise(BaseModel):
    configuration: str
    reviewer: str = Field(description="The digits of your key.")
    names: dict[str, str] = Field(description="Of the reviewers whose keys have one, by the keys' digits.")
    certificate: Certificate | None = Field(description="If this configuration has the one in use.")
    certificate_broken: bool = Field(description="The alarm, which reads all marks until there is a sample.")
    has_stricter_bounds: bool = Field(description="For some types of question. They are not checked here.")
    bound: Bound
    state: State = Field(description="Whether the sample shows the bound, refutes it, or cannot tell yet.")
    served_error: ServedError | None
    needed: ReviewsNeeded | None = Field(description="Only while the state is open.")
    progress: Progress
    agreements: list[Agreement]
    disputes: int


def read_promise(
    trail: AuditTrail,
    query: PromiseQuery,
    configuration: str,
    read_together: Collection[str],
    calibration: Calibration | None,
    is_alarm_on: bool,
    reviewer: Reviewer,
) -> Promise:
    """`read_together` holds the configuration, and all others that have served under its calibration."""
    certificate = calibration.certificate if calibration else None
    stated = certificate.model_dump(exclude={"statement"}, exclude_none=True) if certificate else {}
    bound = Bound(**stated | query.model_dump(exclude={"configuration"}, exclude_none=True))
    per_case = bool(calibration and calibration.per_case and bound.scope == "new-cases")
    sample = read_sample(trail, read_together, up_to_now=False)
    sizes, served = count_cases(trail, read_together)
    error = watch_sample(sample, bound.max_risk, bound.confidence, bound.scope, per_case)
    state, needed = _state(error, bound), None
    if state == "open":
        share, so_far = served.total() / max(1, sizes.total()), error.estimate if error else 0.0
        needed = reviews_needed(
            sizes, sample, share, so_far, bound.max_risk, 1 - bound.confidence, bound.scope
        )
    return Promise(
        configuration=configuration,
        reviewer=reviewer.name,
        names=reviewer.names(),
        certificate=certificate,
        certificate_broken=is_alarm_on,
        has_stricter_bounds=bool(calibration and calibration.own_bounds),
        bound=bound,
        state=state,
        served_error=error,
        needed=needed,
        progress=_progress(sizes.total(), len(sizes), read_sample(trail, read_together, up_to_now=True)),
        agreements=read_agreements(trail, read_together),
        disputes=count_disputes(trail, read_together),
    )


def _state(error: ServedError | None, bound: Bound) -> State:
    if error and error.is_broken:
        return "broken"
    return "kept" if error and round(error.upper, 6) <= bound.max_risk else "open"


def _progress(decisions: int, cases: int, sample: list[Drawn]) -> Progress:
    counts = Counter(each.finding for each in sample)
    return Progress(
        decisions=decisions,
        cases=cases,
        cases_in_sample=len({each.stratum.case for each in sample}),
        findings={name: counts[name] for name in get_args(Finding)},
    )
