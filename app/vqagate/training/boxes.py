"""Optional boxes around instruments and anatomy, from which `compact` learns to find them."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from vqagate.core.errors import DataError
from vqagate.core.tables import Text, json_objects, validated
from vqagate.scoring.tokens import words


def _check_box(box: tuple[float, ...]) -> tuple[float, ...]:
    # Labelling tools let a box reach a little past the edge.
    if not all(-0.5 <= value <= 1.5 for value in box) or min(box[2:]) < 0:
        raise ValueError("give left, top, width and height as shares of the frame, from 0 to 1")
    return box


class Box(BaseModel):
    instrument: Text
    box_xywh: Annotated[tuple[float, float, float, float], AfterValidator(_check_box)]

    @property
    def name(self) -> str:
        return " ".join(words(self.instrument))


class _Row(BaseModel):
    image: Text
    tools: list[Box] = Field(max_length=100)


Boxes = dict[Path, list[Box]]  # by frame. An empty list says that the frame shows none


def read_boxes(paths: Sequence[Path], frames: Collection[Path]) -> Boxes:
    """Only the boxes of `frames` are kept, so that those of held-out cases cannot reach the training."""
    wanted = {os.path.realpath(frame): frame for frame in frames}
    boxes: Boxes = {}
    for path in paths:
        count = 0
        for place, fields in json_objects(path):
            row = validated(_Row, fields, place)
            if frame := wanted.get(os.path.realpath(path.parent / row.image.replace("\\", "/"))):
                boxes.setdefault(frame, []).extend(box for box in row.tools if box.name)
                count += len(row.tools)
        if not count:
            raise DataError(f"{path} has no box on any training frame. Its paths are relative to the file.")
    return boxes
