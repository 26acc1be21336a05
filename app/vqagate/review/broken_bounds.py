"""The bounds that reviews have broken. The store keeps them, for every gate whose settings name it."""

import threading
from collections.abc import Callable
from datetime import datetime

from sqlalchemy import Connection, inspect, select

from vqagate.config.settings import Settings
from vqagate.core.errors import SetupError
from vqagate.core.log import log
from vqagate.store.database import only_reading, opening
from vqagate.store.entries import in_utc
from vqagate.store.schema import broken_bounds
from vqagate.store.sqlite import FILE_NAME

_SECONDS_BETWEEN_READS, _REPLY_SECONDS = 5, 30


def read_broken(digest: str, connection: Connection) -> dict[str, datetime]:
    """Those of one calibration, each with the time since when."""
    rows = connection.execute(select(broken_bounds).filter_by(calibration=digest))
    return {row.bound: in_utc(row.time) for row in rows}


def follow_broken(digest: str, settings: Settings, stopped: set[str]) -> Callable[[], None]:
    """For a gate without a service. It adds them to `stopped`, now and until its result is called."""
    try:
        stopped.update(_look_up(digest, settings))
    except SetupError as error:
        raise SetupError(f"Nothing tells whether the calibration's promise is broken. {error}") from None
    ended = threading.Event()

    def follow() -> None:
        while not ended.wait(_SECONDS_BETWEEN_READS):
            try:
                stopped.update(_look_up(digest, settings))
            except SetupError as error:
                # A store that is down takes no marks either, so what was last read still holds.
                log.warning("promise_unchecked", cause=str(error))

    threading.Thread(target=follow, name="vqagate-promise", daemon=True).start()
    return ended.set


def _look_up(digest: str, settings: Settings) -> dict[str, datetime]:
    """It makes no store, and upgrades none."""
    file = settings.data_dir / FILE_NAME
    place = settings.database_url.get_secret_value() if settings.database_url else file
    with opening(place):
        if place == file and not file.exists():
            return {}
        with only_reading(place) as connection:
            connection.execution_options(reply_seconds=_REPLY_SECONDS)
            has_table = inspect(connection).has_table(broken_bounds.name)
            return read_broken(digest, connection) if has_table else {}
