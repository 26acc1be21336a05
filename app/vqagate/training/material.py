"""Everything that a training reads from the user's files, checked before any model loads."""

import hashlib
import math
from dataclasses import asdict, dataclass, replace
from statistics import median

from pydantic import JsonValue

from vqagate.core.errors import DataError
from vqagate.data.datasets import Split, read_dataset
from vqagate.data.datasets.folders import published_validation
from vqagate.data.datasets.paraphrases import Paraphrases
from vqagate.data.media import open_frame
from vqagate.evaluation.plan import dataset_digest
from vqagate.training.boxes import read_boxes
from vqagate.training.plan import Plan
from vqagate.training.sightings import Sightings, gather_sightings
from vqagate.training.splits import Splits, split

_FRAMES_FOR_SHAPE = 25


@dataclass(frozen=True)
class Material:
    splits: Splits
    paraphrases: Paraphrases
    sightings: Sightings
    description: dict[str, JsonValue]  # a training resumes only under the same

    def grid(self, patches: int) -> tuple[int, int]:
        """About that many patches, in the shape of the usual frame."""
        rows = self.splits.training
        frames = (open_frame(each.image) for each in rows[:: max(1, len(rows) // _FRAMES_FOR_SHAPE)])
        aspect = median(frame.width / frame.height for frame in frames)
        height = max(1, round(math.sqrt(patches / aspect)))
        return height, max(1, round(patches / height))


def gather(plan: Plan) -> Material:
    listed = [each for path in plan.datasets for each in read_dataset(path, Split.ALL, plan.variant)]
    examples = [replace(each, number=number) for number, each in enumerate(listed)]
    published = [case for path in plan.datasets if path.is_dir() for case in published_validation(path)]
    writes = plan.architecture != "compact"
    splits = split(examples, plan.hold_out or published, plan.validate_on, plan.limit, plan.seed, writes)
    paraphrases = Paraphrases.read(plan.paraphrases, "training") if plan.paraphrases else Paraphrases({})
    if plan.paraphrases and not paraphrases.by_template:
        raise DataError(f"{plan.paraphrases} has no row whose `use` is training, and no other is trained on.")
    boxes = read_boxes(plan.boxes, {each.image for each in splits.training})
    description: dict[str, JsonValue] = {
        "architecture": plan.architecture,
        "dataset": dataset_digest(examples),
        "rows": len(splits.training),
        "cases": _digest(splits.cases),
        "paraphrases": paraphrases.digest if plan.paraphrases else None,
        "boxes": _digest(list(boxes.values())) if boxes else None,
        "question_encoder": plan.question_encoder,
        "system_prompt": plan.system_prompt,
        "mirror": plan.mirror,
        "seed": plan.seed,
        **asdict(plan.recipe),
        "depths": list(plan.recipe.depths),
    }
    return Material(splits, paraphrases, gather_sightings(splits.training, boxes, paraphrases), description)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
