"""Copies a stopped store into PostgreSQL, in one transaction that makes the tables too.

So the database holds a verified copy or nothing, and PostgreSQL deletes the files of a move that fails.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Column, Connection, Table, Text, cast, func, inspect, select
from sqlalchemy.exc import SQLAlchemyError

from vqagate.core.errors import StoreError
from vqagate.store.cases import case_name
from vqagate.store.database import (
    FORMAT_TABLE,
    UNFINISHED_MOVE,
    Place,
    cause_of,
    lock_format,
    only_reading,
    opening,
    postgresql_engine,
    read_format,
    sole_use,
    stored_columns,
    upgrade,
)
from vqagate.store.entries import in_utc
from vqagate.store.schema import clock, decisions, erasures, frames, metadata

_Columns = Sequence[Column[Any]]


@dataclass(frozen=True)
class Moved:
    rows: dict[str, int]  # by table
    is_new: bool  # false if the database held it all already


def move(source: Place, address: str) -> Moved:
    with ExitStack() as held:
        held.callback((target := postgresql_engine(address)).dispose)
        held.enter_context(sole_use(source))
        with opening(address):
            into = held.enter_context(target.connect())
        try:
            lock_format(into)
            into.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10min'")
            if is_new := _make_room(into):
                _copy(source, into)
            rows = _compare(source, into, is_new)
            into.commit()
        except (SQLAlchemyError, target.dialect.loaded_dbapi.Error) as error:
            is_source = hasattr(getattr(error, "orig", None), "sqlite_errorname")
            side = "the old store" if is_source else "PostgreSQL"
            raise StoreError(f"The move failed in {side}: {cause_of(error)}. Run it again.") from None
    return Moved(rows, is_new)


def _make_room(into: Connection) -> bool:
    """It drops a store that holds nothing, as a gate leaves that was started there first."""
    tables = set(inspect(into).get_table_names())
    if FORMAT_TABLE not in tables:
        return True

    def is_unused() -> bool:
        kept = [table for table in (decisions, erasures) if table.name in tables]
        return UNFINISHED_MOVE in tables or not any(into.scalar(select(it.c.id).limit(1)) for it in kept)

    if not is_unused():
        return False
    ours = [*(table.name for table in metadata.sorted_tables), FORMAT_TABLE, UNFINISHED_MOVE]
    names = ", ".join(name for name in ours if name in tables)
    into.exec_driver_sql(f"LOCK {names}")
    if is_still_unused := is_unused():
        into.exec_driver_sql(f"DROP TABLE {names}")
    return is_still_unused


def _copy(source: Place, into: Connection) -> None:
    """In the source's format. It is the copy that is then upgraded."""
    driver = into.connection.driver_connection
    assert driver is not None
    with only_reading(source) as origin:
        upgrade(into, read_format(origin) or "head")
        for table, columns in stored_columns(origin).items():
            names = ", ".join(f'"{each.name}"' for each in columns)
            into.execute(table.delete())  # the row that a new store's clock begins with
            with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} ({names}) FROM STDIN") as copy:
                for row in _rows(origin, table, columns):
                    copy.write_row(row)
            if (column := table.autoincrement_column) is not None:
                following = select(func.coalesce(func.max(column), 0) + 1).scalar_subquery()
                sequence = func.pg_get_serial_sequence(table.name, column.name)
                into.execute(select(func.setval(sequence, following, False)))
    upgrade(into)


def _compare(source: Place, into: Connection, is_new: bool) -> dict[str, int]:
    """Every value of every row, read afresh from both. A gate moves its store's clock on by itself."""
    counts, copied = {}, stored_columns(into)
    with only_reading(source) as origin:
        for table, columns in stored_columns(origin).items():
            if table is clock:
                continue
            counts[table.name], digest = _digest(origin, table, columns)
            if set(columns) <= set(copied.get(table, ())) and _digest(into, table, columns)[1] == digest:
                continue
            if is_new:
                raise StoreError(
                    "The old store was written to meanwhile. Stop whatever uses it, and run again."
                )
            raise StoreError(
                f"That database holds audit records already, and its {table.name} differ from this store's. "
                "Stores are not merged, so nothing was written. Keep both, or name an empty database."
            )
    return counts


def _rows(connection: Connection, table: Table, columns: _Columns) -> Iterator[list[Any]]:
    """JSON stays the very text that was stored, and every time is in UTC."""
    query = select(*(cast(each, Text) if isinstance(each.type, JSON) else each for each in columns))
    for row in connection.execute(query, execution_options={"yield_per": 50 if table is frames else 2000}):
        yield [in_utc(each) if isinstance(each, datetime) else each for each in row]


def _digest(connection: Connection, table: Table, columns: _Columns) -> tuple[int, int]:
    """The number of rows, and the sum of their hashes, because each database has its own order."""
    count = total = 0
    for row in _rows(connection, table, columns):
        values = list(map(_comparable, columns, row))
        count, total = count + 1, total + int.from_bytes(hashlib.sha256(repr(values).encode()).digest())
    return count, total


def _comparable(column: Column[Any], value: Any) -> Any:
    if value and column is decisions.c.case_id:
        return case_name(value)  # the one value that an upgrade changes
    return hashlib.sha256(value).digest() if isinstance(value, bytes) else value
