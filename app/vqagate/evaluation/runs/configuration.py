"""Everything that decides what a run records. A run resumes only under the same."""

import hashlib
import json
from collections.abc import Sequence

from vqagate.configuration import Configuration, describe_settings
from vqagate.evaluation.datasets import Example
from vqagate.evaluation.datasets.paraphrases import Paraphrases
from vqagate.settings import Settings


def describe_plan(
    settings: Settings, dataset: Sequence[Example], paraphrases: Paraphrases | None, perturbs: bool
) -> Configuration:
    """The part that is known before any model loads."""
    return {
        **describe_settings(settings, perturbs),
        "seed": settings.seed or 0,
        "paraphrases": paraphrases.digest if paraphrases else None,
        "dataset": dataset_digest(dataset),
    }


def dataset_digest(dataset: Sequence[Example]) -> str:
    """A frame counts by its name and size, so that the data set may move to another folder or machine."""
    digest = hashlib.sha256()
    for each in dataset:
        frame = (each.image.name, each.image.stat().st_size)
        digest.update(
            json.dumps([frame, each.question, each.reference, each.key, each.type, each.case]).encode()
        )
    return digest.hexdigest()[:16]
