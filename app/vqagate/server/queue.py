"""The routes of the queue, which draws a fair sample and hands it out without the gate's verdict."""

from typing import Annotated

from fastapi import APIRouter, Query

from vqagate.core.errors import InputError
from vqagate.review.queue import Queue, QueueOptions, skip
from vqagate.review.reviewer import Blinded
from vqagate.server import paths
from vqagate.server.audit import CurrentReviewer, Id
from vqagate.server.problems import documented
from vqagate.server.promise import subject_of
from vqagate.server.service import CurrentService
from vqagate.store.entries import ID_PATTERN

router = APIRouter(
    prefix=f"{paths.AUDIT}/queue", tags=["audit"], responses=documented(401, 403, 404, 409, 422, 503)
)


@router.get("")
def unfinished(
    service: CurrentService,
    reviewer: CurrentReviewer,
    configuration: Annotated[str | None, Query(pattern=ID_PATTERN)] = None,
) -> list[Blinded]:
    """What you were handed and have not marked, the skipped first. It draws nothing."""
    queue = Queue(service.trail, subject_of(configuration, service).configuration_ids)
    return reviewer.get_blinded(queue.unfinished(reviewer.name))


@router.post("/next")
def next_decision(
    options: Annotated[QueueOptions, Query()], service: CurrentService, reviewer: CurrentReviewer
) -> Blinded | None:
    """Your next decision, and the same one until you mark or skip it. Null when none is left."""
    subject = subject_of(options.configuration, service)
    if not subject.configuration_ids:
        which = "under the calibration in use" if subject.watch else "outside a live session"
        raise InputError("nothing_to_sample", f"No question has been asked {which} yet.")
    options.purpose = options.purpose or subject.purpose
    found = Queue(service.trail, subject.configuration_ids).next_for(reviewer.name, options)
    return next(iter(reviewer.get_blinded([found] if found else [])), None)


@router.post("/{id}/skip", status_code=204)
def skip_decision(id: Id, service: CurrentService, reviewer: CurrentReviewer) -> None:
    """Pass over a decision. It stays in the sample, and counts against the gate until somebody marks it."""
    skip(service.trail, id, reviewer.name)
