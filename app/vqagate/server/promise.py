"""The route that says whether the gate is keeping its promise."""

from typing import Annotated

from fastapi import APIRouter, Query

from vqagate.core.errors import InputError
from vqagate.review.operations import sampled_configurations
from vqagate.review.promise import Promise, PromiseQuery, Subject, read_promise
from vqagate.server import paths
from vqagate.server.audit import CurrentReviewer
from vqagate.server.problems import documented
from vqagate.server.service import CurrentService, Service
from vqagate.store.queries import configurations_under

router = APIRouter(prefix=paths.AUDIT, tags=["audit"], responses=documented(401, 403, 404, 422, 503))
_NOT_COVERED = "The promise in use covers another configuration."
_NO_BACKBONE = "Nothing ties the calibration in use to a backbone, so it states no bound."


@router.get("/promise")
def promise(
    query: Annotated[PromiseQuery, Query()], service: CurrentService, reviewer: CurrentReviewer
) -> Promise:
    """Whether each bound is kept, the marks behind that, and how many more are needed."""
    return read_promise(service.trail, query, subject_of(query.configuration, service), reviewer)


def subject_of(wanted: str | None, service: Service) -> Subject:
    """All configurations that have served under the promise in use are reviewed together."""
    gate = service.startup.require_gate() if service.settings.calibration else service.startup.gate
    watch, calibration = service.certificate_of(gate), gate.calibrated.setup.calibration if gate else None
    with service.trail.reading() as connection:
        used = sampled_configurations(connection)
        covered = configurations_under(watch.promise.digest, connection) if watch.promise else []
    if watch.promise and wanted in {None, *covered}:
        return Subject([each for each in used if each in covered], watch)
    if wanted and wanted not in used:
        cause = "A live session's are no fair sample."
        raise InputError("nothing_to_sample", f"That configuration has no decisions to draw from. {cause}")
    note = (
        _NOT_COVERED if watch.promise else (calibration.void_because or _NO_BACKBONE) if calibration else None
    )
    return Subject([wanted] if wanted else used[:1], note=note)
