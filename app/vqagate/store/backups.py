"""Copies the embedded store to one file, and puts such a file back without what was erased since."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter
from sqlalchemy import inspect, select
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import SQLAlchemyError

from vqagate.core.errors import DataError, SetupError
from vqagate.core.files import make_folder
from vqagate.store import erasing
from vqagate.store.access import Access
from vqagate.store.database import Place, cause_of, only_reading, opening, sole_use
from vqagate.store.erasing import Erasure
from vqagate.store.schema import broken_bounds, decisions
from vqagate.store.scratch import staged_records
from vqagate.store.sqlite import FILE_NAME, MAGIC, random_name, side_files

_FAILED_WRITES = {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_FSYNC", "SQLITE_IOERR_TRUNCATE"}


@dataclass(frozen=True)
class Restored:
    decisions: int
    erasures: int  # that were made after the backup
    erased: int  # decisions


def back_up(path: Path, out: Path) -> int:
    """In the format that the store has. It returns the number of decisions."""
    with staged_records(out, replace=False) as partial:
        return _copy(path, partial, out)


def restore(backup: Path, data_dir: Path, made_elsewhere: Sequence[Erasure] | None) -> Restored:
    """The backup is made ready beside the store, and takes its place in one step."""
    path = data_dir / FILE_NAME
    make_folder(data_dir)
    with sole_use(path):
        try:
            later = [*erasures_in(path), *(made_elsewhere or ())]
        except SetupError:
            if made_elsewhere is None:
                raise _erasures_unknown(path, "is missing or damaged") from None
            later = list(made_elsewhere)
        with staged_records(path, replace=True) as partial:
            count = _copy(backup, partial, path)
            with closing(Access(None, partial.parent, must_exist=True)) as access:
                erased = erasing.repeat(access, lacking := erasing.not_yet_made(access, later))
                if made_elsewhere is None and not _is_continued_in(path, access):
                    raise _erasures_unknown(path, "is not the store that was backed up")
                _keep_broken_bounds(path, access)
            if side_files(partial)[0].exists():
                raise DataError(f"{path} cannot be written. Check the room on its disk.")
            _drop_the_log(path)
    return Restored(count - erased, len(lacking), erased)


def read_erasures_from(source: str) -> list[Erasure]:
    """A PostgreSQL address, a store's folder, a backup, or the JSON of `GET /v1/audit/erasures`."""
    if "://" in source:
        return erasures_in(source)
    path = Path(source, FILE_NAME) if Path(source).is_dir() else Path(source)
    try:
        with path.open("rb") as file:
            if (start := file.read(len(MAGIC))) != MAGIC:
                return TypeAdapter(list[Erasure]).validate_python(json.loads(start + file.read()))
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise DataError(f"{path} is neither an audit store nor the list of /v1/audit/erasures.") from None
    return erasures_in(path)


def erasures_in(place: Place) -> list[Erasure]:
    with only_reading(place) as connection, opening(place):
        return erasing.read_erasures(connection)


def _is_continued_in(path: Path, backup: Access) -> bool:
    """Where a store was lost, a gate may have begun a new one, which knows of no erasure."""
    with backup.reading() as connection:
        oldest = connection.scalar(select(decisions.c.id).order_by(decisions.c.number).limit(1))
    with only_reading(path) as connection, opening(path):
        return oldest is None or bool(connection.scalar(select(decisions.c.id).filter_by(id=oldest)))


def _keep_broken_bounds(path: Path, backup: Access) -> None:
    """The marks that broke a bound are lost with the store. Its promise must not come back into force."""
    try:
        with only_reading(path) as connection, opening(path):
            has_table = inspect(connection).has_table(broken_bounds.name)
            rows = connection.execute(select(broken_bounds)).mappings().all() if has_table else []
    except SetupError:
        return  # a store that is lost
    with backup.writing() as connection:
        for row in rows:
            connection.execute(insert(broken_bounds).on_conflict_do_nothing(), dict(row))


def _erasures_unknown(path: Path, because: str) -> SetupError:
    return SetupError(
        f"{path} {because}, so it cannot tell what was erased after this backup. With --erasures-from, name "
        "the newest backup or a saved list of erasures, or this backup if nothing was erased since."
    )


def _copy(source: Path, partial: Path, destination: Path) -> int:
    try:
        with only_reading(source) as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(partial),))
        with closing(sqlite3.connect(partial)) as copy:
            # A running gate must be able to tell its store from a copy that is written over it.
            copy.execute(f"PRAGMA application_id={random_name()}")
            # VACUUM copies an index as it is, so only this finds one that disagrees with its table.
            if copy.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise DataError(f"{source} cannot be read: it is damaged.")
            count: int = copy.execute("SELECT count(*) FROM decisions").fetchone()[0]
    except (SQLAlchemyError, sqlite3.Error) as error:
        if getattr(getattr(error, "orig", error), "sqlite_errorname", None) in _FAILED_WRITES:
            raise DataError(f"{destination} cannot be written: its disk is full or failing.") from None
        raise DataError(f"{source} cannot be read: {cause_of(error)}.") from None
    return count


def _drop_the_log(path: Path) -> None:
    """It would corrupt the restored file. Its records go into the old one first, in case we end here."""
    if side_files(path)[0].exists() and path.exists():
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as old:
            old.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    for each in side_files(path):
        each.unlink(missing_ok=True)
