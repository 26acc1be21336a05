"""The routes that describe the service. None waits for the model worker."""

from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from vqagate import limits
from vqagate.config.questions import Askable
from vqagate.config.setup import Setup
from vqagate.core.errors import InputError
from vqagate.core.notice import NOTICE
from vqagate.core.policy import ODDS
from vqagate.live.policy import LivePolicy
from vqagate.live.steadiness import STEADINESS
from vqagate.review.certificate_watch import CertificateWatch
from vqagate.server import paths
from vqagate.server.info import CalibrationInfo, FastPathInfo, Info, SpecialistInfo, Status
from vqagate.server.problems import documented
from vqagate.server.service import CurrentService
from vqagate.signals.methods import METHODS

router, info_router = APIRouter(tags=["status"]), APIRouter(tags=["status"])
_LIMITS = ["MAX_IMAGE_BYTES", "MAX_IMAGE_PIXELS", "MIN_IMAGE_SIDE", "MAX_QUESTION_CHARS", "MAX_ANSWER_CHARS"]
_LIMITS += [
    "MAX_REPLY_CHARS",
    "MIN_SAMPLES",
    "MAX_SAMPLES",
    "MAX_PREMISES",
    "MAX_WATCHES",
    "MAX_LIVE_MESSAGE_BYTES",
]
_DERIVED = {
    "threshold",
    "paraphraser",
    "policy",
    "risk_threshold",
    "calibration",
    "fast_paths",
    "signals",
    "specialist",
}


@router.get("/healthz", responses=documented(503))
async def health(service: CurrentService) -> Status:
    """The process and its model worker are alive, and not stuck. The models may still be loading."""
    if (gate := service.startup.gate) and (failure := gate.failure):
        raise failure
    return Status(status="alive")


@router.get("/readyz", responses=documented(503))
async def readiness(service: CurrentService) -> Status:
    """The next question can be decided and recorded: the models work, and the store takes writes."""
    service.require_ready()
    return Status(status="ready")


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(service: CurrentService) -> Response:
    """For Prometheus."""
    if gate := service.startup.gate:
        service.metrics.note_fast_paths(gate.fast_paths)
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@info_router.get("/v1/info", responses=documented(401, 403, 503))
async def info(service: CurrentService) -> Info:
    """The models, the sampling, the policy and the limits in force."""
    gate = service.startup.require_gate()
    setup = gate.setup
    settings, policy, backbone = setup.settings, setup.policy, setup.backbone
    stated = {name.lower(): getattr(limits, name) for name in _LIMITS}
    return Info(
        **settings.model_dump(include=set(Info.model_fields) - _DERIVED),
        version=version("vqagate"),
        notice=NOTICE,
        specialist=gate.specialist and _describe_specialist(gate.specialist.setup),
        precision=backbone.precision,
        sampler=backbone.sampler_path,
        gpu_note=setup.gpu_note,
        fast_paths=[FastPathInfo(model=role, **asdict(path)) for role, path in gate.fast_paths],
        dialect=backbone.dialect,
        gives_odds=backbone.gives_odds,
        aligners=settings.aligner_models,
        paraphraser=settings.paraphraser if setup.models.paraphraser else None,
        policy=policy.name,
        checks=_checks_by_route(setup),
        signals=list(policy.scores),
        threshold=policy.threshold + METHODS[policy.method].offset(settings.samples),
        risk_threshold=policy.risk.threshold if policy.risk else None,
        calibration=_describe_calibration(gate.calibrated.setup, service.certificate_of(gate)),
        limits=stated | settings.model_dump(include={"max_pending", "max_sessions"}),
    )


@info_router.get("/v1/questions", responses=documented(401, 403, 503))
def questions(service: CurrentService) -> list[Askable]:
    """What a fine-tuned backbone may be asked. It is empty for a general model."""
    return service.startup.require_gate().askable


def _checks_by_route(setup: Setup) -> dict[str, list[str]]:
    on_a_frame = [name for name in setup.policy.checks if name != ODDS or setup.backbone.gives_odds]
    checks = {paths.ASK: on_a_frame, paths.CHAT: on_a_frame, paths.LIVE: ["view", *on_a_frame, STEADINESS]}
    # It takes no request while one of the operator's signals needs the frame.
    with suppress(InputError):
        checks[paths.SCORE] = list(setup.policies.for_texts().checks)
    return checks


def _describe_specialist(setup: Setup) -> SpecialistInfo:
    return SpecialistInfo(
        backbone=setup.settings.backbone,
        precision=setup.backbone.precision,
        policy=setup.policy.name,
        checks=list(setup.policy.checks),
        detects=list(setup.backbone.detects),
    )


def _describe_calibration(setup: Setup, watch: CertificateWatch) -> CalibrationInfo | None:
    if (in_use := setup.calibration) is None:
        return None
    calibration, live = in_use.file, LivePolicy.of(setup).policy.certificate
    fields = calibration.model_dump(include=set(CalibrationInfo.model_fields) - {"notes", "question_types"})
    if in_use.certificate:
        fields["statement"] = in_use.certificate.statement
    if in_use.void_because:
        fields |= {"max_risk": None, "confidence": None, "statement": in_use.void_because}
    return CalibrationInfo(
        **fields,
        answered_by=setup.models.answerer,
        renew_with=in_use.renewal,
        notes=in_use.notes,
        live_statement=live.statement if live else None,
        served_error=watch.latest,
        bounds=watch.bounds,
        configuration_recorded=calibration.configuration is not None,
        question_types=sorted(calibration.thresholds) if calibration.question_types else None,
    )
