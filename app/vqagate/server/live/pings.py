"""Lets a session find out whether its client has caught up. ASGI has no pings, and buffers hide a backlog."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from starlette.websockets import WebSocket
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.http11 import Request
from websockets.protocol import State

_EXTENSION, _PAYLOAD = "vqagate.ping", b"caught up?"
_PATIENCE_SECONDS, _LONGEST_MEMORY_SECONDS = 1.0, 5.0


class PingingProtocol(WebSocketsSansIOProtocol):
    _on_pong: Callable[[], None] | None = None

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if not self.close_sent:
            extensions: dict[str, Any] = self.scope["extensions"]
            extensions[_EXTENSION] = self._ping

    def handle_pong(self, event: Frame) -> None:
        super().handle_pong(event)
        if self._on_pong and bytes(event.data) == _PAYLOAD:
            on_pong, self._on_pong = self._on_pong, None
            on_pong()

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
