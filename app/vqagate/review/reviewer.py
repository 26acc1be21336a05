"""The store as one reviewer may see it: nothing that would sway a mark which the queue is waiting for."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, RowMapping, Select, func, select

from vqagate.core.errors import InputError
from vqagate.review.marks import (
    History,
    Mark,
    Names,
    add_mark,
    add_settlement,
    can_be_settled,
    read_histories,
)
from vqagate.store import queries
from vqagate.store.entries import Filter, Finding, HumanReview, Selection, Stored, Time, Verdict
from vqagate.store.schema import decisions, reviews, turns
from vqagate.store.trail import AuditTrail


class OwnMark(BaseModel):
    mark: HumanReview | None = Field(description="Your own.")
    mark_number: int = Field(description="For `replaces`, when you change your mark.")


class Unblinded(Stored, OwnMark):
    """A decision with the gate's verdict, and with everybody's marks."""

    blind: Literal[False] = False
    other_marks: list[HumanReview]
    disputed: bool = Field(description="The marks differ, and nobody has settled that.")
    settled: bool = Field(description="`review` is a settlement.")
    can_be_settled: bool = Field(description="The verdicts or the corrections differ, or it is settled.")
    last_review_number: int = Field(description="For `replaces`, when you settle.")
    in_sample: bool


class Blinded(OwnMark):
    """A decision without anything that the gate or another reviewer made of it."""

    blind: Literal[True] = True
    id: str
    time: Time
    case: str | None
    frame_sha256: str | None
    frame_index: int | None
    has_frame: bool
    question: str
    answer: str
    skipped: bool


class Counts(BaseModel):
    decisions: int = Field(description="The rows of all pages of the list.")
    reviewed: int = Field(description="Those that have a mark, which an export holds.")
    findings: dict[Finding, int] = Field(description="Of the reviewed.")
    configurations: list[str] = Field(description="Those that the reviewed belong to.")
    waiting_for_you: int = Field(description="In the queue. No list shows them, whatever its filter.")


class Reviewer:
    """`name` is the digits of the reviewer's key, and empty where there are no keys."""

    def __init__(self, trail: AuditTrail, name: str | None, names: Names | None = None) -> None:
        self._trail, self.name, self._names = trail, name or "", names or {}
        # By number, which every index holds, so that counting the others need not read their rows.
        own = select(decisions.c.number).join(turns).where(turns.c.reviewer == self.name).correlate(None)
        is_skipped = turns.c.state == "skipped"
        self._is_skipped = decisions.c.number.in_(own.where(is_skipped))
        # What was skipped stops waiting once somebody has marked it.
        is_awaited = (turns.c.state == "open") | (is_skipped & decisions.c.finding.is_(None))
        self._is_blind = decisions.c.number.in_(own.where(is_awaited))

    def find(self, wanted: Filter) -> list[Unblinded]:
        """A decision that waits for this reviewer is left out, because a filter would give it away."""
        with self._trail.reading() as connection:
            query = self._decisions(connection).where(*self._listed(wanted, connection))
            rows = connection.execute(queries.paged(query, wanted, connection)).mappings().all()
            histories = read_histories(connection, [row["id"] for row in rows], self._names)
        return [self._unblinded(row, histories[row["id"]]) for row in rows]

    def count(self, wanted: Selection) -> Counts:
        counted = select(func.count()).select_from(decisions)
        groups = decisions.c.finding, queries.CONFIGURATION_UNINDEXED.label("configuration")
        with self._trail.reading() as connection:
            listed = counted.where(*self._listed(wanted, connection))
            reviewed = listed.add_columns(*groups).where(queries.IS_REVIEWED).group_by(*groups)
            rows, total = connection.execute(reviewed).all(), connection.execute(listed).scalar_one()
            waiting = connection.execute(counted.where(self._is_blind)).scalar_one()
        findings = Counter(dict.fromkeys([*get_args(Verdict), "disputed"], 0))
        for count, finding, _ in rows:
            findings[finding] += count
        return Counts(
            decisions=total,
            reviewed=findings.total(),
            findings=findings,
            configurations=sorted({row.configuration for row in rows}),
            waiting_for_you=waiting,
        )

    def awaited(self, configuration_ids: Collection[str]) -> set[str]:
        """The decisions that no list shows to this reviewer."""
        of_configurations = queries.CONFIGURATION_UNINDEXED.in_(configuration_ids)
        with self._trail.reading() as connection:
            return set(connection.scalars(select(decisions.c.id).where(self._is_blind, of_configurations)))

    def names(self) -> dict[str, str]:
        """With those of keys that are no longer in use."""
        named = reviews.c.reviewer, reviews.c.reviewer_name
        query = select(*named).where(named[1].is_not(None)).group_by(*named)
        with self._trail.reading() as connection:
            stored = connection.execute(query.order_by(func.max(reviews.c.number)))
            return {key: name for key, name in stored} | dict(self._names)  # noqa: C416

    def get(self, decision_id: str) -> Unblinded | Blinded:
        """Blinded while the queue waits for this reviewer's mark."""
        if (found := self._read(decision_id)) is None:
            raise InputError("decision_unknown", "No decision has this id.")
        decision, row = found
        return _blinded(decision, row) if row["is_blind"] else decision

    def get_unblinded(self, decision_id: str) -> Unblinded:
        if isinstance(found := self.get(decision_id), Blinded):
            raise InputError("mark_first", "The queue has handed you this decision. Mark it to see the rest.")
        return found

    def get_blinded(self, decision_ids: Iterable[str]) -> list[Blinded]:
        """As the queue hands them out, without any that has been erased meanwhile."""
        return [_blinded(*found) for found in map(self._read, decision_ids) if found]

    def mark(self, decision_id: str, mark: Mark) -> Unblinded | Blinded:
        if isinstance(found := self.get(decision_id), Unblinded):
            require_evidence(found)
        with self._trail.writing() as connection:
            add_mark(connection, decision_id, mark.by(self.name, self._names), mark.replaces)
        return self.get(decision_id)

    def settle(self, decision_id: str, mark: Mark) -> Unblinded | Blinded:
        self.get_unblinded(decision_id)  # refused until the queue has this reviewer's own mark
        with self._trail.writing() as connection:
            add_settlement(connection, decision_id, mark.by(self.name, self._names), mark.replaces)
        return self.get(decision_id)

    def _read(self, decision_id: str) -> tuple[Unblinded, RowMapping] | None:
        turn = self._is_blind.label("is_blind"), self._is_skipped.label("is_skipped")
        with self._trail.reading() as connection:
            query = self._decisions(connection).add_columns(*turn).where(decisions.c.id == decision_id)
            row = connection.execute(query).mappings().first()
            history = read_histories(connection, [decision_id], self._names)[decision_id]
        return (self._unblinded(row, history), row) if row else None

    def _decisions(self, connection: Connection) -> Select[Any]:
        return self._trail.stored_decisions(connection).add_columns(queries.IS_DRAWN.label("in_sample"))

    def _listed(self, wanted: Selection, connection: Connection) -> list[ColumnElement[bool]]:
        return [~self._is_blind, *queries.matching(wanted, connection, self.name)]

    def _unblinded(self, row: RowMapping, history: History) -> Unblinded:
        others = history.marks
        own = others.pop(self.name, None)
        return Unblinded(
            **dict(queries.as_stored(row)) | {"review": history.reviews.get(row["review_number"])},
            mark=own,
            mark_number=history.mark_numbers.get(self.name, 0),
            other_marks=list(others.values()),
            disputed=row["finding"] == "disputed",
            settled=row["review_number"] in history.settlement_numbers,
            can_be_settled=can_be_settled(history),
            last_review_number=history.last_number,
            in_sample=row["in_sample"],
        )


def require_evidence(stored: Stored) -> dict[str, Any]:
    if stored.evidence is None:
        raise InputError("nothing_to_review", "The model was not asked, so there is no answer to review.")
    return stored.evidence


def _blinded(decision: Unblinded, row: RowMapping) -> Blinded:
    answer = decision.signals.get("answer", (decision.evidence or {}).get("most_likely_answer")) or ""
    return Blinded(**decision.model_dump(exclude={"blind"}), answer=answer, skipped=row["is_skipped"])
