"""Holds the certificate in use against what reviewers find."""

import math

from vqagate.calibration.monitor import ServedError, watch
from vqagate.config.parts import Parts
from vqagate.core.log import log
from vqagate.data.store import AuditTrail


class CertificateWatch:
    def __init__(self, trail: AuditTrail) -> None:
        self._trail = trail
        self.latest: ServedError | None = None

    def figure(self, name: str) -> float:
        return float(getattr(self.latest, name)) if self.latest else math.nan

    @property
    def is_broken(self) -> bool:
        return bool(self.latest and self.latest.is_broken)

    def update(self, parts: Parts) -> None:
        if parts.calibration is None or parts.calibration.certificate is None:
            return
        file, was_broken = parts.calibration.file, self.is_broken
        reviewed = self._trail.reviewed_answers(parts.scoring_configuration(parts.policy)["calibration"])
        # Answers without a case are not independent either, so a day of them counts as one.
        marks = (
            ((case.casefold() if case else made.date()) if file.scope == "new-cases" else number, wrong)
            for number, (case, made, wrong) in enumerate(reviewed)
        )
        self.latest = watch(marks, max([file.max_risk, *(file.own_bounds or {}).values()]), file.confidence)
        if self.is_broken and not was_broken:
            log.error("certificate_broken", max_risk=file.max_risk, at_least=self.figure("lower"))
