"""The reviewers' routes. Only these show withheld answers and samples."""

import asyncio
from collections import Counter
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from vqagate.core.deadline import Deadline
from vqagate.core.errors import DeadlineError, InputError
from vqagate.core.evidence import Evidence
from vqagate.gate.schedule import Task
from vqagate.language.answers import unwrap
from vqagate.review.export import choose_configuration, exported_lines
from vqagate.review.reviewer import Counts, Reviewer, Unblinded, require_evidence
from vqagate.server import paths
from vqagate.server.problems import documented
from vqagate.server.service import CurrentService
from vqagate.signals.meanings import agreeing_with
from vqagate.store import ConfigurationUse, Filter, Stored
from vqagate.store.entries import ID_PATTERN, Selection

router = APIRouter(prefix=paths.AUDIT, tags=["audit"], responses=documented(401, 403, 404, 422, 503))
Id = Annotated[str, Path(pattern=ID_PATTERN)]
RUN = "application/jsonl"


class Export(Selection):
    day_as_case: bool = False


class Wording(BaseModel):
    text: str
    count: int


class Meaning(BaseModel):
    is_the_answer: bool
    wordings: list[Wording]


def _reviewer(request: Request, service: CurrentService) -> Reviewer:
    return Reviewer(service.trail, request.state.key_id, service.settings.reviewer_names)


CurrentReviewer = Annotated[Reviewer, Depends(_reviewer)]


def _unblinded(id: Id, reviewer: CurrentReviewer) -> Unblinded:
    return reviewer.get_unblinded(id)


CurrentDecision = Annotated[Unblinded, Depends(_unblinded)]


def _file(media_type: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


@router.get("/decisions")
def decisions(wanted: Annotated[Filter, Query()], reviewer: CurrentReviewer) -> list[Unblinded]:
    """One page of decisions, without those that wait for your mark in the queue."""
    return reviewer.find(wanted)


@router.get("/counts")
def counts(wanted: Annotated[Selection, Query()], reviewer: CurrentReviewer) -> Counts:
    """How many decisions the list holds under the same filter, and what their marks come to."""
    return reviewer.count(wanted)


@router.get("/decisions/{id}", responses=documented(409))
def decision(stored: CurrentDecision) -> Unblinded:
    """One decision, with its evidence and its marks."""
    return stored


@router.get("/decisions/{id}/frame", **_file("image/jpeg"))
def frame(id: Id, service: CurrentService) -> Response:
    """The decision's frame, if it is kept."""
    if (jpeg := service.trail.frame(id)) is None:
        raise InputError("frame_not_kept", "No frame is kept for this id, or its retention has ended.")
    return Response(jpeg, media_type="image/jpeg")


@router.get("/decisions/{id}/meanings", responses=documented(409, 504))
async def meanings(stored: CurrentDecision, request: Request, service: CurrentService) -> list[Meaning]:
    """The samples grouped by meaning: the answer's group first, then the largest."""
    evidence, gate = _evidence(stored), service.startup.require_gate()
    deadline, groups = Deadline(service.settings.deadline_seconds), list[Meaning]()
    # Samples that differ only in their thoughts are one wording.
    left, leader = Counter(unwrap(sample).text for sample in evidence.sample_replies), evidence.reply
    while not groups or (left and not await request.is_disconnected()):
        # One group a job, so that a live question never waits for more than one.
        job = partial(
            agreeing_with, leader, list(left.elements()), evidence.question, gate.setup.models.aligners
        )
        try:
            async with asyncio.timeout(deadline.remaining):
                agreeing = await asyncio.wrap_future(gate.worker.submit(Task(job, deadline, can_wait=True)))
        except TimeoutError:
            raise DeadlineError from None
        wordings = [Wording(text=text, count=count) for text, count in agreeing.most_common()]
        groups.append(Meaning(is_the_answer=not groups, wordings=wordings))
        left -= agreeing
        leader = max(left, key=left.__getitem__, default="")
    return sorted(groups, key=lambda each: (not each.is_the_answer, -sum(w.count for w in each.wordings)))


@router.get("/configurations")
def configurations(service: CurrentService) -> list[ConfigurationUse]:
    """Each configuration that has decided, with its counts."""
    return service.trail.configurations()


@router.get("/configurations/{id}/run", **_file(RUN))
def run(
    id: Id, wanted: Annotated[Export, Query()], service: CurrentService, reviewer: CurrentReviewer
) -> Response:
    """The configuration's reviewed decisions and its sample, as a run for `evaluate` and `calibrate`.

    With a filter, it holds the reviewed decisions that the list shows, and is no fair sample.
    """
    if wanted.configuration not in {None, id}:
        raise InputError("field_invalid", "configuration: It differs from the one in the path.")
    use = choose_configuration(service.trail, id)
    given = wanted.model_dump(exclude={"day_as_case", "configuration"}, exclude_none=True)
    only = (reviewer, Filter(**given)) if given else None
    headers = {"Content-Disposition": f'attachment; filename="run-{use.id}.jsonl"'}
    lines = exported_lines(service.trail, use, wanted.day_as_case, only, service.settings.reviewer_names)
    return StreamingResponse(lines, 200, headers, RUN)


def _evidence(stored: Stored) -> Evidence:
    return Evidence.decode(require_evidence(stored))
