"""Erases decisions. An erasure is pending until the store's files are known to be free of them."""

import hashlib
import re
import unicodedata
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import ColumnElement, Connection, and_, func, select

from vqagate.core.errors import InputError, StoreError
from vqagate.limits import MAX_CASE_CHARS
from vqagate.store.access import Access
from vqagate.store.cases import LOST_LETTER, case_key, case_name, count_cases
from vqagate.store.clearing import clear_deleted_rows
from vqagate.store.database import LONG_WORK, stored_columns
from vqagate.store.entries import ID_PATTERN, Time, in_utc
from vqagate.store.schema import RECORDS, decisions, erasures, frames

# A time without its zone could erase the wrong hours.
_ZonedTime = Annotated[AwareDatetime, AfterValidator(in_utc)]


class Subject(BaseModel):
    """What to erase: a case, a decision or a span of time. A decision must fit all that is given."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"case": "the case to erase"}]})

    case: str | None = Field(None, min_length=1, max_length=MAX_CASE_CHARS)
    decision: str | None = Field(None, pattern=ID_PATTERN)
    since: _ZonedTime | None = None
    until: _ZonedTime | None = Field(None, description="The first moment that is kept.")

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if (self.since is None) != (self.until is None) or not (self.case or self.decision or self.since):
            raise ValueError("Give a case, a decision, or both since and until")
        return self


class Erasure(BaseModel):
    id: str
    time: Time
    state: Literal["pending", "complete"] = Field(
        "pending", description="While it is pending, the store's files may still hold what was deleted."
    )
    case_digest: str | None = Field(description="The SHA-256 of this id and the case's name in lower case.")
    decision_digest: str | None = Field(None, description="The SHA-256 of this id and the decision's.")
    since: Time | None = None
    until: Time | None = None
    eraser: str | None = Field(description="The reviewer's key, by its digits. Null for the command.")
    decisions: int
    frames: int

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if not (self.case_digest or self.decision_digest or (self.since and self.until)):
            raise ValueError("It does not say what was erased")
        return self

    @classmethod
    def of(cls, subject: Subject, eraser: str | None = None) -> Self:
        id = uuid.uuid4().hex
        return cls(
            id=id,
            time=datetime.now(UTC),
            case_digest=subject.case and _digest(id, case_key(subject.case)),
            decision_digest=subject.decision and _digest(id, subject.decision),
            since=subject.since,
            until=subject.until,
            eraser=eraser,
            decisions=0,
            frames=0,
        )

    def names_case(self, case: str) -> bool:
        """Format 4 took the digest of a name in whichever form it had arrived."""
        name = case_name(case)
        forms = name, unicodedata.normalize("NFD", name), name.encode(errors="replace").decode("latin-1")
        return self.case_digest in {_digest(self.id, each.casefold()) for each in forms}

    def is_of(self, subject: Subject) -> bool:
        return (
            (self.names_case(subject.case) if subject.case else self.case_digest is None)
            and self.decision_digest == (subject.decision and _digest(self.id, subject.decision))
            and (self.since, self.until) == (subject.since, subject.until)
        )


def read_erasures(connection: Connection) -> list[Erasure]:
    """Of a store in any format."""
    if not (columns := stored_columns(connection).get(erasures)):
        return []
    rows = connection.execute(select(*columns).order_by(erasures.c.time)).mappings()
    return [Erasure.model_validate(dict(row)) for row in rows]


def erasures_made(access: Access) -> list[Erasure]:
    with access.reading() as connection:
        return read_erasures(connection)


def count_reached(access: Access, made: Iterable[Erasure]) -> dict[str | None, int]:
    """The decisions that these would erase, by case."""
    counts: dict[str | None, int] = {}
    with access.reading() as connection:
        for erasure in made:
            query = select(decisions.c.case_id, func.count()).where(_reach(erasure, connection))
            counts |= {row[0]: row[1] for row in connection.execute(query.group_by(decisions.c.case_id))}
    return counts


def garbled_spellings(access: Access, case: str) -> list[str]:
    """Names from format 4 that lost a letter on their way in, and so may be of this case or of another."""
    with access.reading() as connection:
        garbled = [name for name in count_cases(connection) if LOST_LETTER in name]
    patterns = {name: ".{1,3}".join(map(re.escape, case_key(name).split(LOST_LETTER))) for name in garbled}
    return [name for name, pattern in patterns.items() if re.fullmatch(pattern, case_key(case))]


def erase(access: Access, subject: Subject, eraser: str | None) -> Erasure:
    """For what is already deleted, it finishes the earlier erasure and returns that."""
    if count_reached(access, [erasure := Erasure.of(subject, eraser)]):
        erasure = _delete(access, erasure)
    elif earlier := [each for each in erasures_made(access) if each.is_of(subject)]:
        erasure = earlier[-1]
    elif subject.case and not (subject.decision or subject.since):
        raise InputError("case_unknown", "No decision belongs to this case.")
    else:
        raise InputError("decision_unknown", "No decision has this id, or lies in this span.")
    finish_pending(access)
    return erasure.model_copy(update={"state": "complete"})


def not_yet_made(access: Access, made_elsewhere: Iterable[Erasure]) -> list[Erasure]:
    """A copy that lacks an erasure's record is older than it. No clock has a say in that."""
    known = {each.id for each in erasures_made(access)}
    return list({each.id: each for each in made_elsewhere if each.id not in known}.values())


