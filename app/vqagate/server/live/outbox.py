"""The decisions on their way to one client.

Only the newest of each question waits. It goes out when it is on record and the client has caught up, with
the time that this took in its age. A withdrawal waits for neither.
"""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, replace
from typing import Protocol

from vqagate.core.decision import Reason
from vqagate.core.errors import StoreError
from vqagate.live.decision import LiveDecision
from vqagate.live.update import Update

# An answer is withdrawn if the one that replaces it takes longer than this to go out.
_REPLACING_SECONDS = 0.2
_TOO_LATE = "No answer is given, because it would not reach the screen in time."


class Client(Protocol):
    def is_wanted(self, shown: Update) -> bool: ...
    async def require_record(self, shown: Update) -> None: ...
    async def record(self, shown: Update) -> None: ...
    async def send(self, shown: Update) -> None: ...
    async def send_error(self, error: Exception, watch: str | None = None) -> None: ...


@dataclass(frozen=True)
class _Told:
    """What the client shows for one question."""

    state: str  # the session's id for it
    id: str  # its record's. One state that comes back after a withdrawal is a new record
    is_answer: bool


class Outbox:
    def __init__(
        self,
        client: Client,
        round_trip: Callable[[], Awaitable[float | None]],
        start: Callable[[Coroutine[None, None, None]], object],
    ) -> None:
        """`start` runs a coroutine beside the others, until the session ends."""
        self._client, self._round_trip, self._start = client, round_trip, start
        self._waiting: dict[str, tuple[Update, float]] = {}  # by watch, with when it was decided
        self._told: dict[str, _Told] = {}
        self._has_mail = asyncio.Event()

    async def put(self, shown: Update) -> None:
        decision = shown.decision
        told = self._told.get(decision.watch)
        if told and told.is_answer and decision.answer is None:
            self._waiting.pop(decision.watch, None)
            await self._withdraw(shown)
            return
        if told and told.is_answer and told.state != decision.id:
            self._start(self._withdraw_unless_replaced(told, _too_late(shown)))
        self._waiting[decision.watch] = shown, time.monotonic()
        self._has_mail.set()

    def forget(self, name: str) -> None:
        self._waiting.pop(name, None)
        self._told.pop(name, None)

    def clear(self) -> None:
        self._waiting.clear()

    async def run(self) -> None:
        while True:
            await self._has_mail.wait()
            self._has_mail.clear()
            while self._waiting:
                delay, is_sent = await self._round_trip(), False
                while self._waiting and not is_sent:
                    is_sent = await self._deliver(next(iter(self._waiting)), delay)

    async def _deliver(self, name: str, delay: float | None) -> bool:
        """Whether it sent a decision. `delay` is how long one takes to be read, if the client keeps up."""
        shown, told = _as_of_now(*self._waiting[name], delay), self._told.get(name)
        state = shown.decision.id
        try:
            if told is None or told.state != state:
                told = _Told(state, uuid.uuid4().hex, shown.decision.answer is not None)
                await self._client.record(_with_id(shown, told.id))
            elif told.is_answer:
                await self._client.require_record(shown)
            elif delay is None:
                del self._waiting[name]  # it would only add to the client's backlog
                return False
        except StoreError as error:
            await self._client.send_error(error, name)
            if shown.decision.answer is not None:
                self._waiting.pop(name, None)
                return False
        assert told is not None
        # A newer one may have come while that was written.
        if (newest := self._waiting.pop(name, None)) is None:
            return False
        if (shown := _as_of_now(*newest, delay)).decision.id != state:
            self._waiting[name] = newest
            return False
        return await self._tell(shown, told)

    async def _tell(self, shown: Update, told: _Told) -> bool:
        if is_wanted := self._client.is_wanted(shown):
            self._told[shown.decision.watch] = told
            await self._client.send(_with_id(shown, told.id))
        return is_wanted

    async def _withdraw(self, shown: Update) -> None:
        told = _Told(shown.decision.id, uuid.uuid4().hex, is_answer=False)
        self._start(self._record_afterwards(_with_id(shown, told.id)))
        await self._tell(shown, told)

    async def _withdraw_unless_replaced(self, told: _Told, withdrawal: Update) -> None:
        await asyncio.sleep(_REPLACING_SECONDS)
        if self._told.get(withdrawal.decision.watch) is told:
            await self._withdraw(withdrawal)

    async def _record_afterwards(self, shown: Update) -> None:
        try:
            await self._client.record(shown)
        except StoreError as error:
            await self._client.send_error(error, shown.decision.watch)


def _as_of_now(shown: Update, decided_at: float, delay: float | None) -> Update:
    decision = shown.decision
    is_answer = decision.answer is not None
    spent = 1000 * (time.monotonic() - decided_at + (delay or 0) * is_answer)
    left = round(max(0, decision.expires_ms - spent), 1)
    aged = decision.model_copy(update={"age_ms": round(decision.age_ms + spent, 1)})
    if is_answer and (delay is None or not left):
        return _too_late(replace(shown, decision=aged))
    return replace(shown, decision=aged.model_copy(update={"expires_ms": left}) if is_answer else aged)


def _too_late(shown: Update) -> Update:
    kept = shown.decision.model_dump(
        include={"watch", "answered_by", "question", "time", "age_ms", "expires_ms"}
    )
    risk = shown.watch.highest_risk if shown.watch else None
    expired = LiveDecision.without_asking(Reason.EXPIRED, risk, _TOO_LATE, id=Reason.EXPIRED, **kept)
    return Update(expired, watch=shown.watch)


def _with_id(shown: Update, id: str) -> Update:
    return replace(shown, decision=shown.decision.model_copy(update={"id": id}))
