"""Opens PostgreSQL so that a commit is durable, and no wait for the server is endless."""

import time
from typing import Any

import psycopg
from sqlalchemy import URL, Engine, create_engine, event

USE_LOCK = int.from_bytes(b"vqa use")  # every connection shares it, and a move out holds it alone
_WAIT_SECONDS = 5
_REPLY_SECONDS = 10.0
_NETWORK = {
    "connect_timeout": _WAIT_SECONDS,
    "tcp_user_timeout": 2000 * _WAIT_SECONDS,
    "keepalives_idle": _WAIT_SECONDS,
    "keepalives_interval": _WAIT_SECONDS,
}
# Whatever the server's defaults are. The driver reads only ISO dates, another zone can push a time past the
# year 9999, and marks and erasures must see what was committed while they waited for a lock.
_SESSION = {
    "client_encoding": "UTF8",
    "DateStyle": "ISO",
    "TimeZone": "UTC",
    "default_transaction_isolation": "read committed",
    "lock_timeout": f"{_WAIT_SECONDS}s",
}


class _Connection(psycopg.Connection[Any]):
    """libpq has no limit on the wait for a reply, which a frozen server or a proxy may never send."""

    reply_seconds = _REPLY_SECONDS

    def wait(self, gen: Any, *arguments: Any, **named: Any) -> Any:
        return super().wait(self._given_up_in_time(gen), *arguments, **named)

    def _given_up_in_time(self, exchange: Any) -> Any:
        """psycopg resumes an exchange ten times a second, with nothing if the socket was silent."""
        heard, ready = time.monotonic(), None
        try:
            while True:
                if ready := (yield exchange.send(ready)):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.reply_seconds:
                    self.close()
                    raise psycopg.errors.ConnectionTimeout("the server does not reply")
        except StopIteration as end:
            return end.value


def engine_for(url: URL, is_reader: bool) -> Engine:
    network = {name: str(value) for name, value in _NETWORK.items()}
    url = url.set(drivername="postgresql+psycopg", query=network | dict(url.query))
    # The trail limits its own readers, so a write never waits for a connection.
    engine = create_engine(url, hide_parameters=True, pool_pre_ping=True, pool_size=8, max_overflow=-1)

    @event.listens_for(engine, "do_connect")
    def connect(dialect: Any, record: Any, arguments: Any, named: Any) -> _Connection:
        return _Connection.connect(*arguments, **named)

    # Ahead of SQLAlchemy's own first queries, which need the encoding.
    @event.listens_for(engine, "connect", insert=True)
    def configure(connection: Any, _: Any) -> None:
        for name, value in _SESSION.items():
            connection.execute(f"SET {name} = '{value}'")
        # With `off`, the server would confirm a commit before it is on disk. Every other level is durable.
        if connection.execute("SHOW synchronous_commit").fetchone()[0] == "off":
            connection.execute("SET synchronous_commit = on")
        if is_reader:
            connection.execute("SET default_transaction_read_only = on")
        else:
            # The server may never learn that we gave up on a connection, and would keep its locks.
            connection.execute(f"SET idle_in_transaction_session_timeout = '{3 * _REPLY_SECONDS:.0f}s'")
            if not connection.execute(f"SELECT pg_try_advisory_lock_shared({USE_LOCK})").fetchone()[0]:
                connection.close()
                raise psycopg.errors.ObjectInUse("`vqagate migrate` is moving this store")
        connection.commit()

    @event.listens_for(engine, "before_cursor_execute")
    def allow_time(connection: Any, cursor: Any, *_: Any) -> None:
        cursor.connection.reply_seconds = connection.get_execution_options().get(
            "reply_seconds", _REPLY_SECONDS
        )

    @event.listens_for(engine, "reset")
    def forget_time(connection: Any, *_: Any) -> None:
        connection.reply_seconds = _REPLY_SECONDS

    return engine
