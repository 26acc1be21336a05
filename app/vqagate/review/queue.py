"""Hands each reviewer the decisions that are drawn, and draws further ones when they have had all."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, Select, exists, false, func, literal, select

from vqagate.calibration.sample import SAMPLE_SIZE
from vqagate.core.errors import InputError
from vqagate.review.operations import Operation, read_operations
from vqagate.review.sample import Purpose, for_a_calibration, for_the_monitor, one_of_the_rest
from vqagate.store.entries import ID_PATTERN, Time
from vqagate.store.queries import CONFIGURATION_UNINDEXED, IS_DRAWN, count_of_marks
from vqagate.store.schema import decisions, drawn, marks, turns
from vqagate.store.trail import AuditTrail

_LOCK = int.from_bytes(b"vqqueue")
_LEFT_WAITING = timedelta(minutes=10)
# Decisions, each with what the table `drawn` is to say of it.
_Draw = list[tuple[list[str], dict[str, Any]]]


class QueueOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    configuration: str | None = Field(
        None, pattern=ID_PATTERN, description="By default, those under the promise, or else the last used."
    )
    purpose: Purpose | None = Field(None, description="By default, `check` while a promise is in force.")
    since: Time | None = Field(None, description="Only cases with a decision from then on.")
    second_opinions: bool = Field(True, description="First hand out what one other reviewer has marked.")


class Queue:
    def __init__(self, trail: AuditTrail, configuration_ids: Collection[str]) -> None:
        self._trail, self._configuration_ids = trail, configuration_ids

    def unfinished(self, reviewer: str) -> list[str]:
        """What this reviewer was handed and has not marked, the skipped first."""
        with self._trail.reading() as connection:
            query = self._held(reviewer).order_by(None).order_by(turns.c.state != "skipped", drawn.c.time)
            return list(connection.scalars(query))

    def next_for(self, reviewer: str, options: QueueOptions) -> str | None:
        """The same decision until it is marked or skipped. None when every decision has been drawn."""
        # Reading is the slow part, and decisions would wait for SQLite's one writer meanwhile.
        with self._trail.reading() as connection:
            operations = read_operations(self._configuration_ids, connection)
        early = [each for each in operations if options.since and each.latest < options.since]
        passed_over = {seen.id for each in early for seen in each.seen}
        marked = {seen.id for each in operations for seen in each.seen if seen.is_marked}
        if found := self._hand_out(reviewer, options, passed_over):
            return found
        for draw in self._draws([it for it in operations if it not in early], options.purpose):
            self._add(draw)
            is_done = all(marked.issuperset(ids) for ids, _ in draw)
            if not is_done and (found := self._hand_out(reviewer, options, passed_over)):
                return found
        return self._hand_out(reviewer, options, passed_over)

    def _draws(self, operations: Sequence[Operation], purpose: Purpose | None) -> Iterator[_Draw]:
        """The monitor gains most from further operations, and a calibration only from finished ones."""
        monitored, draw = {"is_monitored": True}, list[str]()
        for operation in operations if purpose == "check" else ():
            with self._trail.reading() as connection:
                draw += for_the_monitor(operation, connection)
            # Small operations are taken together, so that a few early errors are weighed with the rest.
            if draw and (len(draw) >= SAMPLE_SIZE or operation is operations[-1]):
                yield [(draw, monitored)]
                draw = []
        for operation in operations:
            with self._trail.reading() as connection:
                needed = for_a_calibration(operation, connection)
                sample = for_the_monitor(operation, connection) if purpose != "check" else []
            if needed or sample:
                yield [(needed, {"drawn_through": operation.last}), (sample, monitored)]
        for operation in operations:
            with self._trail.reading() as connection:
                rest = one_of_the_rest(operation, connection)
            if rest:
                yield [(rest, {})]

    def _add(self, draw: _Draw) -> None:
        """A decision that is drawn already keeps its place, and one that was erased meanwhile gets none."""
        with self._trail.writing() as connection:
            _lock(connection)
            position = (connection.scalar(select(func.max(drawn.c.position))) or 0) + 1
            row = decisions.c.id, literal(position), literal(datetime.now(UTC), drawn.c.time.type)
            for ids, fields in draw:
                new = select(*row).where(decisions.c.id.in_(ids), ~IS_DRAWN)
                connection.execute(drawn.insert().from_select(["decision_id", "position", "time"], new))
                if fields:
                    connection.execute(drawn.update().where(drawn.c.decision_id.in_(ids)).values(fields))

    def _hand_out(self, reviewer: str, options: QueueOptions, passed_over: Collection[str]) -> str | None:
        with self._trail.writing() as connection:
            _lock(connection)
            found: str | None = connection.scalar(self._held(reviewer).where(turns.c.state != "skipped"))
            if found:
                return found
            free = connection.scalars(self._free(reviewer, options.second_opinions)).all()
            if found := next((each for each in free if each not in passed_over), None):
                connection.execute(turns.insert().values(decision_id=found, reviewer=reviewer, state="open"))
                connection.execute(drawn.update().filter_by(decision_id=found).values(time=datetime.now(UTC)))
            return found

    def _drawn(self) -> Select[Any]:
        """Those of one draw come by their lots, so their order tells nothing of what the gate did."""
        of_configuration = CONFIGURATION_UNINDEXED.in_(self._configuration_ids)
        # `IS_DRAWN` repeats the join, and without it SQLite would read every decision.
        query = select(drawn.c.decision_id).join_from(drawn, decisions).where(of_configuration, IS_DRAWN)
        return query.order_by(drawn.c.position, drawn.c.decision_id)

    def _held(self, reviewer: str) -> Select[Any]:
        with_turns = self._drawn().join(turns, turns.c.decision_id == drawn.c.decision_id)
        is_done_by_another = (turns.c.state == "skipped") & decisions.c.finding.is_not(None)
        return with_turns.where(turns.c.reviewer == reviewer, turns.c.state != "marked", ~is_done_by_another)

    def _free(self, reviewer: str, second_opinions: bool) -> Select[Any]:
        turn = exists().where(turns.c.decision_id == drawn.c.decision_id)
        query = self._drawn().where(~turn.where(turns.c.reviewer == reviewer))
        if second_opinions:
            own, others = (
                count_of_marks(it) for it in (marks.c.reviewer == reviewer, marks.c.reviewer != reviewer)
            )
            return query.where(decisions.c.finding.is_(None) | ((own == 0) & (others < 2)))
        is_stale = drawn.c.time < datetime.now(UTC) - _LEFT_WAITING
        return query.where(decisions.c.finding.is_(None), is_stale | ~turn.where(turns.c.state != "skipped"))


def skip(trail: AuditTrail, decision_id: str, reviewer: str) -> None:
    own = turns.update().filter_by(decision_id=decision_id, reviewer=reviewer)
    with trail.writing() as connection:
        if not connection.execute(own.where(turns.c.state != "marked").values(state="skipped")).rowcount:
            raise InputError("not_in_queue", "The queue is not waiting for your mark on this decision.")


def _lock(connection: Connection) -> None:
    """Two reviewers who ask at once would each take one decision for free."""
    if connection.dialect.name == "sqlite":
        connection.execute(drawn.update().where(false()).values(position=0))
    else:
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
