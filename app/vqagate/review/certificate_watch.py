"""Holds the certificate in use against what reviewers find."""

import math
import threading
from dataclasses import replace

from vqagate.config.setup import Setup
from vqagate.core.log import log
from vqagate.data.calibration_file import USUAL_CONFIDENCE
from vqagate.review.monitor import ServedError, watch_sample
from vqagate.review.sample import certified_configurations, read_marks_by_hand, read_sample
from vqagate.review.strata import Drawn
from vqagate.store import AuditTrail


class CertificateWatch:
    def __init__(self, trail: AuditTrail) -> None:
        self._trail = trail
        self.latest: ServedError | None = None
        self._read: tuple[list[Drawn], bool, bool] | None = None
        self._updating = threading.Lock()

    def figure(self, name: str) -> float:
        return float(getattr(self.latest, name)) if self.latest else math.nan

    @property
    def is_broken(self) -> bool:
        return bool(self.latest and self.latest.is_broken)

    def update(self, setup: Setup) -> None:
        if setup.calibration is None:
            return
        file, digest, was_broken = setup.calibration.file, setup.calibration.digest, self.is_broken
        with self._updating:
            ids = certified_configurations(self._trail, digest)
            sample = read_sample(self._trail, ids, up_to_now=False)
            # Marks that reviewers chose to make count only until the sample can speak for itself.
            from_queue = is_fair = any(each.served and each.finding != "waiting" for each in sample)
            if not from_queue:
                sample, is_fair = read_marks_by_hand(self._trail, ids, file.scope)
            if (sample, from_queue, is_fair) == self._read:
                return
            bound = file.certificate.max_risk, file.confidence or USUAL_CONFIDENCE
            found = watch_sample(sample, *bound, file.scope, file.per_case)
            if found and not from_queue:
                # Whoever picks the answers can pass over the wrong ones.
                found = replace(found, upper=found.upper if is_fair else 1.0, from_queue=False)
            self.latest, self._read = found, (sample, from_queue, is_fair)
        if self.is_broken and not was_broken:
            log.error("certificate_broken", max_risk=file.max_risk, at_least=self.figure("lower"))
