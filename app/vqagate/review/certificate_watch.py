"""Holds the promise in use against what reviewers find, and stops the answers under a broken bound."""

import math
import threading
from datetime import UTC, datetime

from vqagate.config.calibration import CalibrationInUse
from vqagate.core.log import log
from vqagate.core.promise_state import PromiseState
from vqagate.review.broken_bounds import read_broken
from vqagate.review.health import ServedError, gravest, served_errors
from vqagate.review.operations import Operation, read_operations
from vqagate.store import AuditTrail
from vqagate.store.queries import configurations_under
from vqagate.store.schema import broken_bounds


class CertificateWatch:
    """`state` is the calibrated engine's own. A calibration that states no bound is not watched."""

    def __init__(self, trail: AuditTrail, calibration: CalibrationInUse | None, state: PromiseState) -> None:
        self.promise = calibration if calibration and calibration.certificate else None
        self.bounds: list[ServedError] = []
        self._trail, self._state, self._updating = trail, state, threading.Lock()
        self._broken_at: dict[str, datetime] = {}

    @property
    def latest(self) -> ServedError | None:
        is_known = any(each.reviewed or each.is_broken for each in self.bounds)
        return gravest(self.bounds) if is_known else None

    def figure(self, name: str) -> float:
        return math.nan if (found := getattr(self.latest, name, None)) is None else float(found)

    @property
    def is_broken(self) -> bool:
        return bool(self._state.broken)

    @property
    def is_wholly_broken(self) -> bool:
        return bool(self.promise and self._state.broken.issuperset(self.promise.file.bounds))

    def update(self) -> list[Operation]:
        """It returns the operations that it read."""
        if self.promise is None:
            return []
        digest, file = self.promise.digest, self.promise.file
        with self._updating:
            with self._trail.reading() as connection:
                stored = read_broken(digest, connection)
                operations = read_operations(configurations_under(digest, connection), connection)
            self._broken_at |= stored
            found = served_errors(operations, file.bounds, file.confidence, self._broken_at)
            for each in found:
                if each.is_broken and each.bound and each.bound not in self._state.broken:
                    each.broken_at = self._broken_at.setdefault(each.bound, datetime.now(UTC))
                    self._state.broken.add(each.bound)
                    log.error("certificate_broken", bound=each.bound, max_risk=each.max_risk)
            self.bounds = found
            self._state.was_read()
            for bound in self._broken_at.keys() - stored:
                with self._trail.writing() as connection:
                    row = {"calibration": digest, "bound": bound, "time": self._broken_at[bound]}
                    connection.execute(self._trail.insert_if_new(broken_bounds), row)
        return operations
