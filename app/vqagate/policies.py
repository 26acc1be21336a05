"""Settings to policies. It loads no model."""

from pathlib import Path

from vqagate.calibration.file import Calibration, read_calibration
from vqagate.errors import SetupError
from vqagate.gate.calibrated import CalibratedPolicy
from vqagate.gate.guarded import GuardedPolicy
from vqagate.gate.methods import SCORES
from vqagate.gate.policy import Policy
from vqagate.settings import Settings


def build_policy(settings: Settings) -> Policy:
    return settings.paper_policy if settings.policy == "paper" else risk_policy(settings)


def risk_policy(settings: Settings) -> GuardedPolicy | CalibratedPolicy:
    if settings.calibration is None:
        return guarded_policy(settings)
    # In a container, a bare name means a file beside the models.
    path, beside_models = settings.calibration, settings.models_dir / settings.calibration
    path = beside_models if beside_models.is_file() and not path.exists() else path
    return CalibratedPolicy(_certified(path), path.absolute())


def guarded_policy(settings: Settings) -> GuardedPolicy:
    return GuardedPolicy(settings.paper_policy, settings.risk_threshold)


def _certified(path: Path) -> Calibration:
    calibration = read_calibration(path)
    if not calibration.certified or not calibration.thresholds:
        raise SetupError(f"{path} certifies nothing. Run `vqagate calibrate` again, and see what it advises.")
    if unknown := set(calibration.scorer.signals) - SCORES.keys():
        raise SetupError(f"{path} uses the score {min(unknown)}, which this vqagate lacks. Upgrade it.")
    return calibration
