"""The store's operations. Each is one transaction, and may be called from any thread."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection, Engine, select
from sqlalchemy.dialects import postgresql, sqlite

from vqagate.core.errors import StoreError
from vqagate.store import queries
from vqagate.store.access import Access
from vqagate.store.database import empty_log
from vqagate.store.entries import ConfigurationUse, Entry, Filter, Stored, configuration_id
from vqagate.store.schema import configurations, decisions, frames

# Deleting overwrites each frame, and decisions wait for SQLite's one writer meanwhile.
_FRAMES_AT_ONCE, _PURGE_PAUSE = 10, 0.05
_STALLED_SECONDS = 10


class AuditTrail:
    def __init__(self, access: Access, frame_retention: timedelta) -> None:
        self.access, self._frame_retention, engine = access, frame_retention, access.engine
        self._failure: str | None = None  # of the last write
        self._writes: dict[int, float] = {}  # in progress: when each thread began
        self._log_holds_frames = False
        insert = (sqlite if engine.name == "sqlite" else postgresql).insert
        self._add_configuration = insert(configurations).on_conflict_do_nothing()

    @classmethod
    def open(cls, url: str | None, data_dir: Path, frame_retention_days: float) -> "AuditTrail":
        return cls(Access(url, data_dir), timedelta(days=frame_retention_days))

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

    def record(self, entry: Entry, jpeg: bytes | None = None) -> None:
        """On disk when this returns."""
        configuration = {"id": configuration_id(entry.configuration), "description": entry.configuration}
        row = entry.model_dump(exclude={"case", "configuration", "evidence"}) | {
            "draw": entry.evidence,
            "case_id": entry.case,
            "configuration_id": configuration["id"],
            "outcome": entry.reply["decision"],
            "reason": next(iter(entry.reply["reasons"]), None),
        }
        with self.writing() as connection:
            connection.execute(self._add_configuration, configuration)
            connection.execute(decisions.insert(), row)
            if jpeg is not None:
                connection.execute(frames.insert().values(decision_id=entry.id, time=entry.time, jpeg=jpeg))

    def look_after(self) -> None:
        """Notices a store that is gone, and clears the fault once a sound one takes writes."""
        try:
            if self._failure is None:
                self.access.check()
                return
            self.access.recover()
            self.access.check()
        except StoreError as error:
            self._failure = str(error)
            raise
        self.try_writing()

    def try_writing(self) -> None:
        """Clears the fault if a write as large as a decision's works again. It leaves nothing behind."""
        trial = secrets.token_hex()
        with self.writing() as connection:
            connection.execute(configurations.insert().values(id=trial, description=trial * 2**9))
            connection.execute(configurations.delete().filter_by(id=trial))

    def purge_frames(self) -> int:
        """Deletes the frames that are past their retention, and says how many."""
        expired = select(frames.c.decision_id).where(frames.c.time < self.kept_since).limit(_FRAMES_AT_ONCE)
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
        query = queries.stored_decisions(self.kept_since).where(decisions.c.id == decision_id)
        with self.reading() as connection:
            return next(map(queries.as_stored, connection.execute(query).mappings().all()), None)

    def find(self, wanted: Filter) -> list[Stored]:
        with self.reading() as connection:
            query = queries.stored_decisions(self.kept_since).where(*queries.matching(wanted, connection))
            return list(map(queries.as_stored, connection.execute(queries.paged(query, wanted)).mappings()))

    def frame(self, decision_id: str) -> bytes | None:
        is_kept = frames.c.time >= self.kept_since
        query = select(frames.c.jpeg).filter_by(decision_id=decision_id).where(is_kept)
        with self.reading() as connection:
            jpeg: bytes | None = connection.scalar(query)
            return jpeg

    def configurations(self) -> list[ConfigurationUse]:
        """The last used first."""
        with self.reading() as connection:
            rows = connection.execute(queries.configuration_uses()).mappings()
            return [ConfigurationUse.model_validate(dict(row)) for row in rows]

    @property
    def kept_since(self) -> datetime:
        return datetime.now(UTC) - self._frame_retention

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        self._writes[threading.get_ident()] = time.monotonic()
        try:
            with self.access.writing() as connection:
                yield connection
            self._failure = None
        except StoreError as error:
            self._failure = str(error)
            raise
        finally:
            del self._writes[threading.get_ident()]

    def reading(self) -> AbstractContextManager[Connection]:
        return self.access.reading()
