"""The route that says whether the gate is keeping its promise."""

from typing import Annotated

from fastapi import APIRouter, Query

from vqagate.data.calibration_file import Calibration
from vqagate.review.promise import Promise, PromiseQuery, read_promise
from vqagate.review.sample import certified_configurations, configuration_to_sample
from vqagate.server import paths
from vqagate.server.audit import CurrentReviewer
from vqagate.server.problems import documented
from vqagate.server.service import CurrentService, Service

router = APIRouter(prefix=paths.AUDIT, tags=["audit"], responses=documented(401, 403, 404, 422, 503))


@router.get("/promise")
def promise(
    query: Annotated[PromiseQuery, Query()], service: CurrentService, reviewer: CurrentReviewer
) -> Promise:
    """The error among served answers in the queue's sample, against a bound."""
    configuration = configuration_to_sample(service.trail, query.configuration)
    calibration, ids = _calibration_of(configuration, service)
    if calibration:
        service.check_certificate()
    is_alarm_on = bool(calibration) and service.certificate.is_broken
    return read_promise(service.trail, query, configuration, ids, calibration, is_alarm_on, reviewer)


def _calibration_of(configuration: str, service: Service) -> tuple[Calibration | None, list[str]]:
    """With all configurations that have served under it, since the alarm reads them together."""
    in_use = service.startup.gate.setup.calibration if service.startup.gate else None
    if in_use and not in_use.void_because:
        ids = certified_configurations(service.trail, in_use.digest)
        if configuration in ids:
            return in_use.file, ids
    return None, [configuration]
