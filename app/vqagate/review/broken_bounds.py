"""The bounds that reviews have broken. The store keeps them, for every gate whose settings name it."""

import threading
from collections.abc import Callable
from datetime import datetime

from sqlalchemy import Connection, inspect, select

from vqagate.config.settings import Settings
from vqagate.core.errors import SetupError
from vqagate.core.log import log
from vqagate.core.promise_state import PromiseState
from vqagate.store.database import Place, only_reading, opening
from vqagate.store.entries import in_utc
from vqagate.store.schema import broken_bounds
from vqagate.store.sqlite import FILE_NAME

_SECONDS_BETWEEN_READS, _REPLY_SECONDS = 5, 30


def read_broken(digest: str, connection: Connection) -> dict[str, datetime]:
    """Those of one calibration, each with the time since when."""
    rows = connection.execute(select(broken_bounds).filter_by(calibration=digest))
    return {row.bound: in_utc(row.time) for row in rows}


def follow_broken(digest: str, settings: Settings, state: PromiseState) -> Callable[[], None]:
    """For a gate without a service. It keeps `state` current, from now until its result is called."""
    file = settings.data_dir / FILE_NAME
    place = settings.database_address or file
    has_store = place != file

    def read() -> None:
        """It makes no store, and upgrades none. One that was there must stay, or reviews would go unseen."""
        nonlocal has_store
        with opening(place):
            if has_store := has_store or file.exists():
                state.broken.update(_look_up(digest, place))
        state.was_read()

    try:
        read()
    except SetupError as error:
        raise SetupError(f"Nothing tells whether the calibration's promise is broken. {error}") from None
    ended = threading.Event()

    def follow() -> None:
        while not ended.wait(_SECONDS_BETWEEN_READS):
            try:
                read()
            except Exception as error:
                cause = str(error) if isinstance(error, SetupError) else type(error).__name__
                log.warning("promise_unchecked", cause=cause)

    threading.Thread(target=follow, name="vqagate-promise", daemon=True).start()
    return ended.set


def _look_up(digest: str, place: Place) -> dict[str, datetime]:
    with only_reading(place) as connection:
        connection.execution_options(reply_seconds=_REPLY_SECONDS)
        has_table = inspect(connection).has_table(broken_bounds.name)
        return read_broken(digest, connection) if has_table else {}
