"""What the routes share."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Annotated
from weakref import WeakKeyDictionary

from fastapi import Depends
from starlette.requests import HTTPConnection

from vqagate.config.settings import Settings
from vqagate.core.errors import UnavailableError
from vqagate.core.log import log
from vqagate.core.promise_state import PromiseState
from vqagate.gate.engine import Engine
from vqagate.review.certificate_watch import CertificateWatch
from vqagate.server import paths
from vqagate.server.metrics import Metrics
from vqagate.server.problems import Problem
from vqagate.server.startup import Startup
from vqagate.server.trial import ModelTrial
from vqagate.store import AuditTrail


class Service:
    def __init__(self, settings: Settings, startup: Startup, trail: AuditTrail) -> None:
        self.settings, self.startup, self.trail = settings, startup, trail
        # Apart from the model worker, so that a bad image is refused while the models are busy.
        # One thread, because a 50-megapixel image takes hundreds of megabytes to decode.
        self.frame_reader = ThreadPoolExecutor(1, "vqagate-frames")
        # Finding one frame of a DICOM video can take many seconds, which no other frame should wait for.
        self.dicom_reader = ThreadPoolExecutor(1, "vqagate-dicom")
        # SQLite has one writer, and a second would poll for its lock.
        self.audit_writers = ThreadPoolExecutor(1 if trail.engine.name == "sqlite" else 4, "vqagate-audit")
        self.live_threads = ThreadPoolExecutor(max(1, settings.max_sessions), "vqagate-live")
        startup.on_loaded = self._take_up
        self.sessions = self._with_the_general_model = 0
        self._trial = ModelTrial()
        self.metrics = metrics = Metrics(sorted({*paths.DECIDING, paths.LIVE}), bool(settings.specialist))
        metrics.sessions.set_function(lambda: self.sessions)
        metrics.ready.set_function(self._is_ready)
        metrics.probe_failing.set_function(lambda: self.backbone_fault is not None)
        metrics.store_failing.set_function(lambda: trail.fault is not None)
        metrics.calibrated = lambda: startup.require_gate().calibrated.setup.models.answerer
        metrics.drift.set_function(self._drift)
        # By gate, since a request that began before a renewal ends under its own calibration.
        self._watches = WeakKeyDictionary[Engine, CertificateWatch]()
        metrics.certificate_broken.set_function(lambda: self.certificate.is_broken)
        for name in ("estimate", "lower", "upper", "detectable"):
            metrics.served_error.labels(name).set_function(
                partial(lambda it: self.certificate.figure(it), name)
            )

    def _take_up(self, gate: Engine) -> None:
        """Before its first decision, because its promise may have been broken before a restart."""
        self.trail.access.models_are_idle = gate.worker.is_idle
        self.certificate_of(gate).update()

    def check_certificate(self) -> None:
        self.certificate.update()

    def try_models(self) -> None:
        self._trial.run(self.startup.gate)

    def certificate_of(self, gate: Engine | None) -> CertificateWatch:
        if gate is None:
            return CertificateWatch(self.trail, None, PromiseState())
        engine = gate.calibrated
        return self._watches.setdefault(
            gate, CertificateWatch(self.trail, engine.setup.calibration, engine.promise)
        )

    @property
    def certificate(self) -> CertificateWatch:
        return self.certificate_of(self.startup.gate)

    @property
    def backbone_fault(self) -> str | None:
        backbone = self.startup.gate and self.startup.gate.setup.backbone
        return backbone.fault if backbone else None

    def require_models(self) -> None:
        """Those that any question needs. A specialist answers while a model server is down."""
        gate = self.startup.require_gate()
        if failure := gate.failure:
            raise failure
        _require_fit(gate.engines[0])

    @contextmanager
    def turn_at(self, engine: Engine) -> Iterator[None]:
        """Beside a specialist the general model gets half of the slots, so that its queue blocks no other."""
        _require_fit(engine)
        is_limited = engine.specialist is not None
        if is_limited and self._with_the_general_model >= max(1, self.settings.max_pending // 2):
            raise UnavailableError("overloaded", "Too many requests already wait for the general model.")
        self._with_the_general_model += is_limited
        try:
            yield
        finally:
            self._with_the_general_model -= is_limited

    def require_ready(self) -> None:
        self.require_models()
        _require_fit(self.startup.require_gate())
        if fault := self._trial.fault:
            raise UnavailableError("backbone_unfit", fault)
        if fault := self.trail.fault:
            raise UnavailableError("audit_failed", fault)

    def report(self, problem: Problem, error: Exception) -> None:
        self.metrics.count_error(problem.status, problem.code)
        if problem.status == 500 or problem.code == "out_of_memory":
            self._trial.note_failure(is_of_one_request=problem.status != 500)
        if problem.status in {500, 502} or problem.code in {"audit_failed", "out_of_memory"}:
            log.error("request_failed", detail=problem.detail, exc_info=error)

    def close(self) -> None:
        for threads in (self.frame_reader, self.dicom_reader, self.audit_writers, self.live_threads):
            threads.shutdown(wait=False, cancel_futures=True)
        self.startup.stop()
        self.trail.close()

    def _is_ready(self) -> bool:
        try:
            self.require_ready()
        except UnavailableError:
            return False
        return True

    def _drift(self) -> float:
        calibration = self.startup.gate and self.startup.gate.calibrated.setup.calibration
        return self.metrics.recent_risks.distance(calibration.file.score_quantiles if calibration else ())


def _require_fit(engine: Engine) -> None:
    if fault := engine.setup.backbone.fault:
        raise UnavailableError("backbone_unfit", fault)


async def _service(request: HTTPConnection) -> Service:
    service: Service = request.app.state.service
    return service


CurrentService = Annotated[Service, Depends(_service)]
