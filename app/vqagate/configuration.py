"""What decides a gate's answers and scores. Runs record it, and a calibration holds only under the same."""

import json
from collections.abc import Collection, Mapping

from pydantic import JsonValue

from vqagate.calibration.file import Calibration
from vqagate.errors import SetupError
from vqagate.gate.methods import Method
from vqagate.guard import RULES, rules_version
from vqagate.records import Aligners, Backbone, Probed
from vqagate.settings import Settings

Configuration = dict[str, JsonValue]

_DRAWING = {
    "profile",  # it decides whether frames are split into tiles
    "backbone",
    "system_prompt",
    "samples",
    "answer_temperature",
    "temperature",
    "top_k",
    "top_p",
    "max_new_tokens",
}
_BOUND = _DRAWING | {"weights", "precision", "dialect", "paraphraser", "thinking_tokens"}


def describe_settings(settings: Settings, perturbs: bool) -> Configuration:
    """The part that is known before any model loads."""
    paraphraser = settings.paraphraser if perturbs else None
    drawing = {*_DRAWING, "thinking_tokens"}
    return {**settings.model_dump(mode="json", include=drawing), "paraphraser": paraphraser}


def describe_backbone(backbone: Backbone) -> Configuration:
    described: Configuration = {"weights": backbone.fingerprint, "precision": backbone.precision}
    return described | {"dialect": backbone.dialect} if isinstance(backbone, Probed) else described


def describe_scoring(settings: Settings, aligners: Aligners, methods: Collection[Method]) -> Configuration:
    description: Configuration = {RULES: rules_version()}
    for role in sorted({role for method in methods for role in method.aligners}):
        description[f"{role}_model"] = settings.aligner_models[role]
        description[f"{role}_weights"] = aligners.identify(role)
    return description


def bound_part(recorded: Configuration | None, perturbs: bool) -> Configuration | None:
    """Of a run's configuration, what a calibration depends on. None unless it names the weights."""
    if not recorded or not recorded.get("weights"):
        return None
    return {
        name: value
        for name, value in recorded.items()
        if name in _BOUND and (perturbs or name != "paraphraser") and value is not None
    }


def differences(recorded: Mapping[str, JsonValue], current: Mapping[str, JsonValue]) -> list[str]:
    return [
        f"{name} was {json.dumps(recorded.get(name))} and is now {json.dumps(value)}"
        for name, value in current.items()
        if recorded.get(name) != value
    ]


def require_same(calibration: Calibration, current: Configuration) -> None:
    """Of `current`, compares what the calibration records. A model may move, so its weights identify it."""
    unset = {"thinking_tokens": None} if calibration.configuration else {}
    recorded = {**unset, **(calibration.configuration or {}), **calibration.scored_with}
    moved = {
        name
        for name in current
        if (weights := _weights_of(name))
        and current.get(weights, recorded.get(weights)) == recorded.get(weights)
    }
    # Other rules take the bound away, and not the thresholds: see `CalibratedPolicy.renewal`.
    comparable = {name: current[name] for name in current if name in recorded and name not in {*moved, RULES}}
    if changed := differences(recorded, comparable):
        raise SetupError(
            f"The calibration belongs to another configuration: {'; '.join(changed)}. "
            "Restore that, or run `generate` and `calibrate` again under this one."
        )


def _weights_of(name: str) -> str | None:
    return (
        "weights" if name == "backbone" else name.replace("_model", "_weights") if "_model" in name else None
    )
