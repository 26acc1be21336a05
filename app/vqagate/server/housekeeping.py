"""The store's upkeep: opening it, deleting expired frames, reading reviews, and retrying after a fault."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from vqagate.config.settings import Settings
from vqagate.core.errors import StoreError
from vqagate.core.log import log
from vqagate.data.store import AuditTrail

_TICK_SECONDS, _REVIEW_SECONDS, _PURGE_SECONDS = 1, 5, 60


def open_trail(settings: Settings) -> AuditTrail:
    url = settings.database_url.get_secret_value() if settings.database_url else None
    return AuditTrail.open(url, settings.data_dir, settings.frame_retention_days)


class Housekeeping:
    def __init__(self, trail: AuditTrail, read_reviews: Callable[[], None]) -> None:
        self._read_reviews = read_reviews
        self._trail, self._stopping = trail, threading.Event()
        self._thread = threading.Thread(target=self._work, name="vqagate-housekeeping", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout: float) -> None:
        self._stopping.set()
        self._thread.join(timeout)

    def _work(self) -> None:
        last_purge = last_reading = -math.inf
        while True:
            if time.monotonic() - last_purge >= _PURGE_SECONDS:
                last_purge = time.monotonic()
                self._purge()
            if time.monotonic() - last_reading >= _REVIEW_SECONDS:
                last_reading = time.monotonic()
                with suppress(StoreError):
                    self._read_reviews()
            # A load balancer sends nothing to a gate that is not ready, so no request would ever find out.
            if self._trail.fault:
                with suppress(StoreError):
                    self._trail.try_writing()
            if self._stopping.wait(_TICK_SECONDS):
                return

    def _purge(self) -> None:
        try:
            if purged := self._trail.purge_frames():
                log.info("frames_purged", frames=purged)
        except StoreError as error:
            log.error("purge_failed", cause=str(error))
