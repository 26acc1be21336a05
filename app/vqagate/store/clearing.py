"""Rewrites the store's files without the rows that were deleted, and makes sure that this happened."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, text
from sqlalchemy.exc import SQLAlchemyError

from vqagate.core.errors import StoreError
from vqagate.store.database import LONG_WORK
from vqagate.store.schema import RECORDS
from vqagate.store.scratch import remove_abandoned
from vqagate.store.sqlite import empty_log

_WAIT_SECONDS = 15
_SCRATCH_FOLDER = threading.Lock()  # SQLite has one for the whole process
# VACUUM FULL copies each deleted row that any of these might still read.
_OLDER_TRANSACTIONS = text(
    "SELECT 'process ' || pid || ' of database ' || datname FROM pg_stat_activity"
    " WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL AND datname IS NOT NULL"
    " AND (age(backend_xid) >= age(CAST(:since AS xid))"
    "  OR datname = current_database() AND age(backend_xmin) >= age(CAST(:since AS xid)))"
)
# After VACUUM FULL, `relfrozenxid` is the oldest transaction for whose sake it kept rows.
_FILES = text(
    "SELECT relname, pg_relation_filenode(oid) AS file,"
    " age(relfrozenxid) < age(CAST(:since AS xid)) AS is_clear"
    " FROM pg_class WHERE oid = ANY(CAST(:tables AS regclass[]))"
)


def clear_deleted_rows(connection: Connection) -> None:
    connection.execution_options(isolation_level="AUTOCOMMIT")
    (_clear_sqlite if connection.dialect.name == "sqlite" else _clear_postgresql)(connection)


def _clear_sqlite(connection: Connection) -> None:
    """Deleting overwrites a row, but not the copies that it left behind as it moved between pages."""
    remove_abandoned(folder := Path(connection.engine.url.database or "").parent)
    try:
        with _SCRATCH_FOLDER, _scratch_in(folder, connection):
            connection.exec_driver_sql("VACUUM")
    except SQLAlchemyError:
        with suppress(SQLAlchemyError):
            empty_log(connection)  # or the half of a copy in it would leave the gate no room
        raise
    if not _soon(lambda: empty_log(connection)):
        raise StoreError("Another program keeps reading the store. Close it.")


def _clear_postgresql(connection: Connection) -> None:
    names = [table.name for table in RECORDS]
    since = {"since": str(connection.exec_driver_sql("SELECT txid_current()").scalar_one() % 2**32)}
    if not _soon(lambda: not connection.scalar(_OLDER_TRANSACTIONS, since)):
        holders = ", ".join(connection.scalars(_OLDER_TRANSACTIONS, since))
        raise StoreError(f"PostgreSQL keeps the rows for an older transaction ({holders}). End that.")
    before = {row.relname: row.file for row in connection.execute(_FILES, since | {"tables": names})}
    # It skips what the role does not own. Earlier formats let samples of texts into the statistics.
    rewrite = f"VACUUM (FULL, ANALYZE) {', '.join(names)}, pg_statistic"
    connection.exec_driver_sql(rewrite, execution_options=LONG_WORK)
    after = connection.execute(_FILES, since | {"tables": names}).all()
    if any(row.file == before[row.relname] for row in after):
        raise StoreError(
            "Only the owner of the tables can rewrite them. Put that role in VQAGATE_DATABASE_URL."
        )
    if not all(row.is_clear for row in after):
        raise StoreError(
            "PostgreSQL keeps the rows for a replica, a replication slot or a prepared transaction. "
            "Let that catch up, or end it."
        )


def _soon(condition: Callable[[], bool]) -> bool:
    give_up = time.monotonic() + _WAIT_SECONDS
    while not (is_met := condition()) and time.monotonic() < give_up:
        time.sleep(0.05)
    return is_met


@contextmanager
def _scratch_in(folder: Path, connection: Connection) -> Iterator[None]:
    """The copy that VACUUM makes may outgrow memory, and must not lie in the temporary folder."""
    quoted = str(folder).replace("'", "''")
    connection.exec_driver_sql(f"PRAGMA temp_store_directory='{quoted}'")
    connection.exec_driver_sql("PRAGMA temp_store=FILE")
    try:
        yield
    finally:
        connection.exec_driver_sql("PRAGMA temp_store=MEMORY")
        connection.exec_driver_sql("PRAGMA temp_store_directory=''")
