"""Whether the gate is keeping its promise, the marks behind that, and what the reviewers have left to do."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from vqagate.calibration.monitor import State
from vqagate.calibration.promises import fewest_operations
from vqagate.config.calibration import CalibrationInUse
from vqagate.core.decision import Certificate
from vqagate.data.calibration_file import USUAL_CONFIDENCE, PromiseName
from vqagate.review.agreement import Agreement, read_agreements
from vqagate.review.certificate_watch import CertificateWatch
from vqagate.review.health import ServedError, gravest, served_errors
from vqagate.review.operations import Operation, Seen, bounds_in, read_operations
from vqagate.review.reviewer import Reviewer
from vqagate.review.sample import Purpose, reviews_left
from vqagate.store import AuditTrail, entries
from vqagate.store.entries import ID_PATTERN

_USUAL_BOUND = 0.1


class PromiseQuery(BaseModel):
    """With `max_risk` or `confidence`, it tries that bound in place of the promise. That stops nothing."""

    model_config = ConfigDict(extra="forbid")

    configuration: str | None = Field(
        None, pattern=ID_PATTERN, description="By default, those under the promise, or else the last used."
    )
    max_risk: float | None = Field(None, ge=0.005, le=0.995)
    confidence: float | None = Field(None, ge=0.5, le=0.9999)
    purpose: Purpose | None = Field(None, description="Of `needed`. By default, the queue's.")


@dataclass(frozen=True)
class Bound:
    max_risk: float
    confidence: float


class Tally(BaseModel):
    answers: Literal["sample", "served", "withheld"]
    filter: dict[str, str] = Field(description="With a `verdict`, it lists exactly that count's decisions.")
    findings: dict[entries.Finding, int]


class Needed(BaseModel):
    purpose: Purpose
    reviews: int = Field(description="Of decisions that are on record.")
    cases: int | None = Field(description="Yet to be recorded. Null if the error so far is too high for any.")
    fewest_cases: dict[str, int] = Field(description="For a calibration of every bound, by its promise.")


class Progress(BaseModel):
    decisions: int = Field(description="Those in which the model answered.")
    cases: int = Field(description="Decisions without a case count as one for each day (UTC).")
    cases_in_sample: int
    without_case: int = Field(description="Decisions.")


class Promise(BaseModel):
    configuration: str | None = Field(description="Null before the first decision.")
    reviewer: str = Field(description="The digits of your key.")
    names: dict[str, str] = Field(description="Of the reviewers whose keys have one, by the keys' digits.")
    certificate: Certificate | None = Field(description="If the promise in use covers this configuration.")
    certificate_broken: bool
    is_promised: bool = Field(description="`state` and `bounds` are the certificate's.")
    note: str | None = Field(description="Why the gate's calibration promises nothing here.")
    bound: Bound
    state: State = Field(description="That of `served_error`.")
    served_error: ServedError = Field(description="The one of `bounds` that stands worst.")
    bounds: list[ServedError]
    tallies: list[Tally]
    waiting_for_you: int = Field(description="In the queue. The tallies leave them out, as the list does.")
    needed: Needed
    progress: Progress
    agreements: list[Agreement]
    disputes: int


@dataclass(frozen=True)
class Subject:
    """The configurations that are reviewed together, the last used first."""

    configuration_ids: list[str]
    watch: CertificateWatch | None = None  # if the promise in use covers them
    note: str | None = None

    @property
    def promise(self) -> CalibrationInUse | None:
        return self.watch.promise if self.watch else None

    @property
    def purpose(self) -> Purpose:
        return "check" if self.watch and not self.watch.is_broken else "calibrate"


def read_promise(trail: AuditTrail, query: PromiseQuery, subject: Subject, reviewer: Reviewer) -> Promise:
    ids, watch, promise = subject.configuration_ids, subject.watch, subject.promise
    stated = promise.certificate if promise else None
    bound = Bound(
        query.max_risk or (stated.max_risk if stated else _USUAL_BOUND),
        query.confidence or (stated and stated.confidence) or USUAL_CONFIDENCE,
    )
    if watch:
        operations, bounds = watch.update(), watch.bounds
    else:
        with trail.reading() as connection:
            operations = read_operations(ids, connection)
    if not (is_promised := bool(watch and not query.max_risk and not query.confidence)):
        tried = dict.fromkeys(bounds_in(operations), bound.max_risk)
        bounds = served_errors(operations, tried, bound.confidence, {})
    purpose, name = query.purpose or subject.purpose, (promise and promise.file.promise) or "confident"
    with trail.reading() as connection:
        needed = _needed(operations, bounds, purpose, bound.confidence, name, connection)
    scope = {"calibration": promise.digest} if promise else {"configuration": ids[0]} if ids else {}
    awaited = reviewer.awaited(ids)
    disputed = {seen.id for each in operations for seen in each.seen if seen.finding == "disputed"}
    return Promise(
        configuration=next(iter(ids), None),
        reviewer=reviewer.name,
        names=reviewer.names(),
        certificate=stated,
        certificate_broken=bool(watch and watch.is_broken),
        is_promised=is_promised,
        note=subject.note,
        bound=bound,
        state=gravest(bounds).state,
        served_error=gravest(bounds),
        bounds=bounds,
        tallies=list(_tallies(operations, [each.bound for each in bounds], scope, awaited)),
        waiting_for_you=len(awaited),
        needed=needed,
        progress=_progress(operations),
        agreements=read_agreements(trail, ids),
        disputes=len(disputed - awaited),
    )


def _needed(
    operations: Sequence[Operation],
    bounds: Sequence[ServedError],
    purpose: Purpose,
    confidence: float,
    promise: PromiseName,
    connection: Connection,
) -> Needed:
    """The queue finishes the operations that it has begun, and then takes as many as the purpose lacks."""
    strictest, alpha = min(each.max_risk for each in bounds), (1 - confidence) / len(bounds)
    fewest = {"confident": fewest_operations(strictest, alpha), "average": fewest_operations(strictest, None)}
    if purpose == "check":
        wanted, cases = _to_check(operations, bounds)
    else:
        wanted, cases = operations[: fewest["confident"]], max(0, fewest[promise] - len(operations))
    taken = {*wanted, *(each for each in operations if each.is_begun)}
    reviews = sum(reviews_left(each, purpose, connection) for each in taken)
    return Needed(purpose=purpose, reviews=reviews, cases=cases, fewest_cases=fewest)


def _to_check(
    operations: Sequence[Operation], bounds: Sequence[ServedError]
) -> tuple[Sequence[Operation], int | None]:
    """Those on record that are wanted, and how many more."""
    wanted: list[Operation] = []
    lacking, is_hopeless = 0, False
    for bound in bounds:
        own = [each for each in operations if each.served[bound.bound]]
        if bound.state == "kept":
            wanted += own  # or the reviews would end, and a change for the worse go unseen
        elif bound.state == "open":
            wanted += own[: bound.operations_needed]
            lacking = max(lacking, (bound.operations_needed or 0) - len(own))
            is_hopeless |= bound.operations_needed is None
    return wanted, None if is_hopeless else lacking


def _tallies(
    operations: Sequence[Operation], bounds: Sequence[str | None], scope: dict[str, str], awaited: set[str]
) -> Iterator[Tally]:
    def findings(size: int, answers: Sequence[Seen]) -> dict[entries.Finding, int]:
        listed = Counter[str](it.finding for it in answers if it.is_marked and it.id not in awaited)
        listed["unreviewed"] = size - listed.total() - sum(it.id in awaited for it in answers)
        return {name: listed[name] for name in get_args(entries.Finding)}

    seen = [each for operation in operations for each in operation.seen]
    for bound in bounds:
        given = scope | {"decision": "answer"} | ({"bound": bound} if bound else {})
        served = [each for each in seen if each.is_served and each.bound == bound]
        sample, size = [it for it in served if it.is_monitored], sum(it.served[bound] for it in operations)
        yield Tally(
            answers="sample", filter=given | {"in_sample": "monitor"}, findings=findings(len(sample), sample)
        )
        yield Tally(answers="served", filter=given, findings=findings(size, served))
    size, withheld = (
        sum(it.size - it.served.total() for it in operations),
        [it for it in seen if not it.is_served],
    )
    yield Tally(answers="withheld", filter=scope | {"decision": "abstain"}, findings=findings(size, withheld))


def _progress(operations: Sequence[Operation]) -> Progress:
    return Progress(
        decisions=sum(each.size for each in operations),
        cases=len(operations),
        cases_in_sample=sum(each.is_begun for each in operations),
        without_case=sum(each.size for each in operations if not each.is_named),
    )
