"""Reads the queue's sample, and the cases that it is drawn from."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Date, Row, and_, cast, exists, func, select

from vqagate.core.decision import Scope
from vqagate.core.errors import InputError
from vqagate.review.strata import Case, Drawn, Finding, Stratum, covered_through
from vqagate.store.entries import in_utc
from vqagate.store.queries import CONFIGURATION_UNINDEXED, IS_REVIEWABLE, IS_REVIEWED, IS_SERVED
from vqagate.store.schema import configurations, decisions, drawn, turns
from vqagate.store.trail import AuditTrail

_NEVER = datetime.min.replace(tzinfo=UTC)
_COUNT_SERVED = func.count(func.nullif(decisions.c.outcome, "abstain"))


@dataclass
class CaseDecisions:
    """One case's decisions that have an answer, in one configuration."""

    configuration_id: str
    case: Case
    size: int = 0
    served: int = 0
    last: int = 0
    latest: datetime = _NEVER
    spellings: list[str] = field(default_factory=list)

    def between(self, first: int, last: int) -> ColumnElement[bool]:
        if isinstance(self.case, date):
            start = datetime.combine(self.case, time(), UTC)
            in_day = (decisions.c.time >= start) & (decisions.c.time < start + timedelta(1))
            in_case: ColumnElement[bool] = decisions.c.case_id.is_(None) & in_day
        else:
            in_case = decisions.c.case_id.in_(self.spellings)
        of_configuration = decisions.c.configuration_id == self.configuration_id
        # With a plain range of numbers, SQLite would read all rows in it, of whatever case.
        return and_(of_configuration, in_case, (decisions.c.number + 0).between(first, last), IS_REVIEWABLE)

    def stratum_after(self, number: int, connection: Connection) -> Stratum:
        found = select(func.count(), _COUNT_SERVED)
        size, served = connection.execute(found.where(self.between(number + 1, self.last))).one()
        return Stratum(self.case, number + 1, self.last, size, served)


def read_cases(configuration_id: str, connection: Connection) -> dict[Case, CaseDecisions]:
    is_sqlite = connection.dialect.name == "sqlite"
    day = func.date(decisions.c.time) if is_sqlite else cast(func.timezone("UTC", decisions.c.time), Date)
    figures = func.count(), _COUNT_SERVED, func.max(decisions.c.number)
    cases: dict[Case, CaseDecisions] = {}
    for is_named, key in [(True, decisions.c.case_id.label("key")), (False, day.label("key"))]:
        query = (
            select(key, *figures, func.max(decisions.c.time))
            .where(decisions.c.configuration_id == configuration_id, IS_REVIEWABLE)
            .where(decisions.c.case_id.is_not(None) if is_named else decisions.c.case_id.is_(None))
            .group_by(key)
        )
        for name, size, served, last, latest in connection.execute(query):
            case = str(name).casefold() if is_named else date.fromisoformat(str(name))
            of_case = cases.setdefault(case, CaseDecisions(configuration_id, case))
            of_case.size, of_case.served = of_case.size + size, of_case.served + served
            of_case.last, of_case.latest = max(of_case.last, last), max(of_case.latest, in_utc(latest))
            of_case.spellings += [str(name)] if is_named else []
    return cases


def read_drawn(configuration_id: str, connection: Connection) -> list[Drawn]:
    """In the order of drawing."""
    was_seen = exists().where(turns.c.decision_id == drawn.c.decision_id, turns.c.state != "open")
    query = (
        select(drawn, decisions.c.case_id, decisions.c.time.label("decided"), decisions.c.finding)
        .add_columns(IS_SERVED.label("served"), was_seen.label("was_seen"))
        .join_from(drawn, decisions)
        .where(CONFIGURATION_UNINDEXED.in_([configuration_id]))
        .order_by(drawn.c.position)
    )
    rows = connection.execute(query)
    return [Drawn(row.decision_id, _stratum(row), bool(row.served), _finding(row)) for row in rows]


def _case(row: Row[*tuple[Any, ...]]) -> Case:
    return in_utc(row.decided).date() if row.case_id is None else str(row.case_id).casefold()


def _stratum(row: Row[Any]) -> Stratum:
    return Stratum(_case(row), row.stratum_first, row.stratum_last, row.stratum_size, row.stratum_served)


def _finding(row: Row[Any]) -> Finding:
    return row.finding or ("skipped" if row.was_seen else "waiting")


