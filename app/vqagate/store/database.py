"""Opens a store in SQLite or PostgreSQL: to use it, in the current format, or only to read it as it is."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock
from sqlalchemy import Column, Connection, Engine, Table, event, inspect, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from vqagate.core.errors import DataError, SetupError
from vqagate.core.files import FILE_MODE, make_folder, staged
from vqagate.store import sqlite
from vqagate.store.schema import metadata
from vqagate.store.scratch import remove_abandoned
from vqagate.store.sqlite import FILE_NAME

Place = str | Path  # a PostgreSQL address, or an SQLite file
FORMAT_TABLE = "vqagate_format"
UNFINISHED_MOVE = "vqagate_move"  # format 4 was moved in several transactions, with this table until the last
LONG_WORK = {"reply_seconds": 6 * 3600}  # execution options, for a statement that goes through a whole store
_MIGRATION_LOCK = int.from_bytes(b"vqagate")
_CAUSES = {
    ("SQLITE_FULL", "DiskFull"): "its disk is full",
    ("SQLITE_BUSY", "LockNotAvailable"): "another program has locked it",
    ("SQLITE_READONLY", "ReadOnlySqlTransaction"): "it is read-only",
    ("SQLITE_CORRUPT", "SQLITE_NOTADB", "DataCorrupted"): "it is damaged",
    ("InsufficientPrivilege",): "the role lacks a privilege",
    ("ConnectionTimeout",): "its server does not reply",
    ("QueryCanceled",): "its server cancelled a statement, as `statement_timeout` does",
}


def cause_of(error: BaseException) -> str:
    """By name alone: a driver's message may quote the row."""
    cause = getattr(error, "orig", error)
    name: str = getattr(cause, "sqlite_errorname", type(cause).__name__)
    return next((words for names, words in _CAUSES.items() if name in names), name)


def open_database(url: str | None, data_dir: Path, must_exist: bool = False) -> Engine:
    """With `must_exist`, only a sound store is opened, and none is made."""
    engine = postgresql_engine(url) if url else _sqlite_engine(data_dir, must_exist)
    place = url or data_dir / FILE_NAME
    try:
        with opening(place), engine.begin() as connection:
            if (found := read_format(connection)) is None and (must_exist or not url):
                raise _no_store(place)
            if found != _formats()[0] or _is_unnamed(connection):
                _bring_up_to_date(connection)
    except SetupError:
        engine.dispose()
        raise
    return engine


@contextmanager
def only_reading(place: Place) -> Iterator[Connection]:
    """The store in the format that it has. Nothing in it or beside it is changed."""
    with ExitStack() as held:
        with opening(place):
            if isinstance(place, Path):
                _require_header(place)
                engine = held.enter_context(sqlite.reading_engine(place))
            else:
                held.callback((engine := postgresql_engine(place, is_reader=True)).dispose)
            connection = held.enter_context(engine.connect())
            if read_format(connection) is None:
                raise _no_store(place)
            connection.rollback()
        yield connection.execution_options(**LONG_WORK)


@contextmanager
def sole_use(place: Place) -> Iterator[None]:
    """No gate has the store open, and none can open it meanwhile."""
    with ExitStack() as held:
        if isinstance(place, Path):
            with opening(place):
                is_alone = held.enter_context(sqlite.using(place.parent, alone=True))
                is_free = is_alone and not sqlite.is_open_elsewhere(place)
        else:
            connection = held.enter_context(only_reading(place))
            from vqagate.store.postgresql import USE_LOCK

            is_free = connection.exec_driver_sql(f"SELECT pg_try_advisory_lock({USE_LOCK})").scalar_one()
            connection.commit()
        if not is_free:
            raise SetupError("A gate or another program is using the audit store. Stop it first.")
        yield


@contextmanager
def opening(place: Place) -> Iterator[None]:
    named = f"The audit store at {place}" if isinstance(place, Path) else "The audit store in PostgreSQL"
    try:
        yield
    except DBAPIError as error:
        # Its first line quotes no row, and drivers do not repeat passwords.
        raise SetupError(f"{named} cannot be opened: {str(error.orig).partition(chr(10))[0]}") from None
    except OSError as error:
        raise SetupError(f"{named} cannot be opened: {error.strerror}.") from None


def postgresql_engine(address: str, is_reader: bool = False) -> Engine:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in {"postgresql", "postgres"}:
        raise SetupError(
            "A database address, as in VQAGATE_DATABASE_URL, must "
            "look like postgresql://USER:PASSWORD@HOST/DATABASE."
        )
    if not find_spec("psycopg"):
        raise SetupError("PostgreSQL needs the postgres extra. In a checkout: pip install '.[postgres]'")
    from vqagate.store.postgresql import engine_for

    return engine_for(url, is_reader)


