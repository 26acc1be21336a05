"""Optional boxes around instruments, as a second training signal for `compact`."""

import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import torch
from pydantic import AfterValidator, BaseModel, Field
from torch import Tensor

from vqagate.core.errors import DataError
from vqagate.core.tables import Text, json_objects, validated
from vqagate.models.tuned.compact import DETECTORS
from vqagate.scoring.tokens import words


def _check_share(value: float) -> float:
    # Labelling tools let a box reach a little past the edge.
    if not -0.5 <= value <= 1.5:
        raise ValueError("give left, top, width and height as shares of the frame, from 0 to 1")
    return value


_Share = Annotated[float, AfterValidator(_check_share)]


class _Box(BaseModel):
    instrument: Text
    box_xywh: tuple[_Share, _Share, _Share, _Share]

    @property
    def name(self) -> str:
        return " ".join(words(self.instrument))


class _Row(BaseModel):
    image: Text
    tools: list[_Box] = Field(max_length=100)


@dataclass(frozen=True)
class Boxes:
    names: list[str]  # the commonest instruments, one for each supervised detector
    by_frame: dict[Path, list[_Box]]

    @classmethod
    def read(cls, path: Path, frames: Collection[Path]) -> "Boxes":
        """Only the boxes of `frames` are kept, so that those of held-out cases cannot reach the training."""
        wanted = {os.path.realpath(frame): frame for frame in frames}
        by_frame: dict[Path, list[_Box]] = {}
        for place, fields in json_objects(path):
            row = validated(_Row, fields, place)
            if frame := wanted.get(os.path.realpath(path.parent / row.image.replace("\\", "/"))):
                by_frame.setdefault(frame, []).extend(row.tools)
        counts = Counter(box.name for boxes in by_frame.values() for box in boxes)
        if not counts:
            raise DataError(f"{path} has no box on any training frame. Its paths are relative to the file.")
        return cls(sorted(name for name, _ in counts.most_common(DETECTORS)), by_frame)

    def heat(self, frame: Path, grid: tuple[int, int], mirrored: bool) -> Tensor:
        """[patches, names]: 1 at a box's centre, and fading towards its edges."""
        rows, columns = grid
        y, x = (torch.arange(rows) + 0.5) / rows, (torch.arange(columns) + 0.5) / columns
        heat = torch.zeros(rows, columns, len(self.names))
        for box in self.by_frame.get(frame, []):
            if box.name in self.names:
                left, top, width, height = box.box_xywh
                down = (y - top - height / 2) / max(height / 3, 0.5 / rows)
                across = ((1 - x if mirrored else x) - left - width / 2) / max(width / 3, 0.5 / columns)
                plane = heat[..., self.names.index(box.name)]
                plane.copy_(plane.maximum((-(down[:, None] ** 2 + across[None, :] ** 2) / 2).exp()))
        return heat.flatten(0, 1)

    def named_in(self, question: str) -> Tensor:
        """[names]: 1 for each instrument that the question names."""
        text = f" {' '.join(words(question))} "
        return torch.tensor([float(f" {name} " in text) for name in self.names])
