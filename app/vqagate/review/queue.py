"""Hands each reviewer the decisions of the sample, and draws a further one when they have had all."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from random import Random, SystemRandom
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, Select, exists, false, func, select

from vqagate.core.decision import Scope
from vqagate.core.errors import InputError
from vqagate.review.sample import CaseDecisions, configuration_to_sample, read_cases, read_drawn
from vqagate.review.strata import Case, Stratum, choose_next, covered_through
from vqagate.store.entries import ID_PATTERN, Time
from vqagate.store.queries import CONFIGURATION_UNINDEXED, IS_DRAWN, count_of_marks
from vqagate.store.schema import decisions, drawn, marks, turns
from vqagate.store.trail import AuditTrail

_LOCK = int.from_bytes(b"vqqueue")
_LEFT_WAITING = timedelta(minutes=10)


class QueueOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    configuration: str | None = Field(None, pattern=ID_PATTERN, description="By default, the last used.")
    scope: Scope = Field("new-cases", description="Evenly over the cases, or evenly over their decisions.")
    since: Time | None = Field(None, description="Only cases with a decision from then on.")
    second_opinions: bool = Field(True, description="First hand out what one other reviewer has marked.")


class Queue:
    def __init__(self, trail: AuditTrail, configuration_id: str | None, random: Random | None = None) -> None:
        self._trail, self._random = trail, random or SystemRandom()
        self._configuration_id = configuration_to_sample(trail, configuration_id)

    def unfinished(self, reviewer: str) -> list[str]:
        """What this reviewer was handed and has not marked, the skipped first."""
        with self._trail.reading() as connection:
            query = self._held(reviewer).order_by(turns.c.state != "skipped", drawn.c.position)
            return list(connection.scalars(query))

    def next_for(self, reviewer: str, options: QueueOptions) -> str | None:
        """The same decision until it is marked or skipped. None when nothing is left."""
        # Counting every case is the slow part, and decisions would wait for SQLite's one writer meanwhile.
        with self._trail.reading() as connection:
            cases = read_cases(self._configuration_id, connection)
        cases = {case: it for case, it in cases.items() if not options.since or it.latest >= options.since}
        with self._trail.writing() as connection:
            _lock(connection)
            held = self._held(reviewer).where(turns.c.state != "skipped").order_by(drawn.c.position)
            found: str | None = connection.scalar(held.limit(1))
            if found:
                return found
            found = self._drawn_for_others(reviewer, options, cases, connection)
            if found := found or self._draw(cases, options.scope, connection):
                connection.execute(turns.insert().values(decision_id=found, reviewer=reviewer, state="open"))
            return found

    def _drawn(self) -> Select[Any]:
        of_configuration = CONFIGURATION_UNINDEXED.in_([self._configuration_id])
        # `IS_DRAWN` repeats the join, and without it SQLite would read every decision.
        return select(drawn.c.decision_id).join_from(drawn, decisions).where(of_configuration, IS_DRAWN)

    def _held(self, reviewer: str) -> Select[Any]:
        with_turns = self._drawn().join(turns, turns.c.decision_id == drawn.c.decision_id)
        is_done_by_another = (turns.c.state == "skipped") & decisions.c.finding.is_not(None)
        return with_turns.where(turns.c.reviewer == reviewer, turns.c.state != "marked", ~is_done_by_another)

    def _drawn_for_others(
        self,
        reviewer: str,
        options: QueueOptions,
        cases: Mapping[Case, CaseDecisions],
        connection: Connection,
    ) -> str | None:
        turn = exists().where(turns.c.decision_id == drawn.c.decision_id)
        others = count_of_marks(marks.c.reviewer != reviewer)
        query = self._drawn().where(~turn.where(turns.c.reviewer == reviewer), others < 2)
        if not options.second_opinions:
            is_stale = drawn.c.time < datetime.now(UTC) - _LEFT_WAITING
            is_free = is_stale | turn.where(turns.c.state == "skipped")
            query = query.where(decisions.c.finding.is_(None), is_free)
        if not (free := set(connection.scalars(query))):
            return None
        sample = read_drawn(self._configuration_id, connection)
        return next(
            (it.decision_id for it in sample if it.decision_id in free and it.stratum.case in cases), None
        )

    def _draw(self, cases: Mapping[Case, CaseDecisions], scope: Scope, connection: Connection) -> str | None:
        sample = read_drawn(self._configuration_id, connection)
        last_numbers = {case: of_case.last for case, of_case in cases.items()}
        while (chosen := choose_next(last_numbers, sample, scope, self._random)) is not None:
            if not isinstance(chosen, Stratum):
                chosen = cases[chosen].stratum_after(covered_through(sample).get(chosen, 0), connection)
            taken = select(decisions.c.number).join_from(drawn, decisions)
            left = select(decisions.c.number).where(
                cases[chosen.case].between(chosen.first, chosen.last),
                decisions.c.number.not_in(taken.where(drawn.c.stratum_last == chosen.last).correlate(None)),
            )
            if numbers := sorted(connection.scalars(left)):
                return _add(self._random.choice(numbers), chosen, connection)
            del last_numbers[chosen.case]  # it has been erased meanwhile
        return None


def skip(trail: AuditTrail, decision_id: str, reviewer: str) -> None:
    own = turns.update().filter_by(decision_id=decision_id, reviewer=reviewer)
    with trail.writing() as connection:
        if not connection.execute(own.where(turns.c.state != "marked").values(state="skipped")).rowcount:
            raise InputError("not_in_queue", "The queue is not waiting for your mark on this decision.")


def _add(number: int, stratum: Stratum, connection: Connection) -> str:
    decision_id: str = connection.execute(select(decisions.c.id).filter_by(number=number)).scalar_one()
    row = {f"stratum_{name}": getattr(stratum, name) for name in ("first", "last", "size", "served")}
    position = (connection.scalar(select(func.max(drawn.c.position))) or 0) + 1
    row |= {"decision_id": decision_id, "position": position, "time": datetime.now(UTC)}
    connection.execute(drawn.insert(), row)
    return decision_id


def _lock(connection: Connection) -> None:
    """Two draws at once could give one case two strata that overlap."""
    if connection.dialect.name == "sqlite":
        connection.execute(drawn.update().where(false()).values(position=0))
    else:
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
