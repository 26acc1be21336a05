"""Describes a gate as a configuration. A calibration holds only under the one that it was made with."""

from collections.abc import Collection, Mapping
from importlib.metadata import version

from vqagate.config.settings import Settings
from vqagate.core.aligners import ROLES, Aligners
from vqagate.core.backbone import BaseBackbone
from vqagate.core.configuration import Configuration, differences
from vqagate.core.errors import SetupError
from vqagate.data.calibration_file import Calibration
from vqagate.language.rules import RULES

# The profile decides whether frames are split into tiles.
_GENERATING = {"profile", "backbone", "system_prompt", "samples", "max_new_tokens"}
_GENERATING |= {"answer_temperature", "temperature", "top_k", "top_p"}
_BOUND = _GENERATING | {"weights", "precision", "dialect", "paraphraser", "thinking_tokens", "specialist"}


def describe_settings(settings: Settings, perturbs: bool) -> Configuration:
    """The part that is known before any model loads."""
    paraphraser = settings.paraphraser if perturbs else None
    generating = {*_GENERATING, "thinking_tokens"}
    return {**settings.model_dump(mode="json", include=generating), "paraphraser": paraphraser}


def describe_backbone(backbone: BaseBackbone) -> Configuration:
    described: Configuration = {"weights": backbone.fingerprint, "precision": backbone.precision}
    return described | {"dialect": backbone.dialect} if backbone.is_remote else described


def describe_scoring(settings: Settings, aligners: Aligners, needs: Collection[str]) -> Configuration:
    description: Configuration = {RULES: settings.rules}
    for role in sorted(set(ROLES).intersection(needs)):
        description[f"{role}_model"] = settings.aligner_models[role]
        description[f"{role}_weights"] = aligners.identify(role)
    return description


def describe_gate(settings: Settings, aligners: Aligners, plug_ins: Mapping[str, str]) -> Configuration:
    """The code and the aligners that judge answers, whatever the policy."""
    described = describe_scoring(settings, aligners, aligners.keys()) | {"vqagate": version("vqagate")}
    return described | ({"signals": {**plug_ins}} if plug_ins else {})


def bound_part(recorded: Configuration | None, perturbs: bool) -> Configuration | None:
    """Of a run's configuration, what a calibration depends on. None unless it names the weights."""
    if not recorded or not recorded.get("weights"):
        return None
    bound = _BOUND if perturbs else _BOUND - {"paraphraser"}
    return {name: value for name, value in recorded.items() if name in bound and value is not None}


def require_same(calibration: Calibration, current: Configuration) -> None:
    """Of `current`, compares what the calibration records. A model may move, so its weights identify it."""
    unset = {"thinking_tokens": None} if calibration.configuration else {}
    recorded = {**unset, **(calibration.configuration or {}), **calibration.scored_with}
    weights = {name: _weights_of(name) for name in current}
    moved = {
        name for name, of in weights.items() if of and (of not in current or current[of] == recorded.get(of))
    }
    # Other rules take the bound away, and not the thresholds: see `CalibrationInUse.renewal`.
    comparable = {name: current[name] for name in current if name in recorded and name not in {*moved, RULES}}
    if changed := differences(recorded, comparable):
        raise SetupError(
            f"The calibration belongs to another configuration: {'; '.join(changed)}. "
            "Restore that, or run `generate` and `calibrate` again under this one."
        )


def _weights_of(name: str) -> str | None:
    of_aligner = name.replace("_model", "_weights") if "_model" in name else None
    return "weights" if name == "backbone" else of_aligner
