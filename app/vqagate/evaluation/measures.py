"""A measure is one column of a study: a score for each row, and the policy that decides beside it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from vqagate.config.policies import Policies
from vqagate.core.configuration import Configuration, differences
from vqagate.core.decision import Answerer
from vqagate.core.errors import DataError
from vqagate.core.evidence import PERTURBED
from vqagate.core.generation import SIGHT
from vqagate.core.policy import Policy
from vqagate.core.selector import GATE
from vqagate.data.runs.summary import RunSummary
from vqagate.signals.likelihood import ESTIMATORS
from vqagate.signals.methods import CHEAPEST, METHODS

_DECIDING = ("policy", "threshold", "risk_threshold", "calibration")


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    policy: Policy
    threshold: float | None  # for 20 samples. None where there is none, or it depends on the question
    # In a gate with two models, the one that the calibration does not cover keeps the default policy.
    uncalibrated: Mapping[Answerer | None, Policy] = field(default_factory=dict)

    def policy_for(self, answerer: Answerer | None) -> Policy:
        return self.uncalibrated.get(answerer, self.policy)

    @property
    def needs(self) -> frozenset[str]:
        return self.policy.needs


def measures_for(
    names: Sequence[str], runs: Sequence[RunSummary], policies: Policies
) -> tuple[list[Measure], list[Measure]]:
    """The named ones, or else the usual ones; and those of them that can score one of the runs."""
    for run in runs:
        run.require_observers(policies.observer_versions)
    in_every_run = set.intersection(*(run.holds for run in runs))
    in_some_run = set.union(*(run.holds for run in runs))
    seeing = [it.name for it in ESTIMATORS if it.needs & SIGHT and it.needs <= in_some_run]
    usual = dict.fromkeys([*METHODS, GATE, *seeing, *policies.extra_signals])
    wanted = [_measure_of(name, policies, in_every_run) for name in names or usual]
    possible = [each for each in wanted if not all(run.lacks(each.needs) for run in runs)]
    if names and not possible:
        raise DataError(f"{wanted[0].name} cannot score {runs[0].path}. {runs[0].lacks(wanted[0].needs)}")
    return wanted, possible


def _measure_of(name: str, policies: Policies, holds: Collection[str]) -> Measure:
    """A method decides as under `paper`, `gate` as the service does, and any other signal by its veto."""
    settings = policies.settings
    if name in METHODS:
        policy = policies.named("paper", name)
        if (name, "paper") != (settings.method, settings.policy):
            policy = replace(policy, extra_signals=())  # only the service's own method obeys their vetoes
        return Measure(name, METHODS[name].title, policy, policy.threshold)
    if name == GATE:
        reads_perturbed = PERTURBED in METHODS[settings.method].needs and PERTURBED in holds
        reported = settings.method if settings.threshold is not None or reads_perturbed else CHEAPEST
        policy = policies.named("calibrated" if policies.calibration else "guarded", reported)
        others = {*get_args(Answerer)} - {policies.calibration.file.answerer} if policies.calibration else ()
        uncalibrated = dict.fromkeys(others, policies.named("guarded", reported))
        return Measure(name, "Gate", policy, policy.risk.threshold if policy.risk else None, uncalibrated)
    policy = replace(policies.named("paper", CHEAPEST), extra_signals=(name,), method_decides=False)
    return Measure(name, name, policy, None)


@dataclass(frozen=True)
class ServiceRule:
    """How the service decides under the present settings."""

    method: str  # the measure that decides as it does
    settings: Configuration
    promise: str | None  # the calibration's statement

    @classmethod
    def of(cls, policies: Policies) -> "ServiceRule":
        policy = policies.configured
        described = policies.describe(policy)
        deciding = [*_DECIDING, *(["method"] if policy.method_decides else [])]
        certificate = policies.calibration.certificate if policies.calibration else None
        return cls(
            policy.method if policy.name == "paper" else GATE,
            {name: described[name] for name in deciding},
            certificate.statement if certificate and policy.name == "calibrated" else None,
        )

    def changed_since(self, recorded: Sequence[Configuration]) -> list[str]:
        """Only decisions from the audit trail record a policy."""
        changed = (it for each in recorded if "policy" in each for it in differences(each, self.settings))
        return list(dict.fromkeys(changed))
