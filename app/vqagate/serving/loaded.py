"""A gate that is ready, with the description of it that the audit trail keeps."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version

from vqagate.calibration.file import Calibration
from vqagate.configuration import Configuration, describe_backbone, describe_scoring, describe_settings
from vqagate.gate.calibrated import CalibratedPolicy
from vqagate.gate.gate import Gate
from vqagate.gate.methods import SCORES, Method
from vqagate.gate.policy import Policy
from vqagate.settings import Settings


@dataclass
class Loaded:
    gate: Gate
    settings: Settings  # with the profile and its models filled in
    device_works: Callable[[], bool] = lambda: True
    gpu_note: str | None = None  # why a GPU that is there was passed over

    def __post_init__(self) -> None:
        """Weights are identified by reading them, so it is done now and not during a request."""
        gate, settings = self.gate, self.settings
        resident = [each for each in SCORES.values() if all(getattr(gate.aligners, r) for r in each.aligners)]
        self._scoring = describe_scoring(settings, gate.aligners, resident) | {"vqagate": version("vqagate")}
        written = self.calibration.model_dump_json() if self.calibration else ""
        self._calibration_digest = hashlib.sha256(written.encode()).hexdigest()[:16]
        self._configuration = (
            describe_settings(settings, gate.perturbs)
            | describe_backbone(gate.backbone)
            | self.scoring_configuration(gate.method, gate.policy)
            | {"seed": settings.seed, "early_stopping": gate.stops_early}
        )

    @property
    def configuration(self) -> Configuration:
        """Of decisions on a frame. A model server's dialect may change while the gate runs."""
        return self._configuration | describe_backbone(self.gate.backbone)

    @property
    def calibration(self) -> Calibration | None:
        return self.gate.policy.calibration if isinstance(self.gate.policy, CalibratedPolicy) else None

    def scoring_configuration(self, method: Method, policy: Policy) -> Configuration:
        """All that is known of answers that were made elsewhere."""
        return self._scoring | {
            "method": method.name,
            "policy": policy.name,
            "threshold": self.settings.paper_policy.thresholds.get(method.name),
            "risk_threshold": policy.risk_threshold,
            "calibration": self._calibration_digest if policy.name == "calibrated" else None,
        }
