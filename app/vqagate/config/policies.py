"""The three policies, as the settings and a calibration file fill them in. It loads no model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from vqagate.calibration.file import Calibration, read_calibration
from vqagate.config.settings import Settings
from vqagate.core.decision import Certificate, Reason
from vqagate.core.errors import SetupError
from vqagate.core.policy import ALL_TYPES, Policy, RiskRule, Scorer
from vqagate.core.signal import Signal
from vqagate.signals import BUILT_IN
from vqagate.signals.guard.findings import FAULT_RISK
from vqagate.signals.guard.rules import RULES, rules_version
from vqagate.signals.methods import METHODS

_OTHER_RULES = (
    "No bound is stated, because this calibration was made with other rules or signals for reading answers. "
    "Its thresholds still apply. Renew it from its stored run with:"
)


def paper_policy(settings: Settings, method: str, further: tuple[str, ...] = ()) -> Policy:
    """VQAGATE_THRESHOLD is for VQAGATE_METHOD alone."""
    threshold = settings.threshold if method == settings.method else None
    return Policy(
        "paper", method, METHODS[method].threshold if threshold is None else threshold, True, further
    )


def guarded_policy(settings: Settings, method: str, further: tuple[str, ...] = ()) -> Policy:
    """The method's own threshold has no say, but one that the operator set has."""
    risk = RiskRule(Scorer(), {ALL_TYPES: settings.risk_threshold}, risk_of_a_veto=FAULT_RISK)
    is_set = method == settings.method and settings.threshold is not None
    return replace(paper_policy(settings, method, further), name="guarded", method_decides=is_set, risk=risk)


def calibrated_policy(calibration: Calibration, method: str, further: tuple[str, ...] = ()) -> Policy:
    risk = RiskRule(
        calibration.scorer, calibration.thresholds, calibration.question_types, reason=Reason.RISK_TOO_HIGH
    )
    return Policy("calibrated", method, METHODS[method].threshold, False, further, risk)


def versions_of(signals: Mapping[str, Signal]) -> dict[str, str]:
    """Of the signals that are not built in, and so not covered by the version of the rules."""
    return {
        name: str(getattr(signals[name], "version", "")) for name in sorted(signals.keys() - BUILT_IN.keys())
    }


@dataclass(frozen=True)
class CalibrationInUse:
    file: Calibration
    renewal: str | None  # the command that makes it again, if it was made with other rules or signals

    @classmethod
    def of(cls, file: Calibration, path: Path, signals: Mapping[str, Signal]) -> "CalibrationInUse":
        same_rules = file.scored_with.get(RULES, rules_version()) == rules_version()
        is_current = same_rules and file.signals == versions_of(signals)
        return cls(file, None if is_current else file.renewal_command(path, versions_of(signals)))

    @property
    def notes(self) -> list[str]:
        """What limits the certificate."""
        return [*([f"{_OTHER_RULES} {self.renewal}"] if self.renewal else []), *self.file.notes]

    @property
    def certificate(self) -> Certificate | None:
        return None if self.file.configuration is None or self.renewal else self.file.certificate


def read_certified(name: Path, models_dir: Path) -> tuple[Calibration, Path]:
    # In a container, a bare name means a file beside the models.
    path = models_dir / name if (models_dir / name).is_file() and not name.exists() else name
    calibration = read_calibration(path)
    if not calibration.certified or not calibration.thresholds:
        raise SetupError(f"{path} certifies nothing. Run `vqagate calibrate` again, and see what it advises.")
    return calibration, path.absolute()
