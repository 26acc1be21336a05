"""A measure is one column of a study: a score for each row, and the policy that decides beside it."""

from dataclasses import dataclass, replace

from vqagate.config.parts import Parts
from vqagate.config.policies import make_policy
from vqagate.core.policy import GATE, Policy
from vqagate.signals.methods import METHODS

# A policy always reports a method. Where that has no say, the cheapest will do.
CHEAPEST = "snne"


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    policy: Policy
    needs: frozenset[str]
    threshold: float | None  # for 20 samples. None where there is none, or it depends on the question


def measure_of(name: str, parts: Parts) -> Measure:
    """A method decides as under `paper`, `gate` as the service does, and any other signal by its veto."""
    settings, threshold = parts.settings, None
    if name in METHODS:
        title, policy = METHODS[name].title, make_policy("paper", name, settings)
        threshold = policy.threshold
    elif name == GATE:
        reported = CHEAPEST if settings.threshold is None else settings.method
        title, policy = "Gate", parts.policy_named("calibrated" if parts.calibration else "guarded", reported)
        threshold = policy.risk.threshold if policy.risk else None
    else:
        title, policy = name, replace(make_policy("paper", CHEAPEST, settings, (name,)), method_decides=False)
    return Measure(name, title, policy, parts.needs_of(policy.signals), threshold)
