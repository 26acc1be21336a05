"""Opens an SQLite file, either so that a commit is durable, or so that nothing is written."""

import os
import secrets
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event

from vqagate.core.errors import SetupError

FILE_NAME = "audit.sqlite3"
MAGIC = b"SQLite format 3\0"
_WAIT_SECONDS = 5


def side_files(path: Path) -> tuple[Path, Path]:
    """The write-ahead log, and its index, which is there while any program has the store open."""
    return Path(f"{path}-wal"), Path(f"{path}-shm")


def writing_engine(path: Path) -> Engine:
    # With `rw`, a new connection does not make an empty store in the place of one that was removed.
    # The trail limits its own readers, so a write never waits for a connection.
    engine = _engine(path, "mode=rw", pool_size=8, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        _use_write_ahead_log(connection)
        # Sorting must not spill patient data to the temporary folder, and a deleted frame must be gone.
        for pragma in ("synchronous=FULL", "temp_store=MEMORY", "secure_delete=ON", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


@contextmanager
def reading_engine(path: Path) -> Iterator[Engine]:
    """It makes no file, so the volume may be read-only. If nobody has the store open, it takes no lock."""
    has_log, is_shared = (each.exists() for each in side_files(path))
    before = path.stat().st_mtime_ns
    options = "mode=ro" if is_shared else "mode=ro&vfs=unix-none" if has_log else "immutable=1"
    engine = _engine(path, options, poolclass=NullPool)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute(f"PRAGMA locking_mode={'NORMAL' if is_shared else 'EXCLUSIVE'}")
        connection.execute("PRAGMA temp_store=MEMORY")

    yield engine
    if not is_shared and path.stat().st_mtime_ns != before:
        raise SetupError(f"A gate began to use {path} while it was being read. Run the command again.")


def _engine(path: Path, options: str, **pool: Any) -> Engine:
    address = f"{path.absolute().as_uri()}?{options}"
    connect = partial(sqlite3.connect, address, _WAIT_SECONDS, uri=True, check_same_thread=False)
    url = URL.create("sqlite", database=str(path.absolute()))
    return create_engine(url, hide_parameters=True, creator=connect, **pool)


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Readers then never hold up a decision. The first switch does not wait for a lock by itself."""
    give_up = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.02)


@contextmanager
def using(folder: Path, alone: bool) -> Iterator[bool]:
    """Whether that is possible now. The lock is on the folder itself, so it needs no write."""
    if sys.platform == "win32":  # which has no such lock, and lets no file be replaced while it is open
        yield True
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            is_free = True
        except BlockingIOError:
            is_free = False
        yield is_free
    finally:
        os.close(descriptor)


def is_open_elsewhere(path: Path) -> bool:
    """By SQLite's own lock, which any program takes. Asking drops this process's, so it must have none."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        with path.open("r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)  # or else it is gone, or on a read-only volume
    return False


def empty_log(connection: Connection) -> bool:
    """SQLite's write-ahead log may hold copies of deleted rows. False if a reader is in the way."""
    # Waiting for that reader would hold up every decision.
    connection.exec_driver_sql("PRAGMA busy_timeout=0")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={1000 * _WAIT_SECONDS}")


def random_name() -> int:
    """For the header of an embedded store, where it tells one from another."""
    return 1 + secrets.randbelow(2**31 - 1)
