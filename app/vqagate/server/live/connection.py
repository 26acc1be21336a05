"""One client's socket: its messages go into a session, and the session's decisions into an outbox."""

import asyncio
import hashlib
import json
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from starlette.websockets import WebSocket, WebSocketDisconnect

from vqagate import limits
from vqagate.core.errors import InputError, StoreError
from vqagate.core.log import log
from vqagate.data.media import as_jpeg, decode_base64, read_frame
from vqagate.data.media.header import check_header
from vqagate.gate.engine import Engine
from vqagate.live.scheduler import Scheduler
from vqagate.live.standing import StandingQuestion
from vqagate.live.update import Update
from vqagate.live.view import rule_name
from vqagate.review.frames import noting_training
from vqagate.server import paths
from vqagate.server.access import may_ask, no_key
from vqagate.server.decision_request import case_of, on_threads
from vqagate.server.live.messages import Unwatch, Watch, read_message
from vqagate.server.live.outbox import Outbox
from vqagate.server.live.pings import RoundTrip
from vqagate.server.problems import problem_for
from vqagate.server.service import Service
from vqagate.store import Entry

_POLICY_VIOLATION, _TRY_AGAIN = 1008, 1013


class Connection:
    def __init__(self, socket: WebSocket, service: Service, gate: Engine) -> None:
        self._socket, self._service, self._gate = socket, service, gate
        self._scheduler, self._case = Scheduler(gate), case_of(socket.headers)
        self._outbox = Outbox(self, RoundTrip(socket).seconds, self._start)
        # The id of the last record of each question, and of each case.
        self._last_of_watch = WeakKeyDictionary[StandingQuestion, str]()
        self._last_of_case: dict[str | None, str] = {}
        self._tasks = set[asyncio.Task[None]]()
        self._ended = asyncio.Future[None]()

    async def run(self) -> None:
        for each in (self._listen(), self._decide(), self._outbox.run()):
            self._start(each)
        try:
            await self._ended
        except (WebSocketDisconnect, TimeoutError):
            pass  # the client left, or takes nothing
        except Exception as error:
            await self._stop()
            await self._hang_up(error)
        finally:
            await self._stop()

    def _start(self, work: Coroutine[None, None, None]) -> None:
        """A failure of any ends the connection."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._note_end)

    def _note_end(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._ended.done():
            self._ended.set_exception(error)

    async def _stop(self) -> None:
        self._scheduler.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _listen(self) -> None:
        credit, counted = float(limits.MAX_LIVE_MESSAGE_BURST), time.monotonic()
        while True:
            try:
                async with asyncio.timeout(limits.LIVE_IDLE_SECONDS):
                    message = await self._socket.receive()
            except TimeoutError:
                raise InputError(
                    "session_idle", f"Nothing came for {limits.LIVE_IDLE_SECONDS} seconds."
                ) from None
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            now = time.monotonic()
            earned, counted = (now - counted) * limits.MAX_LIVE_MESSAGE_RATE, now
            if (credit := min(limits.MAX_LIVE_MESSAGE_BURST, credit + earned) - 1) < 0:
                raise InputError(
                    "rate_too_high", f"Send up to {limits.MAX_LIVE_MESSAGE_RATE} messages a second."
                )
            await self._take(message.get("bytes"), message.get("text") or "")
            del message
            # Messages that are already here would otherwise keep the loop to themselves.
            await asyncio.sleep(0)

    async def _take(self, image: bytes | None, text: str) -> None:
        name, at = None, None
        try:
            if image is None:
                message = read_message(text)
                if isinstance(message, Watch):
                    case = (message.case or "").strip() or self._case
                    self._scheduler.watch(name := message.watch, message.question, case)
                    self._outbox.forget(name)
                    return
                if isinstance(message, Unwatch):
                    self._scheduler.unwatch(name := message.watch)
                    self._outbox.forget(name)
                    return
                image, at = decode_base64(message.image), message.time
            self._service.metrics.live_frames.inc()
            check_header(image)
            self._scheduler.take(partial(read_frame, image), at, image)
        except InputError as error:
            await self.send_error(error, name)

    async def _decide(self) -> None:
        while True:
            if (gate := self._service.startup.require_gate()) is not self._gate:
                self._gate = gate
                self._scheduler.move_to(gate)
                self._outbox.clear()
            try:
                shown = await on_threads(self._service.live_threads, self._scheduler.next_shown)
            except InputError as error:
                await self.send_error(error)
                continue
            if shown is None:
                raise WebSocketDisconnect
            if not may_ask(self._socket.state.key_digest, self._service.settings):
                raise no_key()
            if failure := gate.failure:
                raise failure
            if shown.error:
                await self.send_error(shown.error, shown.decision.watch)
            if self._service.certificate_of(gate).is_wholly_broken:
                shown = replace(shown, decision=shown.decision.model_copy(update={"certificate": None}))
            if self.is_wanted(shown):
                await self._outbox.put(shown)
            del shown  # it holds a frame

    def is_wanted(self, shown: Update) -> bool:
        return shown.watch is not None and self._scheduler.is_watching(shown.watch)

    async def require_record(self, shown: Update) -> None:
        if fault := self._service.trail.fault:
            raise StoreError(fault)
        require = partial(self._service.trail.require_unerased, self._followed_by(shown))
        await on_threads(self._service.audit_writers, require)

    async def send(self, shown: Update) -> None:
        self._service.metrics.count_decision(paths.LIVE, shown.decision)
        if shown.record:
            self._service.metrics.live_age.observe(shown.decision.age_ms / 1000)
        await self._send(shown.decision.model_dump_json())

    async def record(self, shown: Update) -> None:
        """Once it is begun, it is finished even if the client leaves: a withdrawal was shown already."""
        decision = shown.decision
        await asyncio.shield(
            on_threads(self._service.audit_writers, partial(self._record, shown, self._gate))
        )
        log.info("shown", id=decision.id, decision=decision.decision, reasons=decision.reasons)

    def _followed_by(self, shown: Update) -> set[str]:
        if not (watch := shown.watch):
            return set()
        return set(filter(None, (self._last_of_watch.get(watch), self._last_of_case.get(watch.case))))

    def _record(self, shown: Update, gate: Engine) -> None:
        setup = (gate.for_question(shown.watch.question) if shown.watch else gate).setup
        seen, made, settings = shown.seen, shown.record, self._service.settings
        data = seen.arrival.data if seen else None
        entry = Entry(
            id=shown.decision.id,
            route=paths.LIVE,
            caller=self._socket.state.key_id,
            case=shown.watch.case if shown.watch else None,
            frame_sha256=hashlib.sha256(data).hexdigest() if data else None,
            question=shown.decision.question,
            evidence=made.evidence.encode() if made else None,
            signals=made.for_reviewers if made else {},
            reply=shown.decision.to_dict(),
            configuration=setup.configuration | {"live": rule_name(settings.view_check)},
        )
        entry = noting_training(entry, setup.models.seen_cases)
        # A frame from outside the body can show faces, so any doubt about where it is from drops it.
        is_inside = (
            seen and seen.view.is_surely_inside and made and "frame" not in (made.evidence.unfamiliar or ())
        )
        jpeg = as_jpeg(seen.frame) if seen and is_inside and settings.keep_frames else None
        self._service.trail.record(entry, jpeg, self._followed_by(shown))
        if shown.watch:
            self._last_of_watch[shown.watch] = self._last_of_case[shown.watch.case] = entry.id

    async def send_error(self, error: Exception, watch: str | None = None) -> None:
        problem = problem_for(error, self._socket.state.request_id)
        self._service.report(problem, error)
        await self._send(json.dumps(problem.model_dump() | {"type": "error", "watch": watch}))

    async def _send(self, text: str) -> None:
        async with asyncio.timeout(limits.LIVE_SEND_SECONDS):
            await self._socket.send_text(text)

    async def _hang_up(self, error: Exception) -> None:
        with suppress(WebSocketDisconnect, TimeoutError, RuntimeError):
            await self.send_error(error)
            async with asyncio.timeout(limits.LIVE_SEND_SECONDS):
                await self._socket.close(_POLICY_VIOLATION if isinstance(error, InputError) else _TRY_AGAIN)
