"""What every deciding route does: read the frame, run the gate, put the decision on record."""

import asyncio
import contextvars
import hashlib
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Request
from PIL.Image import Image

from vqagate.core.configuration import Configuration
from vqagate.core.deadline import Deadline
from vqagate.core.decision import Decision, Reason
from vqagate.core.errors import InputError
from vqagate.core.evidence import Evidence
from vqagate.core.log import log
from vqagate.core.policy import Policy
from vqagate.data.media import as_jpeg, decode_base64, read_frame
from vqagate.gate.request import DecisionRecord
from vqagate.gate.request import Request as GateRequest
from vqagate.limits import MAX_CASE_CHARS
from vqagate.review.frames import noting_training
from vqagate.server.service import CurrentService
from vqagate.store import Entry
from vqagate.store.cases import case_name, readable_case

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


def case_of(headers: Mapping[str, str]) -> str | None:
    try:
        return readable_case(unquote(case_name(headers.get(CASE_HEADER, "")), errors="strict"))
    except ValueError:
        raise InputError(
            "header_invalid",
            f"{CASE_HEADER} takes up to {MAX_CASE_CHARS} printable characters, with any %XX as UTF-8.",
        ) from None


@dataclass(frozen=True)
class _Frame:
    image: Image
    sha256: str
    index: int | None
    jpeg: bytes | None  # only if frames are kept


class DecisionRequest:
    def __init__(self, request: Request, service: CurrentService) -> None:
        self._request, self._service = request, service
        self._deadline: Deadline = request.state.deadline
        self._id: str = request.state.request_id
        self._case = case_of(request.headers)
        self.gate = service.startup.require_gate()

    async def ask(
        self, frame: _Frame, question: str, is_follow_up: bool = False, remark: str = ""
    ) -> Decision:
        engine = self.gate.for_question(question)
        request = replace(self._under(engine.setup.policy), is_follow_up=is_follow_up, remark=remark)
        with self._service.turn_at(engine):
            made = await asyncio.wrap_future(engine.ask(frame.image, question, request))
        return await self._record(made.decision, question, engine.setup.configuration, made, frame)

    async def score(self, evidence: Evidence, policy: Policy) -> Decision:
        self._deadline.stopwatch.lap("read")
        made = await asyncio.wrap_future(self.gate.score(evidence, self._under(policy)))
        return await self._record(made.decision, evidence.question, self.gate.setup.describe(policy), made)

    async def abstain(self, question: str, reason: Reason, message: str | None = None) -> Decision:
        setup, taught = self.gate.for_question(question).setup, self.gate.engines[0].setup.models.questions
        decision = Decision.without_asking(
            reason,
            setup.policy.risk.highest if setup.policy.risk else None,
            message,
            id=self._id,
            answered_by=setup.policy.answered_by,
            suggestions=taught.suggestions_for(question) if reason == Reason.UNCLEAR_QUESTION else [],
        )
        return await self._record(decision, question, setup.configuration)

    def _under(self, policy: Policy) -> GateRequest:
        if policy.certificate and self._service.certificate_of(self.gate).is_wholly_broken:
            policy = replace(policy, certificate=None)
        return GateRequest(policy, self._deadline, self._id)

    async def read(self, image: bytes | str, index: int | None) -> _Frame:
        """A step of its own, so that a route can let go of the upload before the frame waits its turn."""

        service = self._service

        def read(data: bytes) -> _Frame:
            frame = read_frame(data, index)
            jpeg = as_jpeg(frame) if service.settings.keep_frames else None
            return _Frame(frame, hashlib.sha256(data).hexdigest(), index, jpeg)

        data = (
            image
            if isinstance(image, bytes)
            else await on_threads(service.frame_reader, partial(decode_base64, image))
        )
        reader = service.dicom_reader if data[128:132] == b"DICM" else service.frame_reader
        frame = await on_threads(reader, partial(read, data))
        self._deadline.stopwatch.lap("read")
        return frame

    async def _record(
        self,
        decision: Decision,
        question: str,
        configuration: Configuration,
        made: DecisionRecord | None = None,
        frame: _Frame | None = None,
    ) -> Decision:
        service, state, route = self._service, self._request.state, self._request.scope["route"].path
        is_covered = decision.certificate or (
            Reason.PROMISE_BROKEN in decision.reasons and made and not made.evidence.parts
        )
        entry = Entry(
            id=decision.id,
            route=route,
            caller=state.key_id,
            case=self._case,
            frame_sha256=frame.sha256 if frame else None,
            frame_index=frame.index if frame else None,
            question=question,
            evidence=made.evidence.encode() if made else None,
            signals=made.for_reviewers if made else {},
            reply=decision.to_dict(),
            configuration=configuration,
            bound=made.groups[0] if made and made.groups and is_covered else None,
        )
        entry = noting_training(entry, self.gate.setup.models.seen_cases)
        jpeg = frame.jpeg if frame else None
        self._deadline.check()
        await on_threads(service.audit_writers, lambda: service.trail.record(entry, jpeg))
        self._deadline.check()
        self._deadline.stopwatch.lap("audit")
        # The one thing that the record cannot hold is how long it took to write.
        decision = decision.model_copy(update={"timings_ms": self._deadline.stopwatch.milliseconds()})
        service.metrics.count_decision(route, decision)
        logged = {"decision", "reasons", "uncertainty", "risk", "timings_ms"}
        log.info("decision", **decision.model_dump(mode="json", include=logged))
        return decision


async def on_threads(threads: Executor, job: Callable[[], _Result]) -> _Result:
    # An executor keeps a cancelled job until its turn, so the job and its frame are taken back.
    held = [job]
    try:
        return await asyncio.wrap_future(threads.submit(contextvars.copy_context().run, lambda: held.pop()()))
    finally:
        held.clear()


async def _decision_request(request: Request, service: CurrentService) -> DecisionRequest:
    return DecisionRequest(request, service)  # FastAPI would make a class on a thread of its pool


CurrentRequest = Annotated[DecisionRequest, Depends(_decision_request)]
