"""Everything that decides what a run records. A run resumes only under the same."""

import hashlib
import json
from collections.abc import Sequence

from vqagate.evaluation.datasets import Example
from vqagate.evaluation.datasets.paraphrases import Paraphrases
from vqagate.evaluation.runs.rows import Configuration
from vqagate.records import Backbone
from vqagate.settings import Settings

_SETTINGS = {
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


def describe_plan(
    settings: Settings, dataset: Sequence[Example], paraphrases: Paraphrases | None, perturbs: bool
) -> Configuration:
    """The part that is known before any model loads."""
    return {
        **settings.model_dump(mode="json", include=_SETTINGS),
        "seed": settings.seed or 0,
        "paraphraser": settings.paraphraser if perturbs else None,
        "paraphrases": paraphrases.digest if paraphrases else None,
        "dataset": dataset_digest(dataset),
    }


def describe_backbone(backbone: Backbone) -> Configuration:
    return {"weights": backbone.fingerprint, "precision": backbone.precision}


def differences(recorded: Configuration, current: Configuration) -> list[str]:
    return [
        f"{name} was {json.dumps(recorded.get(name))} and is now {json.dumps(value)}"
        for name, value in current.items()
        if recorded.get(name) != value
    ]


def dataset_digest(dataset: Sequence[Example]) -> str:
    """A frame counts by its name and size, so that the data set may move to another folder or machine."""
    digest = hashlib.sha256()
    for each in dataset:
        frame = (each.image.name, each.image.stat().st_size)
        digest.update(
            json.dumps([frame, each.question, each.reference, each.key, each.type, each.case]).encode()
        )
    return digest.hexdigest()[:16]
