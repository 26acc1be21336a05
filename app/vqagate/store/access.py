"""Transactions on a store that is known to be the one in its place, and the way back when it is not."""

import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from vqagate.core.errors import SetupError, StoreError
from vqagate.core.log import log
from vqagate.store.database import cause_of, open_database
from vqagate.store.embedded import OpenFiles, count_write
from vqagate.store.sqlite import FILE_NAME

_READ_WAIT_SECONDS = 60
_WORK_SECONDS, _REST_TO_WORK, _STEPS_BETWEEN_LOOKS = 0.005, 5, 5000
_GONE = (
    "The audit store was removed or replaced. Put a sound one back, or restart the gate to begin a new one."
)


class Access:
    def __init__(self, url: str | None, data_dir: Path, must_exist: bool = False) -> None:
        self._url, self._data_dir = url, data_dir
        self.engine = open_database(url, data_dir, must_exist)
        self._files = None if url else OpenFiles(self.engine, data_dir / FILE_NAME)
        self._is_lost = False
        self.models_are_idle: threading.Event | None = None
        self._users, self._changed = 0, threading.Condition()
        # An embedded store's reads run on the models' own cores.
        self._readers, self._reading = threading.Semaphore(4 if url else 1), threading.local()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Readers take turns. A thread that has its turn may read again within it."""
        if has_turn := not getattr(self._reading, "has_turn", False):
            if not self._readers.acquire(timeout=_READ_WAIT_SECONDS):
                raise StoreError("Too many are reading the audit store at once. Try again.")
            self._reading.has_turn = True
        try:
            with self.connected() as connection, self._paced(connection), connection.begin():
                yield connection.execution_options(reply_seconds=_READ_WAIT_SECONDS)
        finally:
            if has_turn:
                self._reading.has_turn = False
                self._readers.release()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.connected() as connection:
            with connection.begin():
                yield connection
                count = count_write(connection) if self._files else 0
            if self._files:
                self._files.last_write = count
            self.require_in_place()

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        with self._changed:
            self.require_in_place()
            self._users += 1
        try:
            with self.engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            raise StoreError(
                f"The audit store failed: {cause_of(error)}. Check its disk or its server."
            ) from None
        finally:
            with self._changed:
                self._users -= 1
                self._changed.notify_all()

    def require_in_place(self) -> None:
        with self._changed:
            if not self._is_lost and self._files and (self._files.are_moved or self._files.are_overwritten):
                self._is_lost = True
                self._files.set_aside_the_log()
                log.error("store_lost")
            if self._is_lost:
                raise StoreError(_GONE)

    def require_room(self, size: int) -> None:
        """SQLite's log has room of its own, so that a write may still work on a disk that is full."""
        self.require_in_place()
        if self._files and shutil.disk_usage(self._data_dir).free < size:
            raise StoreError("The audit store's disk is full, or nearly. Make room on it.")

    def recover(self) -> None:
        """Opens whatever is in the store's place, if that is a sound store. Only one thread may call it."""
        if self._url is None and not self._is_lost:
            return
        # The old files stay open until then, since only so is their log told from a new store's.
        if self._url is None and not (self._data_dir / FILE_NAME).exists():
            raise StoreError(_GONE)
        with self._changed:
            if self._url is None and not self._changed.wait_for(lambda: not self._users, 1):
                raise StoreError(_GONE)
        if self._files:
            self._files.set_aside_the_log()
            self.close()
        try:
            engine = open_database(self._url, self._data_dir, must_exist=True)
        except SetupError as error:
            raise StoreError(
                _GONE if self._is_lost else "The audit store failed. Check its server."
            ) from error
        self.engine, old = engine, self.engine
        old.dispose()
        if self._url is None:
            self._resume()

    def close(self) -> None:
        self.engine.dispose()
        files, self._files = self._files, None
        if files:
            files.close()

    @contextmanager
    def _paced(self, connection: Connection) -> Iterator[None]:
        """On few cores, one more busy thread triples a model's time. So a reader rests while they work."""
        driver, idle, since = connection.connection.driver_connection, self.models_are_idle, time.monotonic()
        if self._url or driver is None or idle is None:
            yield
            return

        def rest() -> None:
            nonlocal since
            if (worked := time.monotonic() - since) > _WORK_SECONDS:
                idle.wait(_REST_TO_WORK * min(worked, 10 * _WORK_SECONDS))
                since = time.monotonic()

        driver.set_progress_handler(rest, _STEPS_BETWEEN_LOOKS)
        try:
            yield
        finally:
            driver.set_progress_handler(None, 0)
        rest()

    def _resume(self) -> None:
        try:
            with self.engine.connect() as connection:
                if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                    raise OSError
            self._files = OpenFiles(self.engine, self._data_dir / FILE_NAME)
        except (SQLAlchemyError, OSError):
            self.engine.dispose()
            raise StoreError(_GONE) from None
        self._is_lost = False
        log.warning("store_reopened")
