"""The routes by which each reviewer keeps a mark of their own, and disagreements are settled."""

from typing import Any

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from vqagate.limits import MIB
from vqagate.review.marks import Mark
from vqagate.review.reviewer import Blinded, Unblinded
from vqagate.server import paths
from vqagate.server.audit import CurrentReviewer, Id
from vqagate.server.bodies import JSON, read_json
from vqagate.server.problems import documented

router = APIRouter(prefix=paths.AUDIT, tags=["audit"], responses=documented(401, 403, 404, 422, 503))
_EXAMPLE = {"verdict": "wrong", "reference": "The grasper is at the left top.", "type": "location"}
_BODY = {"required": True, "content": {JSON: {"schema": Mark.model_json_schema(), "example": _EXAMPLE}}}
_PUT: dict[str, Any] = {
    "openapi_extra": {"requestBody": _BODY},
    "responses": documented(400, 408, 409, 413, 415),
}


@router.get("/decisions/{id}/mark")
def own_mark(id: Id, reviewer: CurrentReviewer) -> Unblinded | Blinded:
    """The decision with your mark. While the queue waits for that, it comes without the gate's verdict."""
    return reviewer.get(id)


@router.put("/decisions/{id}/mark", **_PUT)
async def mark(id: Id, request: Request, reviewer: CurrentReviewer) -> Unblinded | Blinded:
    """Set your own mark. Where verdicts differ, the decision is disputed until that is settled."""
    return await run_in_threadpool(reviewer.mark, id, await read_json(request, Mark, MIB))


@router.put("/decisions/{id}/settlement", **_PUT)
async def settle(id: Id, request: Request, reviewer: CurrentReviewer) -> Unblinded | Blinded:
    """Say what counts where marks differ. It lapses while a changed verdict is against it."""
    return await run_in_threadpool(reviewer.settle, id, await read_json(request, Mark, MIB))
