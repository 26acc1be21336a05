"""What the routes share."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import Depends, Request

from vqagate.api import paths
from vqagate.errors import UnavailableError
from vqagate.serving.metrics import Metrics
from vqagate.serving.worker import ModelWorker
from vqagate.settings import Settings
from vqagate.store import AuditTrail


class Service:
    def __init__(self, settings: Settings, worker: ModelWorker, trail: AuditTrail) -> None:
        self.settings, self.worker, self.trail = settings, worker, trail
        # Apart from the model worker, so that a bad image is refused while the models are busy.
        # One thread, because a 50-megapixel image takes hundreds of megabytes to decode.
        self.frame_reader = ThreadPoolExecutor(1, "vqagate-frames")
        self.remote_callers = ThreadPoolExecutor(settings.max_pending, "vqagate-remote-caller")
        # SQLite has one writer, and a second would poll for its lock.
        self.audit_writers = ThreadPoolExecutor(1 if trail.engine.name == "sqlite" else 4, "vqagate-audit")
        self.metrics = metrics = Metrics(sorted(paths.DECIDING))
        metrics.ready.set_function(self._is_ready)
        metrics.probe_failing.set_function(lambda: worker.backbone_fault is not None)
        metrics.store_failing.set_function(lambda: trail.fault is not None)
        metrics.drift.set_function(self._drift)

    def require_ready(self) -> None:
        self.worker.require_ready()
        if fault := self.trail.fault:
            raise UnavailableError("audit_failed", fault)

    def close(self) -> None:
        for threads in (self.frame_reader, self.remote_callers, self.audit_writers):
            threads.shutdown(wait=False, cancel_futures=True)
        self.worker.stop(timeout=1)
        self.trail.close()

    def _is_ready(self) -> bool:
        try:
            self.require_ready()
        except UnavailableError:
            return False
        return True

    def _drift(self) -> float:
        calibration = self.worker.loaded.calibration if self.worker.loaded else None
        return self.metrics.recent_risks.distance(calibration.score_quantiles if calibration else ())


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


CurrentService = Annotated[Service, Depends(_service)]
