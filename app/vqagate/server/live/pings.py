"""Lets a session find out whether its client has caught up. ASGI has no pings, and buffers hide a backlog."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from starlette.websockets import WebSocket
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

_EXTENSION, _PAYLOAD = "vqagate.ping", b"caught up?"
# Python's `websockets` answers pings while it reads ahead of its caller, until it holds over 16 fragments.
_READS_AHEAD, _FRAGMENTS_READ_AHEAD = "websockets/", 16
_PATIENCE_SECONDS, _LONGEST_MEMORY_SECONDS = 1.0, 5.0


class PingingProtocol(WebSocketsSansIOProtocol):
    _on_pong: Callable[[], None] | None = None

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if self.close_sent:
            return
        extensions: dict[str, Any] = self.scope["extensions"]
        reads_ahead = any(_READS_AHEAD in each for each in event.headers.get_all("User-Agent"))
        extensions[_EXTENSION] = self._ping_twice if reads_ahead else self._ping
        if reads_ahead:
            self.conn.send_text = self._send_in_fragments  # type: ignore[method-assign, assignment]

    def handle_pong(self, event: Frame) -> None:
        super().handle_pong(event)
        if self._on_pong and bytes(event.data) == _PAYLOAD:
            on_pong, self._on_pong = self._on_pong, None
            on_pong()

    def _send_in_fragments(self, data: bytes) -> None:
        """So that the library takes in no more until its caller has this message."""
        ServerProtocol.send_text(self.conn, data, fin=False)
        for left in reversed(range(_FRAGMENTS_READ_AHEAD)):
            self.conn.send_continuation(b"", fin=not left)

    def _ping_twice(self, on_pong: Callable[[], None]) -> None:
        """The library still answers a ping that came in one piece with the last message."""
        self._ping(partial(self._ping, on_pong))

    def _ping(self, on_pong: Callable[[], None]) -> None:
        if self.conn.state is State.OPEN and not self.transport.is_closing():
            self._on_pong = on_pong
            self.conn.send_ping(_PAYLOAD)
            self.transport.write(b"".join(self.conn.data_to_send()))


class RoundTrip:
    """A ping waits behind each message that the client has not read, and its pong behind each frame."""

    def __init__(self, socket: WebSocket) -> None:
        self._ping: Callable[[Callable[[], None]], None] = socket.scope["extensions"][_EXTENSION]
        self._is_back = asyncio.Event()
        self._is_back.set()
        self._sent_at = self._longest = self._longest_until = 0.0

    async def seconds(self) -> float | None:
        """None while the client is still behind."""
        if self._is_back.is_set():
            self._is_back.clear()
            self._sent_at = time.monotonic()
            self._ping(self._note_pong)
        try:
            await asyncio.wait_for(self._is_back.wait(), _PATIENCE_SECONDS)
        except TimeoutError:
            return None
        return self._longest

    def _note_pong(self) -> None:
        """A delay counts for as long again: a client that reads ahead answers quickly until it is full."""
        now = time.monotonic()
        if (took := now - self._sent_at) >= self._longest or now >= self._longest_until:
            self._longest, self._longest_until = took, now + min(took, _LONGEST_MEMORY_SECONDS)
        self._is_back.set()
