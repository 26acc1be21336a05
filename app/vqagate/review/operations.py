"""The operations on record, with what reviewers have done in each. The queue, monitor and export read it."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

from sqlalchemy import ColumnElement, Connection, Date, cast, exists, func, select

from vqagate.store.entries import in_utc
from vqagate.store.queries import CONFIGURATION_UNINDEXED, IS_REVIEWABLE, IS_SERVED
from vqagate.store.schema import configurations, decisions, drawn, marks, turns

# A case's name without its capitals, or the day (UTC) of decisions that name none.
Case = str | date
Finding = Literal["right", "wrong", "unsure", "disputed", "skipped", "waiting"]
_QUIET = timedelta(hours=1)


@dataclass(frozen=True)
class Seen:
    """A decision that is drawn or marked. The last two fields are those of the table `drawn`."""

    id: str
    bound: str | None
    is_served: bool
    finding: Finding
    is_drawn: bool
    is_monitored: bool
    drawn_through: int

    @property
    def is_marked(self) -> bool:
        return self.finding not in {"skipped", "waiting"}


@dataclass(eq=False)
class Operation:
    """One case's decisions that have an answer."""

    case: Case
    configuration_ids: Collection[str]
    spellings: set[str] = field(default_factory=set)
    size: int = 0
    served: Counter[str | None] = field(default_factory=Counter)  # by bound
    last: int = 0  # the number of its last decision
    latest: datetime = field(default=datetime.min.replace(tzinfo=UTC))
    seen: list[Seen] = field(default_factory=list)

    @property
    def is_named(self) -> bool:
        return isinstance(self.case, str)

    @property
    def is_begun(self) -> bool:
        return any(each.is_drawn for each in self.seen)

    @property
    def holds(self) -> ColumnElement[bool]:
        in_case: ColumnElement[bool] = decisions.c.case_id.in_(self.spellings)
        if isinstance(self.case, date):
            start = datetime.combine(self.case, time(), UTC)
            in_day = (decisions.c.time >= start) & (decisions.c.time < start + timedelta(1))
            in_case = decisions.c.case_id.is_(None) & in_day
        return decisions.c.configuration_id.in_(self.configuration_ids) & in_case & IS_REVIEWABLE


def read_operations(configuration_ids: Collection[str], connection: Connection) -> list[Operation]:
    """In the queue's order, where no mark has a say: at random, the begun first and the running last."""
    is_sqlite = connection.dialect.name == "sqlite"
    day = func.date(decisions.c.time) if is_sqlite else cast(func.timezone("UTC", decisions.c.time), Date)
    figures = func.count(), func.max(decisions.c.number), func.max(decisions.c.time)
    found: dict[Case, Operation] = {}
    for is_named, key in [(True, decisions.c.case_id.label("key")), (False, day.label("key"))]:
        groups = key, decisions.c.bound, decisions.c.outcome
        query = (
            select(*groups, *figures)
            .where(decisions.c.configuration_id.in_(configuration_ids), IS_REVIEWABLE)
            .where(decisions.c.case_id.is_not(None) if is_named else decisions.c.case_id.is_(None))
            .group_by(*groups)
        )
        for name, bound, outcome, size, last, latest in connection.execute(query):
            case = str(name).casefold() if is_named else date.fromisoformat(str(name))
            operation = found.setdefault(case, Operation(case, configuration_ids))
            operation.spellings.add(str(name))
            operation.size += size
            operation.served.update({bound: size} if outcome == "answer" else {})
            operation.last, operation.latest = (
                max(operation.last, last),
                max(operation.latest, in_utc(latest)),
            )
    for case, seen in _read_seen(configuration_ids, connection):
        if case in found:
            found[case].seen.append(seen)
    quiet_since = datetime.now(UTC) - _QUIET
    return sorted(
        found.values(), key=lambda it: (not it.is_begun, it.latest > quiet_since, _shuffled(it.case))
    )


def _shuffled(case: Case) -> bytes:
    return hashlib.sha256(str(case).encode(errors="replace")).digest()


def _read_seen(configuration_ids: Collection[str], connection: Connection) -> Iterable[tuple[Case, Seen]]:
    was_shown = exists().where(turns.c.decision_id == decisions.c.id, turns.c.state != "open")
    ids = select(drawn.alias().c.decision_id).union(select(marks.c.decision_id))
    query = (
        select(*decisions.c["id", "case_id", "time", "bound", "finding"], IS_SERVED.label("is_served"))
        .add_columns(*drawn.c["position", "is_monitored", "drawn_through"], was_shown.label("was_shown"))
        .outerjoin_from(decisions, drawn)
        .where(decisions.c.id.in_(ids), CONFIGURATION_UNINDEXED.in_(configuration_ids))
    )
    for row in connection.execute(query):
        if (is_drawn := row.position is not None) or row.finding:
            case = in_utc(row.time).date() if row.case_id is None else row.case_id.casefold()
            finding: Finding = row.finding or ("skipped" if row.was_shown else "waiting")
            draw = is_drawn, bool(row.is_monitored), row.drawn_through or 0
            yield case, Seen(row.id, row.bound, bool(row.is_served), finding, *draw)


def bounds_in(operations: Iterable[Operation]) -> list[str | None]:
    """Those that answers were served under. None stands for all, where no promise covered any."""
    return [*sorted({bound for each in operations for bound in each.served if bound})] or [None]


def sampled_configurations(connection: Connection) -> list[str]:
    """The last used first, but those of /v1/score at the end.

    A live session records only its changes, which are no fair sample.
    """
    of_it = decisions.c.configuration_id == configurations.c.id
    last = select(func.max(decisions.c.number)).where(of_it).scalar_subquery()
    rows = connection.execute(select(configurations).where(last.is_not(None)).order_by(last.desc()))
    in_order = sorted(rows, key=lambda row: "backbone" not in row.description)
    return [row.id for row in in_order if "live" not in row.description]
