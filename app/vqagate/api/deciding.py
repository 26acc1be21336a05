"""What every deciding route does: read the frame, run the gate, put the decision on record."""

import asyncio
import contextvars
import hashlib
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

import structlog
from fastapi import Depends, Request
from PIL.Image import Image

from vqagate.api.service import CurrentService
from vqagate.configuration import Configuration
from vqagate.deadline import Deadline
from vqagate.errors import InputError
from vqagate.gate.decision import Decision, Reason, Risk
from vqagate.gate.gate import Outcome
from vqagate.gate.guarded import HIGHEST_RISK
from vqagate.gate.methods import Method
from vqagate.gate.policy import Policy
from vqagate.gate.stopwatch import Stopwatch
from vqagate.limits import MAX_CASE_CHARS
from vqagate.media import as_jpeg, decode_base64, read_frame
from vqagate.records import Asked, Draw
from vqagate.store import Entry

log = structlog.get_logger("vqagate")

CASE_HEADER = "X-Case-ID"
_Result = TypeVar("_Result")


def takes(schemas: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The routes read their own bodies: FastAPI's reader spools to disk, and its errors echo the input."""
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    case = {"type": "string", "maxLength": MAX_CASE_CHARS}
    return {
        "requestBody": {"required": True, "content": content},
        "parameters": [
            {"name": CASE_HEADER, "in": "header", "description": "Names the operation.", "schema": case}
        ],
    }


@dataclass(frozen=True)
class _Frame:
    image: Image
    sha256: str
    index: int | None
    jpeg: bytes | None  # only if frames are kept


class Deciding:
    def __init__(self, request: Request, service: CurrentService) -> None:
        self._request, self._service, self._stopwatch = request, service, Stopwatch()
        self._deadline: Deadline = request.state.deadline
        self._case = unquote(request.headers.get(CASE_HEADER, "")).strip() or None
        if self._case and (len(self._case) > MAX_CASE_CHARS or not self._case.isprintable()):
            raise InputError(
                "header_invalid", f"{CASE_HEADER} must be text, of up to {MAX_CASE_CHARS} characters."
            )
        self.loaded = service.worker.require_loaded()

    async def ask(self, frame: _Frame, question: str) -> Decision:
        gate = self.loaded.gate

        def judge(started: float | None = None, **options: Any) -> Outcome:
            self._stopwatch.lap("queue", started)
            return gate.judge(frame.image, question, self._stopwatch, self._deadline, **options)

        if gate.draws_elsewhere:
            outcome = await _on(self._service.remote_callers, lambda: judge(on_models=self._wait_for_models))
        else:
            asked = gate.batchable(frame.image, question, self._deadline)
            outcome = await self._on_models(judge, asked, draws=True)
        return await self._record(outcome, question, self.loaded.configuration, frame)

    async def score(self, draw: Draw, method: Method, policy: Policy) -> Decision:
        def judge() -> Outcome:
            self._stopwatch.lap("queue")
            return self.loaded.gate.judge_draw(draw, method, policy, self._stopwatch, self._deadline)

        self._stopwatch.lap("read")
        configuration = self.loaded.scoring_configuration(method, policy)
        return await self._record(await self._on_models(judge), draw.question, configuration)

    async def abstain_without_frame(self, question: str) -> Decision:
        risk = None
        if self.loaded.settings.policy_name != "paper":
            risk = Risk(score=HIGHEST_RISK, threshold=self.loaded.gate.policy.risk_threshold or 0.0)
        outcome = Outcome(Decision.of("", [Reason.NO_FRAME], None, 0, risk))
        return await self._record(outcome, question, self.loaded.configuration)

    async def read(self, image: bytes | str, index: int | None) -> _Frame:
        """A step of its own, so that a route can let go of the upload before the frame waits its turn."""

        def read() -> _Frame:
            data = decode_base64(image) if isinstance(image, str) else image
            frame = read_frame(data, index)
            jpeg = as_jpeg(frame) if self._service.settings.keep_frames else None
            return _Frame(frame, hashlib.sha256(data).hexdigest(), index, jpeg)

        frame = await _on(self._service.frame_reader, read)
        self._stopwatch.lap("read")
        return frame

    async def _on_models(
        self, job: Callable[[], Outcome], asked: Asked | None = None, draws: bool = False
    ) -> Outcome:
        return await asyncio.wrap_future(self._service.worker.submit(job, self._deadline, asked, draws))

    def _wait_for_models(self, step: Callable[[], _Result]) -> _Result:
        return self._deadline.wait_for(self._service.worker.submit(step, self._deadline))

    async def _record(
        self, outcome: Outcome, question: str, configuration: Configuration, frame: _Frame | None = None
    ) -> Decision:
        service, state, route = self._service, self._request.state, self._request.scope["route"].path
        decision = outcome.decision.model_copy(update={"id": state.request_id})
        entry = Entry(
            id=decision.id,
            route=route,
            caller=state.key_id,
            case=self._case,
            frame_sha256=frame.sha256 if frame else None,
            frame_index=frame.index if frame else None,
            question=question,
            draw=outcome.draw,
            signals=outcome.signals,
            reply=decision.model_dump(mode="json"),
            configuration=configuration,
        )
        jpeg = frame.jpeg if frame else None
        self._deadline.check()
        await _on(service.audit_writers, lambda: service.trail.record(entry, jpeg))
        self._deadline.check()
        self._stopwatch.lap("audit")
        decision = decision.model_copy(update={"timings_ms": self._stopwatch.milliseconds()})
        service.metrics.count_decision(route, decision)
        logged = {"decision", "reasons", "uncertainty", "risk", "timings_ms"}
        log.info("decision", **decision.model_dump(mode="json", include=logged))
        return decision


async def _on(threads: Executor, job: Callable[[], _Result]) -> _Result:
    # An executor keeps a cancelled job until its turn, so the job and its frame are taken back.
    held = [job]
    try:
        return await asyncio.wrap_future(threads.submit(contextvars.copy_context().run, lambda: held.pop()()))
    finally:
        held.clear()


async def _deciding(request: Request, service: CurrentService) -> Deciding:
    return Deciding(request, service)  # FastAPI would make a class on a thread of its pool


CurrentDeciding = Annotated[Deciding, Depends(_deciding)]
