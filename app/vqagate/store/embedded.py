"""SQLite goes on writing into files that were deleted or replaced under it. This notices."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from vqagate.store.sqlite import MAGIC, empty_log, side_files

_Inode = tuple[int, int]


def count_write(connection: Connection) -> int:
    """In the file's header, so that an older copy which is written over it can be told from it."""
    count: int = connection.exec_driver_sql("PRAGMA user_version").scalar_one() + 1
    connection.exec_driver_sql(f"PRAGMA user_version={count}")
    return count


class OpenFiles:
    """The store's files as they were when it was opened."""

    def __init__(self, engine: Engine, path: Path) -> None:
        self._paths = [path, *side_files(path)]
        # While one connection is open, SQLite keeps its log files and no inode can be given to another.
        self._connection = engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        self.last_write: int = self._connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        empty_log(self._connection)
        # Closing any descriptor of the file drops this process's locks on it, so this one stays open.
        self._file = path.open("rb", buffering=0)
        self._inodes = list(map(_inode, self._paths))
        name, self._writes_on_disk = self._header()
        # An upgraded store's name may so far lie only in its log.
        self._name = self._connection.exec_driver_sql("PRAGMA application_id").scalar_one().to_bytes(4)
        self._is_named_on_disk = name == self._name

    @property
    def are_moved(self) -> bool:
        return list(map(_inode, self._paths)) != self._inodes

    @property
    def are_overwritten(self) -> bool:
        name, writes = self._header()
        is_yet_to_be_named = name == bytes(4) and not self._is_named_on_disk
        if (name != self._name and not is_yet_to_be_named) or writes < self._writes_on_disk:
            return True
        self._writes_on_disk, self._is_named_on_disk = writes, name == self._name
        return False

    def set_aside_the_log(self) -> None:
        """It belongs to the old file, and would corrupt the one that takes that file's place."""
        with suppress(SQLAlchemyError, sqlite3.Error, OSError):
            if not self.are_overwritten:
                empty_log(self._connection)  # into the old file, wherever that is now
            elif _inode(self._paths[1]) == self._inodes[1] and not self._was_restored_by_sqlite():
                os.truncate(self._paths[1], 0)
        if _inode(self._paths[0]) not in {None, self._inodes[0]}:
            # Another process may keep the old log from being emptied, or go on using it.
            for path, inode in zip(self._paths[1:], self._inodes[1:], strict=True):
                with suppress(OSError):
                    if _inode(path) == inode:
                        path.unlink()

    def close(self) -> None:
        """After every other connection."""
        with suppress(SQLAlchemyError):
            self._connection.invalidate()
            self._connection.close()
        self._file.close()

    def _was_restored_by_sqlite(self) -> bool:
        """Then the log holds the restored pages, and no longer our last write."""
        try:
            return bool(
                self._connection.exec_driver_sql("PRAGMA user_version").scalar_one() < self.last_write
            )
        except SQLAlchemyError:
            return False

    def _header(self) -> tuple[bytes | None, int]:
        """The store's random name, and its count of writes."""
        header = os.pread(self._file.fileno(), 100, 0) if hasattr(os, "pread") else MAGIC
        return (header[68:72] if header.startswith(MAGIC) else None), int.from_bytes(header[60:64])


def _inode(path: Path) -> _Inode | None:
    try:
        return (found := path.stat()).st_dev, found.st_ino
    except OSError:
        return None
