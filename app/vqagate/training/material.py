"""Everything that a training reads from the user's files, checked before any model loads."""

import hashlib
import math
from dataclasses import asdict, dataclass
from statistics import median

from pydantic import JsonValue

from vqagate.core.errors import DataError
from vqagate.data.datasets import Split, read_dataset
from vqagate.data.datasets.folders import published_validation
from vqagate.data.datasets.paraphrases import Paraphrases
from vqagate.data.media import open_frame
from vqagate.evaluation.plan import dataset_digest
from vqagate.training.boxes import Boxes
from vqagate.training.plan import Plan
from vqagate.training.splits import Splits, split

_FRAMES_FOR_SHAPE = 25


@dataclass(frozen=True)
class Material:
    splits: Splits
    paraphrases: Paraphrases
    boxes: Boxes | None
    description: dict[str, JsonValue]  # a training resumes only under the same

    def grid(self, patches: int) -> tuple[int, int]:
        """About that many patches, in the shape of the usual frame."""
        rows = self.splits.training
        frames = (open_frame(each.image) for each in rows[:: max(1, len(rows) // _FRAMES_FOR_SHAPE)])
        aspect = median(frame.width / frame.height for frame in frames)
        height = max(1, round(math.sqrt(patches / aspect)))
        return height, max(1, round(patches / height))


def gather(plan: Plan) -> Material:
    examples = read_dataset(plan.dataset, Split.ALL, plan.variant)
    hold_out = plan.hold_out or (published_validation(plan.dataset) if plan.dataset.is_dir() else ())
    splits = split(examples, hold_out, plan.validate_on, plan.limit, plan.seed)
    paraphrases = Paraphrases.read(plan.paraphrases, "training") if plan.paraphrases else Paraphrases({})
    if plan.paraphrases and not paraphrases.by_template:
        raise DataError(f"{plan.paraphrases} has no row whose `use` is training, and no other is trained on.")
    boxes = Boxes.read(plan.boxes, {each.image for each in splits.final}) if plan.boxes else None
    description: dict[str, JsonValue] = {
        "architecture": plan.architecture,
        "dataset": dataset_digest(examples),
        "rows": len(splits.final),
        "cases": _digest(splits.cases),
        "paraphrases": paraphrases.digest if plan.paraphrases else None,
        "boxes": _digest(list(boxes.by_frame.values())) if boxes else None,
        "question_encoder": plan.question_encoder,
        "system_prompt": plan.system_prompt,
        "mirror": plan.mirror,
        "seed": plan.seed,
        **asdict(plan.recipe),
    }
    return Material(splits, paraphrases, boxes, description)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
