"""A measure is one column of a study: a score for each row, and the policy that decides beside it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from vqagate.config.parts import Parts
from vqagate.config.policies import make_policy
from vqagate.core.configuration import Configuration, differences
from vqagate.core.evidence import PERTURBED
from vqagate.core.policy import GATE, Policy
from vqagate.signals.methods import METHODS

# A policy always reports a method. Where that has no say, the cheapest will do.
CHEAPEST = "snne"
_DECIDING = ("policy", "threshold", "risk_threshold", "calibration")


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    policy: Policy
    needs: frozenset[str]
    threshold: float | None  # for 20 samples. None where there is none, or it depends on the question


def measure_of(name: str, parts: Parts, holds: Collection[str]) -> Measure:
    """A method decides as under `paper`, `gate` as the service does, and any other signal by its veto."""
    settings, threshold = parts.settings, None
    if name in METHODS:
        is_served = (name, "paper") == (settings.method, settings.policy)
        title, policy = (
            METHODS[name].title,
            make_policy("paper", name, settings, parts.further if is_served else ()),
        )
        threshold = policy.threshold
    elif name == GATE:
        reads_perturbed = PERTURBED in METHODS[settings.method].needs and PERTURBED in holds
        reported = settings.method if settings.threshold is not None or reads_perturbed else CHEAPEST
        title, policy = "Gate", parts.policy_named("calibrated" if parts.calibration else "guarded", reported)
        threshold = policy.risk.threshold if policy.risk else None
    else:
        title, policy = name, replace(make_policy("paper", CHEAPEST, settings, (name,)), method_decides=False)
    return Measure(name, title, policy, parts.needs_of(policy.signals), threshold)


@dataclass(frozen=True)
class ServiceRule:
    """How the service decides under the present settings."""

    method: str  # the measure that decides as it does
    settings: Configuration
    promise: str | None  # the calibration's statement

    @classmethod
    def of(cls, parts: Parts) -> "ServiceRule":
        policy, described = parts.policy, parts.scoring_configuration(parts.policy)
        deciding = [*_DECIDING, *(["method"] if policy.method_decides else [])]
        certificate = parts.calibration.certificate if parts.calibration else None
        return cls(
            policy.method if policy.name == "paper" else GATE,
            {name: described[name] for name in deciding},
            certificate.statement if certificate and policy.name == "calibrated" else None,
        )

    def changed_since(self, recorded: Sequence[Configuration]) -> list[str]:
        """Only decisions from the audit trail record a policy."""
        changed = (it for each in recorded if "policy" in each for it in differences(each, self.settings))
        return list(dict.fromkeys(changed))
