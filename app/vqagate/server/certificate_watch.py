"""Holds the certificate in use against what reviewers find."""

import math
from collections.abc import Hashable

from vqagate.calibration.monitor import ServedError, watch
from vqagate.config.parts import Parts
from vqagate.core.log import log
from vqagate.data.store import AuditTrail


class CertificateWatch:
    def __init__(self, trail: AuditTrail) -> None:
        self._trail = trail
        self.latest: ServedError | None = None
        self._reviewed: list[tuple[str | None, bool]] = []

    def figure(self, name: str) -> float:
        return float(getattr(self.latest, name)) if self.latest else math.nan

    @property
    def is_broken(self) -> bool:
        return bool(self.latest and self.latest.is_broken)

    def update(self, parts: Parts) -> None:
        if parts.calibration is None:
            return
        file, was_broken = parts.calibration.file, self.is_broken
        digest = parts.scoring_configuration(parts.policy)["calibration"]
        if (reviewed := self._trail.reviewed_answers(digest)) == self._reviewed:
            return
        # An answer without a case counts as one of its own, which errs towards an alarm.
        by_case = file.scope == "new-cases"
        marks = [(it.casefold() if by_case and it else n, wrong) for n, (it, wrong) in enumerate(reviewed)]
        # As the certificate weighs them.
        shares = self._trail.served_shares(digest) if by_case and not file.per_case else {}
        weights: dict[Hashable, float] = {name.casefold(): share for name, share in shares.items() if share}
        self.latest, self._reviewed = (
            watch(marks, file.certificate.max_risk, file.confidence, weights),
            reviewed,
        )
        if self.is_broken and not was_broken:
            log.error("certificate_broken", max_risk=file.max_risk, at_least=self.figure("lower"))
