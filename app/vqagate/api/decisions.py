"""The routes that decide."""

import asyncio
from collections.abc import Callable
from typing import Any

import structlog
from fastapi import APIRouter, Request
from PIL.Image import Image

from vqagate.api.bodies import JSON, MULTIPART, read_ask, read_score
from vqagate.api.problems import documented, not_ready
from vqagate.api.schemas import AskBody, ScoreBody
from vqagate.api.service import CurrentService, Service
from vqagate.errors import InputError
from vqagate.gate.decision import Decision
from vqagate.gate.gate import Gate
from vqagate.gate.methods import METHODS
from vqagate.gate.policy import Policy, PolicyName
from vqagate.gate.question import checked_question
from vqagate.gate.stopwatch import Stopwatch
from vqagate.media import FORMATS, decode_base64, read_frame
from vqagate.policies import guarded_policy
from vqagate.records import Completion, Draw

log = structlog.get_logger("vqagate")
router = APIRouter(tags=["decisions"], responses=documented(400, 408, 413, 415, 422, 500, 503))


def _takes(schemas: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The routes read their own bodies: FastAPI's reader spools to disk, and its errors echo the input."""
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": True, "content": content}}


_ASK_JSON = AskBody.model_json_schema()
_UPLOAD = {"type": "string", "format": "binary", "description": ", ".join(FORMATS)}
_ASK_FORM = {**_ASK_JSON, "properties": {**_ASK_JSON["properties"], "image": _UPLOAD}}


@router.post("/v1/ask", openapi_extra=_takes({MULTIPART: _ASK_FORM, JSON: _ASK_JSON}))
async def ask(request: Request, service: CurrentService) -> Decision:
    """Answer a question about a frame, or abstain. Both are HTTP 200."""
    stopwatch = Stopwatch()
    frame, question = await _frame_and_question(request, service)
    return await _decide(request, service, stopwatch, lambda gate: gate.ask(frame, question, stopwatch))


@router.post("/v1/score", openapi_extra=_takes({JSON: ScoreBody.model_json_schema()}))
async def score(request: Request, service: CurrentService) -> Decision:
    """Gate an answer and its samples that were made elsewhere."""
    stopwatch = Stopwatch()
    body = await read_score(request)
    draw = Draw(checked_question(body.question), Completion(body.answer, body.cut_off), tuple(body.samples))

    policy = _named_policy(body.policy, service)

    def job(gate: Gate) -> Decision:
        return gate.score(draw, METHODS[body.method] if body.method else gate.method, stopwatch, policy)

    return await _decide(request, service, stopwatch, job)


def _named_policy(name: PolicyName | None, service: Service) -> Policy | None:
    """None stands for the operator's."""
    if (loaded := service.worker.loaded) is None:
        raise not_ready()
    if name in {None, loaded.settings.policy_name}:
        return None
    if name == "calibrated":
        raise InputError("policy_unavailable", "This service has no calibration. Name another policy.")
    return loaded.settings.paper_policy if name == "paper" else guarded_policy(loaded.settings)


async def _frame_and_question(request: Request, service: Service) -> tuple[Image, str]:
    image, text = await read_ask(request)
    question = checked_question(text)
    frame = await asyncio.get_running_loop().run_in_executor(
        service.frame_reader, lambda: read_frame(decode_base64(image) if isinstance(image, str) else image)
    )
    return frame, question


async def _decide(
    request: Request, service: Service, stopwatch: Stopwatch, job: Callable[[Gate], Decision]
) -> Decision:
    def after_waiting(gate: Gate) -> Decision:
        stopwatch.lap("queue")
        return job(gate)

    stopwatch.lap("read")
    decision = (await service.worker.run(after_waiting)).model_copy(update={"id": request.state.request_id})
    service.metrics.count_decision(request.scope["route"].path, decision)
    log.info(
        "decision",
        **decision.model_dump(
            mode="json", include={"decision", "reasons", "uncertainty", "risk", "timings_ms"}
        ),
    )
    return decision
