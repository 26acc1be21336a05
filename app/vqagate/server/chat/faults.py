"""Errors as ordinary replies, for clients that show nothing on an HTTP error."""

import asyncio
import re
from contextlib import suppress

from starlette.responses import Response
from starlette.types import Message, Receive

from vqagate.server.chat.replies import Fault, reply
from vqagate.server.problems import Problem

# Inside a JSON string the quotes would be escaped, so this finds only a field.
_STREAM = re.compile(rb'"stream"\s{0,20}:\s{0,20}true')
_OVERLAP = 64
_SKIM_SECONDS = 2


class FaultReply:
    """A streaming client reads only a stream, so a refused body is skimmed for that, and not kept."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._tail, self._streams, self._ended = b"", False, False

    async def receive(self) -> Message:
        message = await self._receive()
        seen = self._tail + message.get("body", b"")
        self._streams |= _STREAM.search(seen) is not None
        self._tail, self._ended = seen[-_OVERLAP:], not message.get("more_body")
        return message

    async def response(self, problem: Problem) -> Response:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SKIM_SECONDS):
                while not (self._ended or self._streams):
                    await self.receive()
        fault = Fault(
            id=None,
            decision="abstain",
            answer=None,
            reasons=[problem.code],
            message=f"No answer is given, because the gate could not check one. {problem.detail}",
            uncertainty=None,
            status=problem.status,
        )
        return reply(problem.id, fault, self._streams)
