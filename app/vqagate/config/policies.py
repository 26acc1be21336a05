"""The three policies, as the settings and a calibration file fill them in. It loads no model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self, get_args

from vqagate.config.calibration import CalibrationInUse, read_certified
from vqagate.config.models import Models
from vqagate.config.settings import Settings
from vqagate.core.backbone import BaseBackbone
from vqagate.core.configuration import Configuration
from vqagate.core.decision import Reason
from vqagate.core.errors import InputError, SetupError
from vqagate.core.evidence import ALWAYS_THERE, PERTURBED
from vqagate.core.generation import BY_ASKING, SIGHT, SIGHTING
from vqagate.core.policy import (
    BUNDLED_SELECTOR,
    MIRROR,
    ODDS,
    PREMISE,
    RANGE_CHECKS,
    SPECIALIST,
    VETOED_RISK,
    WITHHOLD,
    Policy,
    PolicyName,
    RiskRule,
)
from vqagate.core.question_types import ALL_TYPES
from vqagate.core.selector import Selector
from vqagate.core.signal import Signal, needs_of
from vqagate.signals import BUILT_IN, FRAME_CHECKS
from vqagate.signals.likelihood import ANSWER_PROBABILITY
from vqagate.signals.methods import METHODS, qa_snne_methods
from vqagate.signals.odds import ClosedOdds
from vqagate.signals.plug_ins import find_signal, find_signals, versions_of, with_signals
from vqagate.signals.withheld import Withheld


@dataclass(frozen=True)
class Policies:
    settings: Settings
    signals: Mapping[str, Signal]  # the built-in ones and the plug-ins, by name
    extra_signals: tuple[str, ...]
    calibration: CalibrationInUse | None

    @classmethod
    def of(
        cls, settings: Settings, given: Iterable[object] | None = None, others: Iterable[Signal] = ()
    ) -> Self:
        """`given` takes the place of the settings' signals. `others` are only made known, for a study."""
        named = find_signals(settings.signals if given is None else given)
        signals, extra, calibration = with_signals(BUILT_IN, named), [each.name for each in named], None
        if settings.calibration is not None:
            file, path = read_certified(settings.calibration, settings.models_dir)
            if taken := file.signals.keys() & BUILT_IN.keys():
                raise SetupError(
                    f"{path} rests on a plug-in named {min(taken)}, a name that the gate uses itself. "
                    "Rename the plug-in, and run `vqagate calibrate` again."
                )
            wanted = dict.fromkeys([*file.signals, *file.scorer.inputs.values()])
            signals = with_signals(signals, [signals.get(name) or find_signal(name) for name in wanted])
            extra += file.signals
            calibration = CalibrationInUse.of(
                file, path, settings.rules, versions_of(signals[name] for name in extra)
            )
        # `--methods` may name a signal of the settings again, and so make a second one of its class.
        unknown = [each for each in others if type(each) is not type(signals.get(each.name))]
        as_set: dict[str, Signal] = {
            **qa_snne_methods(settings.weighting),
            ODDS: ClosedOdds(settings.min_odds),
            WITHHOLD: Withheld(frozenset(settings.withhold)),
        }
        return cls(
            settings, with_signals(signals, unknown) | as_set, tuple(dict.fromkeys(extra)), calibration
        )

    def named(self, name: PolicyName, method: str) -> Policy:
        """It requires nothing of a backbone yet, so it runs each check that the evidence was gathered for.

        Outside `paper`, the method's threshold decides only if the operator set it, for that very method.
        """
        given = self.settings.threshold if method == self.settings.method else None
        risk = self._risk_rule(name)
        bundled_risk = None
        if risk and name == "guarded":
            bundled_risk = replace(risk, selector=BUNDLED_SELECTOR, reason=Reason.UNCERTAIN)
        cross_checks = {ODDS: self.settings.min_odds > 0, MIRROR: self._is_on(MIRROR)}
        return Policy(
            name,
            self.signals,
            method,
            threshold=METHODS[method].threshold if given is None else given,
            method_decides=name == "paper" or given is not None,
            risk=risk,
            bundled_risk=bundled_risk,
            # The answer's probability never vetoes. It is read with them so that each decision shows it.
            frame_checks=(*FRAME_CHECKS, ANSWER_PROBABILITY) if risk else (),
            cross_checks=tuple(name for name, is_on in cross_checks.items() if is_on and risk),
            withholds=bool(self.settings.withhold),
            extra_signals=self.extra_signals,
            ceiling=self._ceiling(name, self.calibration),
        )

    @property
    def configured(self) -> Policy:
        return self.named(self.settings.policy_name, self.settings.method)

    def for_frames(self, models: Models) -> Policy:
        """The operator's policy, with the checks that these models have."""
        self.require_supplied_by(backbone := models.backbone)
        policy, calibration = self.configured, self.calibration_for(models)
        supplied = backbone.supplies | (
            {*BUILT_IN[PREMISE].needs} if PREMISE in self._probes(backbone) else set()
        )
        supplied |= {SIGHTING} if models.specialist else set()
        checks = (*RANGE_CHECKS, SPECIALIST, *(FRAME_CHECKS if policy.risk else ()))
        return replace(
            policy,
            signals={**policy.signals, WITHHOLD: models.questions.withheld},
            answered_by=models.answerer,
            required=tuple(name for name in checks if supplied.issuperset(BUILT_IN[name].needs)),
            cross_checks=policy.cross_checks if backbone.takes_probes else (),
            certificate=calibration.certificate if calibration else None,
            ceiling=self._ceiling(policy.name, calibration),
        )

    def for_texts(self, name: PolicyName | None = None, method: str | None = None) -> Policy:
        """For an answer and samples that came without their frame. The caller may name either."""
        for given, known in ((method, METHODS), (name, get_args(PolicyName))):
            if given is not None and given not in known:
                raise InputError("field_invalid", f"Name one of {', '.join(known)}.")
        policy = self.named(name or self.settings.policy_name, method or self.settings.method)
        if name is None and policy.risk and self.needs_of(policy.risk.selector.inputs.values()) & SIGHT:
            policy = self.named("guarded", policy.method)  # its selector has nothing to read here
        for signal in policy.scores:
            if self.needs_of([signal]) - ALWAYS_THERE:
                raise InputError("method_needs_frame", f"{signal} needs the frame, so ask with that.")
        return replace(policy, cross_checks=())

    def calibration_for(self, models: Models) -> CalibrationInUse | None:
        """A calibration never takes a check away. Its bound holds only with those that it was found with."""
        calibration = self.calibration
        if calibration and (models.specialist or models.answerer == "specialist"):
            model = "general model" if models.specialist else "specialist"
            calibration = replace(calibration, covers=f"It covers only the {model}'s answers.")
        for check in self._probes(models.backbone):
            if calibration and check not in calibration.file.checks:
                calibration = calibration.beside_the_probe(check)
        return calibration

    def require_supplied_by(self, backbone: BaseBackbone) -> None:
        observed = {name for name in self.extra_signals if hasattr(self.signals[name], "observe")}
        available = (
            ALWAYS_THERE | BY_ASKING | backbone.supplies | backbone.may_supply | {PERTURBED, *observed}
        )
        for name in self.extra_signals:
            if lacking := set(self.signals[name].needs) - available:
                raise SetupError(
                    f"The signal {name} needs {min(lacking)}, which this backbone cannot supply. "
                    "Leave the signal out, or use another backbone."
                )

    def needs_of(self, names: Iterable[str]) -> frozenset[str]:
        return needs_of(self.signals[name] for name in names)

    @property
    def plug_in_versions(self) -> dict[str, str]:
        return versions_of(self.signals.values())

    @property
    def observer_versions(self) -> dict[str, str]:
        """Of the plug-ins whose evidence goes beyond text, and so cannot be made again later."""
        return versions_of(each for each in self.signals.values() if needs_of([each]) - ALWAYS_THERE)

    def describe(self, policy: Policy) -> Configuration:
        return {
            "method": policy.method,
            "policy": policy.name,
            "threshold": self.settings.threshold if policy.method == self.settings.method else None,
            "risk_threshold": policy.risk.threshold if policy.risk else None,
            "calibration": self.calibration.digest
            if self.calibration and policy.name == "calibrated"
            else None,
        }

    def _ceiling(self, name: PolicyName, calibration: CalibrationInUse | None) -> Policy | None:
        """Only a bound earns a calibration the right to serve more than the default policy."""
        states_no_bound = name == "calibrated" and calibration and calibration.certificate is None
        return self.named("guarded", self.settings.method) if states_no_bound else None

    def _probes(self, backbone: BaseBackbone) -> list[str]:
        return [check for check in (PREMISE, MIRROR) if backbone.takes_probes and self._is_on(check)]

    def _is_on(self, probe: str) -> bool:
        """The operator may turn a probe off, unless the calibration was made with it."""
        is_calibrated_with = self.calibration is not None and probe in self.calibration.file.checks
        return is_calibrated_with or getattr(self.settings, f"{probe}_probe")

    def _risk_rule(self, name: PolicyName) -> RiskRule | None:
        if name == "paper":
            return None
        if name == "guarded":
            return RiskRule(Selector(), {ALL_TYPES: self.settings.risk_threshold}, vetoed_risk=VETOED_RISK)
        if self.calibration is None:
            raise InputError("policy_unavailable", "This gate has no calibration. Name another policy.")
        file = self.calibration.file
        return RiskRule(
            file.scorer,
            file.thresholds,
            Reason.RISK_TOO_HIGH,
            file.question_types,
            file.own_bounds,
            states_probability=self.calibration.renewal is None,
        )