def repeat(access: Access, lacking: Iterable[Erasure]) -> int:
    """On a copy that was made before them. It returns the number of decisions that had come back."""
    erased = sum(_delete(access, each, is_repeated=True).decisions for each in lacking)
    finish_pending(access)
    return erased


def finish_pending(access: Access) -> int:
    if not (pending := [each.id for each in erasures_made(access) if each.state == "pending"]):
        return 0
    try:
        with access.connected() as connection:
            clear_deleted_rows(connection)
        with access.writing() as connection:
            connection.execute(erasures.update().where(erasures.c.id.in_(pending)).values(state="complete"))
    except StoreError as error:
        raise StoreError(
            f"The erasure is pending: its records are deleted, but the store's files may still hold them. "
            f"{error} Then erase again."
        ) from None
    return len(pending)


def _delete(access: Access, erasure: Erasure, is_repeated: bool = False) -> Erasure:
    """With the counts of what this store lost. A repeated erasure's record keeps the counts that it had."""
    with access.reading() as connection:
        reach = _reach(erasure, connection)
    with access.writing() as connection:
        connection.execution_options(**LONG_WORK)
        if connection.dialect.name == "postgresql":
            # As in SQLite, a decision is written wholly before this or wholly after it.
            connection.exec_driver_sql(f"LOCK TABLE {decisions.name} IN SHARE ROW EXCLUSIVE MODE")
        counts, ids = {}, select(decisions.c.id).where(reach).correlate(None)
        for table in reversed(RECORDS):
            theirs = reach if table is decisions else table.c.decision_id.in_(ids)
            counts[table] = connection.execute(table.delete().where(theirs)).rowcount
        counted = erasure.model_copy(update={"decisions": counts[decisions], "frames": counts[frames]})
        record = (erasure if is_repeated else counted).model_dump() | {"state": "pending"}
        connection.execute(erasures.insert(), record)
    return counted


def _reach(erasure: Erasure, connection: Connection) -> ColumnElement[bool]:
    conditions: list[ColumnElement[bool]] = []
    if erasure.case_digest:
        conditions.append(decisions.c.case_id.in_(list(filter(erasure.names_case, count_cases(connection)))))
    if digest := erasure.decision_digest:
        ids = connection.scalars(select(decisions.c.id))
        conditions.append(decisions.c.id.in_([id for id in ids if _digest(erasure.id, id) == digest]))
    if erasure.since and erasure.until:
        conditions += [decisions.c.time >= erasure.since, decisions.c.time < erasure.until]
    return and_(*conditions)


def _digest(id: str, name: str) -> str:
    return hashlib.sha256(f"{id}{name}".encode(errors="replace")).hexdigest()
