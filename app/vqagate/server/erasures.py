"""The reviewers' routes that erase decisions."""

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from vqagate.core.log import log
from vqagate.limits import MIB
from vqagate.server import paths
from vqagate.server.bodies import JSON, read_json
from vqagate.server.problems import documented
from vqagate.server.service import CurrentService
from vqagate.store import erasing
from vqagate.store.erasing import Erasure, Subject

router = APIRouter(prefix=f"{paths.AUDIT}/erasures", tags=["audit"], responses=documented(401, 403, 503))


@router.post(
    "",
    openapi_extra={
        "requestBody": {"required": True, "content": {JSON: {"schema": Subject.model_json_schema()}}}
    },
    responses=documented(400, 404, 408, 413, 415, 422),
)
async def erase(request: Request, service: CurrentService) -> Erasure:
    """Remove a case, a decision or a span of time for good. Decisions wait meanwhile.

    After a 503 the erasure may be pending, and the same request finishes it.
    """
    subject = await read_json(request, Subject, MIB)  # in the body, because proxies log addresses
    done = await run_in_threadpool(erasing.erase, service.trail.access, subject, request.state.key_id)
    log.warning("erased", erasure=done.id, decisions=done.decisions)
    return done


@router.get("")
def erasures(service: CurrentService) -> list[Erasure]:
    """The record of each erasure, and whether it is complete."""
    return erasing.erasures_made(service.trail.access)
