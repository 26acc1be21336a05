"""Unasked, the service tries its store and models, deletes old frames, and reads reviews and renewals."""

import threading
from collections.abc import Callable

from vqagate.config.settings import Settings
from vqagate.core.errors import StoreError
from vqagate.core.log import log
from vqagate.store import AuditTrail

_TICK_SECONDS, _REVIEW_SECONDS, _PURGE_SECONDS = 1, 5, 60


def open_trail(settings: Settings) -> AuditTrail:
    return AuditTrail.open(settings.database_address, settings.data_dir, settings.frame_retention_days)


class Housekeeping:
    def __init__(
        self,
        trail: AuditTrail,
        read_reviews: Callable[[], None],
        renew: Callable[[], None],
        try_models: Callable[[], None],
    ) -> None:
        self._trail, self._stopping = trail, threading.Event()
        schedule = [
            (trail.look_after, _TICK_SECONDS),
            (try_models, _TICK_SECONDS),
            (renew, _TICK_SECONDS),
            (read_reviews, _REVIEW_SECONDS),
            (self._purge, _PURGE_SECONDS),
        ]
        # One thread each, since any of them may wait long for the store or the models.
        self._threads = [
            threading.Thread(target=self._repeat, args=each, name="vqagate-housekeeping", daemon=True)
            for each in schedule
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self, timeout: float) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(timeout)

    def _repeat(self, job: Callable[[], None], seconds: float) -> None:
        """A load balancer sends nothing to a gate that is not ready, so no request would find it mended."""
        while True:
            try:
                job()
            except StoreError:
                pass  # `/readyz` tells
            except Exception as error:
                log.error("housekeeping_failed", exc_info=error)
            if self._stopping.wait(seconds):
                return

    def _purge(self) -> None:
        try:
            if purged := self._trail.purge_frames():
                log.info("frames_purged", frames=purged)
        except StoreError as error:
            log.error("purge_failed", cause=str(error))