def read_sample(trail: AuditTrail, configuration_ids: Collection[str], up_to_now: bool) -> list[Drawn]:
    """It stands for all decisions of its cases.

    Without `up_to_now` it ends at the last draw that has been dealt with. Figures that moved with the
    decision on a reviewer's screen would tell whether the gate served it.
    """
    sample: list[Drawn] = []
    with trail.reading() as connection:
        for configuration_id in configuration_ids:
            found = read_drawn(configuration_id, connection)
            while found and not up_to_now and found[-1].finding == "waiting":
                found.pop()
            sample += [*found, *_latecomers(configuration_id, found, connection)] if found else []
    return sample


def _latecomers(configuration_id: str, sample: list[Drawn], connection: Connection) -> list[Drawn]:
    """A case's end may be worse than its start, so one of its later decisions waits in the place of all."""
    cases, waiting = read_cases(configuration_id, connection), []
    for case, through in covered_through(sample).items():
        if (of_case := cases.get(case)) and of_case.last > through:
            # Ids are random, so the lowest is a fair draw that needs no write.
            later = of_case.between(through + 1, of_case.last)
            lowest = select(decisions.c.id, IS_SERVED, decisions.c.finding).where(later)
            if found := connection.execute(lowest.order_by(decisions.c.id.concat("")).limit(1)).first():
                stratum = of_case.stratum_after(through, connection)
                waiting.append(Drawn(found[0], stratum, bool(found[1]), found.finding or "waiting"))
    return waiting


def read_marks_by_hand(
    trail: AuditTrail, configuration_ids: Collection[str], scope: Scope
) -> tuple[list[Drawn], bool]:
    """The served answers that have a mark, as if they had been drawn, and whether none is without one."""
    query = (
        select(decisions.c.id, decisions.c.case_id, decisions.c.time.label("decided"), decisions.c.finding)
        .where(IS_REVIEWED, IS_SERVED, CONFIGURATION_UNINDEXED.in_(configuration_ids))
        .order_by(decisions.c.number)
    )
    with trail.reading() as connection:
        rows = connection.execute(query).all()
    if not rows:
        return [], False
    sizes, served = count_cases(trail, configuration_ids)
    is_complete = len(rows) == served.total()
    if scope == "these-cases":
        together = Stratum("", 0, 0, len(rows), len(rows))
        return [Drawn(row.id, together, True, row.finding) for row in rows], is_complete
    strata = {case: Stratum(case, 0, 0, served[case], served[case]) for case in map(_case, rows)}
    marked = [Drawn(row.id, strata[_case(row)], True, row.finding) for row in rows if served[_case(row)]]
    # A case weighs by the share of it that was served, so one entry stands for all that it withheld.
    withheld = (Stratum(case, 0, 0, size, 0) for case, size in (sizes - served).items() if case in strata)
    return [*marked, *(Drawn("", each, False, "right") for each in withheld)], is_complete


def count_cases(trail: AuditTrail, configuration_ids: Collection[str]) -> tuple[Counter[Case], Counter[Case]]:
    """Each case's decisions that have an answer, and those of them that were served."""
    sizes, served = Counter[Case](), Counter[Case]()
    with trail.reading() as connection:
        for configuration_id in configuration_ids:
            for case, of_case in read_cases(configuration_id, connection).items():
                sizes[case] += of_case.size
                served[case] += of_case.served
    return sizes, served


def sampled_configurations(trail: AuditTrail) -> dict[str, dict[str, Any]]:
    """The last used first, but those of /v1/score at the end.

    A live session records only its changes, which are no fair sample.
    """
    of_it = decisions.c.configuration_id == configurations.c.id
    last = select(func.max(decisions.c.number)).where(of_it).scalar_subquery()
    with trail.reading() as connection:
        rows = connection.execute(select(configurations).where(last.is_not(None)).order_by(last.desc()))
        in_order = sorted(rows, key=lambda row: "backbone" not in row.description)
        return {row.id: row.description for row in in_order if "live" not in row.description}


def configuration_to_sample(trail: AuditTrail, wanted: str | None) -> str:
    """Without a name, the last used."""
    if found := next((each for each in sampled_configurations(trail) if wanted in {None, each}), None):
        return found
    raise InputError(
        "nothing_to_sample", "There are no decisions to draw from. A live session's are no fair sample."
    )


def certified_configurations(trail: AuditTrail, calibration: object) -> list[str]:
    """Those under the calibration with that digest. One without a backbone gates answers made elsewhere."""
    described = sampled_configurations(trail).items()
    return sorted(id for id, it in described if it.get("calibration") == calibration and "backbone" in it)
