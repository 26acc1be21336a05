"""The store's operations. Each is one transaction, and may be called from any thread."""

import math
import secrets
import threading
import time
from collections.abc import Iterator, Set
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, Insert, Select, Table, select
from sqlalchemy.dialects import postgresql, sqlite

from vqagate.core.errors import InputError, StoreError
from vqagate.store import clock, queries
from vqagate.store.access import Access
from vqagate.store.entries import ConfigurationUse, Entry, Filter, Stored, configuration_id
from vqagate.store.schema import configurations, decisions, frames
from vqagate.store.sqlite import empty_log

# Deleting overwrites each frame, and decisions wait for SQLite's one writer meanwhile.
_FRAMES_AT_ONCE, _PURGE_PAUSE = 10, 0.05
# Together with the service's tick, these keep under ten seconds.
_TRIAL_SECONDS, _STALLED_SECONDS = 2.5, 5
_TRIAL_BYTES, _LEAST_ROOM = 4096, 256 * 1024


class AuditTrail:
    def __init__(self, access: Access, frame_retention: timedelta) -> None:
        self.access, self._frame_retention = access, frame_retention
        self._failure: str | None = None  # of a write; only `look_after` clears it
        self._writes: dict[int, float] = {}  # in progress: when each thread began
        self._tried_at, self._largest_record = -math.inf, 0
        self._log_holds_frames = False
        self._add_configuration = self.insert_if_new(configurations)

    @classmethod
    def open(
        cls, url: str | None, data_dir: Path, frame_retention_days: float, must_exist: bool = False
    ) -> "AuditTrail":
        return cls(Access(url, data_dir, must_exist), timedelta(days=frame_retention_days))

    @property
    def engine(self) -> Engine:
        return self.access.engine

    @property
    def fault(self) -> str | None:
        if any(time.monotonic() - began > _STALLED_SECONDS for began in self._writes.copy().values()):
            return "A write to the audit store hangs. Check its disk or its server."
        return self._failure

    def close(self) -> None:
        self.access.close()

    def record(self, entry: Entry, jpeg: bytes | None = None, follows: Set[str] = frozenset()) -> None:
        """On disk when this returns. It is refused if one of the decisions that it `follows` is erased."""
        self._largest_record = max(self._largest_record, len(str(entry.evidence)) + len(jpeg or b""))
        with self.writing() as connection:
            self._insert(connection, entry, jpeg)
            # Only now: the insert has waited for any erasure, and the next one waits for this transaction.
            _require_unerased(connection, follows)

    def require_unerased(self, decision_ids: Set[str]) -> None:
        """It does not wait for its turn among the readers."""
        with self.access.connected() as connection:
            _require_unerased(connection, decision_ids)

    def look_after(self) -> None:
        """Finds out, with no question asked, whether the next one could be recorded."""
        try:
            self._try_the_store()
        except StoreError:
            raise
        except Exception as error:
            self._failure = f"The audit store failed: {type(error).__name__}. The log says more."
            raise

    def try_writing(self, size: int = _TRIAL_BYTES, commits: bool = True) -> None:
        """Records a decision with a frame and deletes it, in one transaction, so that nobody sees it."""
        id, noise = secrets.token_hex(16), {"noise": secrets.token_hex(size // 2)}
        reply, own = {"decision": "abstain", "reasons": []}, {"trial": id}
        entry = Entry(
            id=id, route="", question="", evidence=noise, signals={}, reply=reply, configuration=own
        )
        with self._watched(), self.access.writing() if commits else self.access.connected() as connection:
            self._insert(connection, entry, secrets.token_bytes(size))
            connection.execute(frames.delete().filter_by(decision_id=id))
            connection.execute(decisions.delete().filter_by(id=id))
            connection.execute(configurations.delete().filter_by(id=configuration_id(own)))

    def purge_frames(self) -> int:
        """Deletes the frames that are past their retention by the store's own time, and says how many."""
        with self.access.writing() as connection:
            clock.advance(connection, self._frame_retention)
            kept_since = clock.store_time(connection, self._frame_retention) - self._frame_retention
        expired = select(frames.c.decision_id).where(frames.c.time < kept_since).limit(_FRAMES_AT_ONCE)
        purged = 0
        while True:
            with self.access.connected() as connection, connection.begin():
                if ids := connection.scalars(expired).all():
                    connection.execute(frames.delete().where(frames.c.decision_id.in_(ids)))
                    self._log_holds_frames = self.engine.name == "sqlite"
            if not ids:
                if self._log_holds_frames:
                    with self.access.connected() as connection:
                        self._log_holds_frames = not empty_log(connection)
                return purged
            purged += len(ids)
            time.sleep(_PURGE_PAUSE)

    def get(self, decision_id: str) -> Stored | None:
        with self.reading() as connection:
            query = self.stored_decisions(connection).where(decisions.c.id == decision_id)
            return next(map(queries.as_stored, connection.execute(query).mappings().all()), None)

    def find(self, wanted: Filter) -> list[Stored]:
        with self.reading() as connection:
            query = self.stored_decisions(connection).where(*queries.matching(wanted, connection))
            page = queries.paged(query, wanted, connection)
            return list(map(queries.as_stored, connection.execute(page).mappings()))

    def frame(self, decision_id: str) -> bytes | None:
        query = select(frames.c.jpeg).join(decisions).where(decisions.c.id == decision_id)
        with self.reading() as connection:
            jpeg: bytes | None = connection.scalar(query.where(self._is_frame_kept(connection)))
            return jpeg

    def configurations(self) -> list[ConfigurationUse]:
        """The last used first."""
        with self.reading() as connection:
            rows = connection.execute(queries.configuration_uses()).mappings()
            return [ConfigurationUse.model_validate(dict(row)) for row in rows]

    def insert_if_new(self, table: Table) -> Insert:
        insert = sqlite.insert(table) if self.engine.name == "sqlite" else postgresql.insert(table)
        return insert.on_conflict_do_nothing()

    def stored_decisions(self, connection: Connection) -> Select[Any]:
        return queries.stored_decisions(self._is_frame_kept(connection))

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._watched(), self.access.writing() as connection:
            yield connection

    def reading(self) -> AbstractContextManager[Connection]:
        return self.access.reading()

    def _try_the_store(self) -> None:
        # With room for more than failed, so that a disk which is nearly full stays a fault.
        room, has_failed = _LEAST_ROOM + 2 * self._largest_record, self._failure is not None
        with self._watched():
            if has_failed:
                self.access.recover()
            self.access.require_room(room)
        if has_failed:
            self.try_writing(room)
            self.access.require_room(room)  # the trial itself may have taken it
            self._failure = None
        elif time.monotonic() - self._tried_at > _TRIAL_SECONDS:
            self._tried_at = time.monotonic()
            # An idle SQLite is spared the write: its lock and its room are all that can be missing.
            self.try_writing(commits=self.engine.name != "sqlite")

    @contextmanager
    def _watched(self) -> Iterator[None]:
        self._writes[threading.get_ident()] = time.monotonic()
        try:
            yield
        except StoreError as error:
            self._failure = str(error)
            raise
        finally:
            del self._writes[threading.get_ident()]

    def _insert(self, connection: Connection, entry: Entry, jpeg: bytes | None) -> None:
        configuration = {"id": configuration_id(entry.configuration), "description": entry.configuration}
        row = entry.model_dump(exclude={"case", "configuration", "evidence"}) | {
            "draw": entry.evidence,
            "case_id": entry.case,
            "configuration_id": configuration["id"],
            "outcome": entry.reply["decision"],
            "reason": next(iter(entry.reply["reasons"]), None),
        }
        connection.execute(self._add_configuration, configuration)
        connection.execute(decisions.insert(), row)
        if jpeg is not None:
            made = clock.store_time(connection, self._frame_retention) - (datetime.now(UTC) - entry.time)
            connection.execute(frames.insert().values(decision_id=entry.id, time=made, jpeg=jpeg))

    def _is_frame_kept(self, connection: Connection) -> ColumnElement[bool]:
        """A frame that only this machine's clock finds too old is not shown, and not yet deleted."""
        retention = self._frame_retention
        is_recent = decisions.c.time >= datetime.now(UTC) - retention
        return is_recent & (frames.c.time >= clock.store_time(connection, retention) - retention)


def _require_unerased(connection: Connection, ids: Set[str]) -> None:
    if ids and set(connection.scalars(select(decisions.c.id).where(decisions.c.id.in_(ids)))) != ids:
        raise InputError("session_erased", "This session's decisions have been erased, so it ends.")
