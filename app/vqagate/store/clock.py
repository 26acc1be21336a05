"""The store's own time, by which frames are deleted. It follows the clock, but not through a leap.

A clock that is wrong by a year looks just like a gate that was stopped for a year. Only one of the two
mistakes can be put right afterwards, so neither counts.
"""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, func, select

from vqagate.core.log import log
from vqagate.store.entries import in_utc
from vqagate.store.schema import clock

_LEAST_LEAP, _LONG_WEEKEND = timedelta(hours=1), timedelta(days=4)


def store_time(connection: Connection, retention: timedelta) -> datetime:
    return _read(connection, retention)[1]


def advance(connection: Connection, retention: timedelta) -> None:
    wall, time, leap = _read(connection, retention)
    connection.execute(clock.update().values(wall=wall, time=time))
    if leap:
        log.warning("clock_leapt", hours=round(leap / timedelta(hours=1)))


def _read(connection: Connection, retention: timedelta) -> tuple[datetime, datetime, timedelta | None]:
    """The clock, the store's time, and the leap that the latter has left out."""
    last_wall, time, on_server = connection.execute(select(clock.c.wall, clock.c.time, func.now())).one()
    # Gates that share a database go by its clock, because theirs may differ.
    wall = datetime.now(UTC) if connection.dialect.name == "sqlite" else in_utc(on_server)
    step = wall - in_utc(last_wall)
    if abs(step) > max(_LEAST_LEAP, min(retention / 4, _LONG_WEEKEND)):
        return wall, in_utc(time), step
    return wall, in_utc(time) + step, None
