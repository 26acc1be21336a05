"""A request's slot and its deadline. No work starts without the first, or goes on past the second."""

import asyncio
from collections import Counter

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vqagate.core.deadline import Deadline
from vqagate.core.errors import DeadlineError, InputError, UnavailableError
from vqagate.server import paths
from vqagate.server.service import Service

DEADLINE_HEADER = "X-Deadline-Ms"


class Admission:
    """Bounds the requests that wait for the models, and with them the memory that uploads take."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
        # By whether they are about a frame, so that bulk scoring never takes a live question's slot.
        self._pending = Counter[bool]()
        service.metrics.pending.set_function(self._pending.total)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST" or scope["path"] not in paths.ADMITTED:
            await self._app(scope, receive, send)
            return
        self._service.require_models()
        if self._pending[kind := scope["path"] != paths.SCORE] >= self._service.settings.max_pending:
            raise UnavailableError("overloaded", f"{self._pending[kind]} requests are already waiting.")
        deadline = scope["state"]["deadline"] = Deadline(self._seconds(Headers(scope=scope)))
        self._pending[kind] += 1
        try:
            await _Attendance(receive, send).run(self._app, scope, deadline)
        except asyncio.CancelledError:
            # Only the server cancels a request from outside, when its time to drain has run out.
            raise UnavailableError("shutting_down", "The gate is stopping.") from None
        finally:
            self._pending[kind] -= 1
            deadline.abandon()

    def _seconds(self, headers: Headers) -> float:
        longest = self._service.settings.deadline_seconds
        if (given := headers.get(DEADLINE_HEADER)) is None:
            return longest
        if not (given.isascii() and given.isdecimal() and len(given) < 20 and int(given)):
            raise InputError("header_invalid", f"{DEADLINE_HEADER} must be a whole number above 0.")
        return min(longest, int(given) / 1000)


class _Attendance:
    """Cancels a request at its deadline, or when its client leaves. Servers do neither by themselves."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._watching: asyncio.Task[None] | None = None
        self._left = False

    async def run(self, app: ASGIApp, scope: Scope, deadline: Deadline) -> None:
        try:
            async with asyncio.timeout(deadline.remaining) as self._limit:
                await app(scope, self._receive_then_watch, self._send_undisturbed)
        except TimeoutError:
            if not self._limit.expired():
                raise
            raise (ClientDisconnect if self._left else DeadlineError) from None
        finally:
            self._stop_watching()

    async def _receive_then_watch(self) -> Message:
        message = await self._receive()
        if message["type"] == "http.request" and not message.get("more_body"):
            self._watching = asyncio.create_task(self._watch())
        return message

    async def _watch(self) -> None:
        await self._receive()  # after the body, the only message is that the client has left
        if not self._limit.expired():
            self._left = True
            self._limit.reschedule(0)

    async def _send_undisturbed(self, message: Message) -> None:
        self._stop_watching()
        self._limit.reschedule(None)
        await self._send(message)

    def _stop_watching(self) -> None:
        if self._watching:
            self._watching.cancel()