def read_format(connection: Connection) -> str | None:
    """None where there is no store."""
    found = MigrationContext.configure(
        connection, opts={"version_table": FORMAT_TABLE}
    ).get_current_revision()
    if found not in [None, *(known := _formats())]:
        raise SetupError(
            f"Audit store format {found} is newer than this vqagate reads ({known[0]}). Upgrade it."
        )
    if inspect(connection).has_table(UNFINISHED_MOVE):
        raise SetupError("A move into this audit store is unfinished. Run `vqagate migrate` again.")
    return found


def stored_columns(connection: Connection) -> dict[Table, list[Column[object]]]:
    """Those that the store's format has. A table comes after those that it refers to."""
    found = inspect(connection)
    tables = [each for each in metadata.sorted_tables if found.has_table(each.name)]
    return {table: [table.c[each["name"]] for each in found.get_columns(table.name)] for table in tables}


def lock_format(connection: Connection) -> None:
    """Until the transaction ends, so that gates which start together migrate once."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execution_options(**LONG_WORK).exec_driver_sql("SET LOCAL lock_timeout = 0")
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        connection.exec_driver_sql("SET LOCAL lock_timeout = '1min'")


def upgrade(connection: Connection, to: str = "head") -> None:
    if connection.dialect.name == "postgresql" and not inspect(connection).has_table(FORMAT_TABLE):
        _require_fit_for_a_store(connection)
    (config := _config()).attributes["connection"] = connection
    command.upgrade(config, to)


def _require_fit_for_a_store(connection: Connection) -> None:
    # SQL_ASCII keeps any bytes. Every other encoding would refuse some questions and names.
    if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) not in {"UTF8", "SQL_ASCII"}:
        raise SetupError(f"The database's encoding is {encoding}. Make one with ENCODING 'UTF8'.")
    present = inspect(connection).get_table_names(connection.dialect.default_schema_name)
    if taken := ", ".join(sorted(set(present) & set(metadata.tables))):
        raise SetupError(f"The database has another program's tables ({taken}). Name an empty one.")


def _bring_up_to_date(connection: Connection) -> None:
    lock_format(connection)
    upgrade(connection)
    if _is_unnamed(connection):
        connection.exec_driver_sql(f"PRAGMA application_id={sqlite.random_name()}")


def _is_unnamed(connection: Connection) -> bool:
    return (
        connection.dialect.name == "sqlite"
        and not connection.exec_driver_sql("PRAGMA application_id").scalar()
    )


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", "vqagate.store:migrations")
    return config


def _formats() -> list[str]:
    """The newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def _sqlite_engine(data_dir: Path, must_exist: bool) -> Engine:
    path = data_dir / FILE_NAME
    with ExitStack() as held, opening(path):
        if not must_exist:
            try:
                make_folder(data_dir)
            except DataError as error:
                raise SetupError(f"{error} Set VQAGATE_DATA_DIR.") from None
        if not held.enter_context(sqlite.using(data_dir, alone=False)):
            raise SetupError(f"The audit store at {path} is being moved or restored. Wait for that to end.")
        remove_abandoned(data_dir)
        if not must_exist and not path.exists():
            _create(path)
        _require_header(path)
        engine, lock = sqlite.writing_engine(path), held.pop_all()
    event.listen(engine, "engine_disposed", lambda _: lock.close())
    return engine


def _create(path: Path) -> None:
    """Whole or not at all, so that an empty file always means that a store was lost."""
    log, index = sqlite.side_files(path)
    try:
        with FileLock(path.with_suffix(".lock"), mode=FILE_MODE):
            if path.exists():
                return
            if log.exists() and log.stat().st_size:
                raise _no_store(path)
            index.unlink(missing_ok=True)
            with staged(path, replace=False) as partial:
                engine = sqlite.writing_engine(partial)
                try:
                    with engine.begin() as connection:
                        _bring_up_to_date(connection)
                finally:
                    engine.dispose()
    except (OSError, DataError) as error:
        raise SetupError(f"{path} cannot be made: {error}. Set VQAGATE_DATA_DIR.") from None


def _require_header(path: Path) -> None:
    """SQLite takes a file without one for a new database, and deletes the log beside it."""
    if not path.is_file() or path.stat().st_size < len(sqlite.MAGIC):
        raise _no_store(path)


def _no_store(place: Place) -> SetupError:
    if isinstance(place, str):
        return SetupError("The database holds no audit store.")
    if place.name != FILE_NAME or not (place.exists() or sqlite.side_files(place)[0].exists()):
        return SetupError(f"{place} holds no audit store.")
    return SetupError(
        f"{place} is empty or gone, so its records are lost. Run `vqagate restore` on a backup, or delete "
        "it with its -wal and -shm files to begin a new store."
    )
