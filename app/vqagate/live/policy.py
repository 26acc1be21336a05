"""The policy of a live session: the gate's own, with the thresholds that were certified for video."""

from dataclasses import dataclass, replace
from typing import Self

from vqagate.config.setup import Setup
from vqagate.core.policy import Policy
from vqagate.data.calibration_file import LiveBound
from vqagate.live.view import rule_name


@dataclass(frozen=True)
class LivePolicy:
    policy: Policy  # its certificate is the live one, or none
    bound: LiveBound | None

    @classmethod
    def of(cls, setup: Setup) -> Self:
        policy = setup.policy
        if default := policy.ceiling:
            # The live rule reads the risks' values, so they must be the default's for it to serve no more.
            swapped = replace(policy, risk=default.risk, bundled_risk=default.bundled_risk, ceiling=policy)
            return cls(swapped, None)
        bound = setup.calibration.file.live if setup.calibration else None
        if bound is None or policy.risk is None or bound.rule != rule_name(setup.settings.view_check):
            return cls(replace(policy, certificate=None), None)
        certificate = setup.calibration.stating(bound.statement) if setup.calibration else None
        risk = replace(policy.risk, thresholds=bound.thresholds)
        return cls(replace(policy, risk=risk, certificate=certificate), bound)
