"""One client's socket: its messages go into a session, and each decision goes on record and then out."""

import asyncio
import hashlib
import json
import time
from contextlib import suppress
from functools import partial

from starlette.websockets import WebSocket, WebSocketDisconnect

from vqagate import limits
from vqagate.core.errors import InputError, StoreError
from vqagate.core.log import log
from vqagate.data.media import as_jpeg, decode_base64, read_frame
from vqagate.data.media.header import check_header
from vqagate.gate.engine import Engine
from vqagate.live.session import Session, Update
from vqagate.live.view import rule_name
from vqagate.review.frames import noting_training
from vqagate.server import paths
from vqagate.server.access import may_ask, no_key
from vqagate.server.decision_request import case_of, on_threads
from vqagate.server.live.messages import Unwatch, Watch, read_message
from vqagate.server.problems import problem_for
from vqagate.server.service import Service
from vqagate.store import Entry

_POLICY_VIOLATION, _TRY_AGAIN = 1008, 1013


class Connection:
    def __init__(self, socket: WebSocket, service: Service, gate: Engine) -> None:
        self._socket, self._service, self._gate = socket, service, gate
        self._session, self._case = Session(gate), case_of(socket.headers)
        self._on_record: dict[str, str] = {}  # by watch, the id of what it shows

    async def run(self) -> None:
        tasks = [asyncio.create_task(each) for each in (self._listen(), self._speak())]
        try:
            for ended in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                ended.result()
        except (WebSocketDisconnect, TimeoutError):
            pass  # the client left, or takes nothing
        except Exception as error:
            self._session.close()
            await self._hang_up(error)
        finally:
            self._session.close()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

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
                return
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
                    self._session.watch_in_case(name := message.watch, message.question, case)
                    self._on_record.pop(name, None)
                    return
                if isinstance(message, Unwatch):
                    self._session.unwatch(name := message.watch)
                    self._on_record.pop(name, None)
                    return
                image, at = decode_base64(message.image), message.time
            self._service.metrics.live_frames.inc()
            check_header(image)
            self._session.take(partial(read_frame, image), at, image)
        except InputError as error:
            await self._send_error(error, name)

    async def _speak(self) -> None:
        while True:
            if (gate := self._service.startup.require_gate()) is not self._gate:
                self._gate = gate
                self._session.move_to(gate)
                self._on_record.clear()
            try:
                shown = await on_threads(self._service.live_threads, self._session.next_shown)
            except InputError as error:
                await self._send_error(error)
                continue
            if shown is None:
                return
            if not may_ask(self._socket.state.key_digest, self._service.settings):
                raise no_key()
            if failure := gate.worker.failure:
                raise failure
            if shown.error:
                await self._send_error(shown.error, shown.decision.watch)
            await self._deliver(shown)
            del shown  # it holds a frame

    async def _deliver(self, shown: Update) -> None:
        service, decision, began = self._service, shown.decision, time.monotonic()
        if service.certificate_of(self._gate).is_wholly_broken:
            decision = decision.model_copy(update={"certificate": None})
        try:
            last = self._on_record.get(decision.watch)
            if last and not await on_threads(service.audit_writers, partial(service.trail.holds, last)):
                raise InputError("session_erased", "This session's decisions have been erased, so it ends.")
            if self._on_record.get(decision.watch) != decision.id:
                await on_threads(service.audit_writers, partial(self._record, shown, decision.to_dict()))
                self._on_record[decision.watch] = decision.id
                log.info("shown", id=decision.id, decision=decision.decision, reasons=decision.reasons)
            elif decision.answer is not None and (fault := service.trail.fault):
                raise StoreError(fault)
        except StoreError as error:
            self._session.retract(decision.watch)
            await self._send_error(error, decision.watch)
            if decision.answer is not None:
                return
        spent = 1000 * (time.monotonic() - began)
        times = {"age_ms": decision.age_ms + spent, "expires_ms": max(0, decision.expires_ms - spent)}
        decision = decision.model_copy(update={name: round(value, 1) for name, value in times.items()})
        is_expired = decision.answer is not None and not decision.expires_ms
        if shown.watch and self._session.is_watching(shown.watch) and not is_expired:
            service.metrics.count_decision(paths.LIVE, decision)
            if shown.record:
                service.metrics.live_age.observe(decision.age_ms / 1000)
            await self._send(decision.model_dump_json())

    def _record(self, shown: Update, reply: dict[str, object]) -> None:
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
            reply=reply,
            configuration=self._gate.setup.configuration | {"live": rule_name(settings.view_check)},
        )
        entry = noting_training(entry, self._gate.setup.backbone.seen_cases)
        # A frame from outside the body can show faces, so any doubt about where it is from drops it.
        is_inside = (
            seen and seen.view.is_surely_inside and made and "frame" not in (made.evidence.unfamiliar or ())
        )
        self._service.trail.record(
            entry, as_jpeg(seen.frame) if seen and is_inside and settings.keep_frames else None
        )

    async def _send_error(self, error: Exception, watch: str | None = None) -> None:
        problem = problem_for(error, self._socket.state.request_id)
        self._service.report(problem, error)
        await self._send(json.dumps(problem.model_dump() | {"type": "error", "watch": watch}))

    async def _send(self, text: str) -> None:
        async with asyncio.timeout(limits.LIVE_SEND_SECONDS):
            await self._socket.send_text(text)

    async def _hang_up(self, error: Exception) -> None:
        with suppress(WebSocketDisconnect, TimeoutError, RuntimeError):
            await self._send_error(error)
            async with asyncio.timeout(limits.LIVE_SEND_SECONDS):
                await self._socket.close(_POLICY_VIOLATION if isinstance(error, InputError) else _TRY_AGAIN)
