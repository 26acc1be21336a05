"""The loss of `compact`. Each member leaves out some cases, until the branches of the encoder are merged."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot

from vqagate.models.tuned.compact import CompactNetwork, Findings, Rows
from vqagate.training.compact_bank import CompactBank
from vqagate.training.frames import TrainingFrame
from vqagate.training.label_space import ABSENT, LabelSpace, TrainingRow
from vqagate.training.presence import PresenceLabels

# Of the heat's loss, for a thing whose box covers about that many patches. A large organ gets less.
_HEAT_WEIGHT, _USUAL_PATCHES, _SIZE_POWER = 0.7, 14, 0.7
_UNSEEN_COUNT = 0.2  # what an answer counts for that a question never got


class CompactLearner:
    def __init__(
        self,
        network: CompactNetwork,
        frames: CompactBank,
        label_space: LabelSpace,
        labels: PresenceLabels,
        folds: dict[Path, int],
    ) -> None:
        self.model, self.frames, self.label_space, self.folds = network, frames, label_space, folds
        self._labels, self._device = labels, network.priors.device
        self._places = [
            {it: at for at, it in enumerate(each.answers)} for each in label_space.repertoire.questions
        ]
        self._is_merged = False
        self._heat_weights = self._weigh_by_size()
        self.counts = self._count_answers()
        priors = (self.counts + _UNSEEN_COUNT).log()
        network.priors.copy_(priors - priors.amax(dim=-1, keepdim=True))

    def losses(
        self, items: Sequence[TrainingFrame], training: bool
    ) -> Iterator[tuple[Tensor, Tensor | float]]:
        self.model.train(training)
        images, members = [it.view.image for it in items], range(len(self.model.members))
        if self._is_merged:
            yield self._losses(images, members, 0, len(members))
            return
        for member in members:
            if own := [image for image in images if self.folds[image] != member]:
                yield self._losses(own, [member], member, max(1, len(members) - 1))

    def merge(self) -> None:
        """From here on every member learns from every case, so none can answer one as a new case."""
        self.frames.encoder.merge()
        self._is_merged = True

    def _losses(
        self, images: Sequence[Path], members: Sequence[int], branch: int, learners: int
    ) -> tuple[Tensor, Tensor]:
        """Of the answers and of the detections. `learners` is how many members see each frame."""
        taught = [[it for it in self.label_space.rows[image] if it.output != ABSENT] for image in images]
        features, rows, targets = (
            self.frames.features(branch, images),
            self.rows(taught),
            self._soft_targets(taught),
        )
        found = [self.model.by_member(member, features, rows) for member in members]
        answers = torch.stack([cross_entropy(each.answers, targets, reduction="sum") for each in found])
        detections = torch.stack([self._detection_loss(each, images) for each in found])
        return answers.sum() / learners, detections.sum() / learners

    def find(self, member: int, images: Sequence[Path], rows: Sequence[Sequence[TrainingRow]]) -> Findings:
        return self.model.by_member(member, self.frames.features(member, images), self.rows(rows))

    def rows(self, training_rows: Sequence[Sequence[TrainingRow]]) -> Rows:
        listed = [(frame, it.question, it.side) for frame, own in enumerate(training_rows) for it in own]
        return Rows(*torch.tensor(listed, dtype=torch.long, device=self._device).reshape(-1, 3).T)

    def targets(self, training_rows: Sequence[Sequence[TrainingRow]]) -> Tensor:
        """Each true answer's place among those offered, or −1 for a subject's absence."""
        places = [self._places[it.question].get(it.output, -1) for own in training_rows for it in own]
        return torch.tensor(places, dtype=torch.long, device=self._device)

    def shown(self, images: Sequence[Path]) -> Tensor:
        """[frames, things]: 1, 0, or −1 where the labels do not tell."""
        names, shown = self._labels.things.names or [""], self._labels.shown
        states = [[shown.get(image, {}).get(name, -1) for name in names] for image in images]
        return torch.tensor(states, dtype=torch.float32, device=self._device)

    def _soft_targets(self, training_rows: Sequence[Sequence[TrainingRow]]) -> Tensor:
        """[rows, most answers]. The votes of the raters who disagreed go to the other answer."""
        offered = self.model.layout.offered[self.rows(training_rows).question] >= 0
        truth = one_hot(self.targets(training_rows), offered.shape[1]).float()
        others = offered * (1 - truth)
        doubts = truth.new_tensor([1 - it.agreement for own in training_rows for it in own])[:, None]
        doubts = doubts * (others.sum(dim=1, keepdim=True) == 1)
        return (1 - doubts) * truth + doubts * others

    def _detection_loss(self, found: Findings, images: Sequence[Path]) -> Tensor:
        shown = self.shown(images)
        missed = binary_cross_entropy_with_logits(found.presence, shown.clamp(min=0), reduction="none")
        wanted = torch.stack([self._heat_of(*each) for each in zip(images, shown, strict=True)])
        strayed = binary_cross_entropy_with_logits(found.heat, wanted.clamp(min=0), reduction="none")
        strayed = strayed.sum(dim=1) * (wanted[:, 0] >= 0) * self._heat_weights
        return (missed * (shown >= 0)).sum() + strayed.sum()

    def _heat_of(self, image: Path, shown: Tensor) -> Tensor:
        """[patches, things]: 1 at a box's centre and fading to its edges, or −1 where that is not known."""
        places = self.model.layout.places
        heat = ((shown == 0).float() - 1).repeat(len(places), 1)
        half_a_patch = 0.5 / places.new_tensor(self.model.layout.grid[::-1])
        for box in self._labels.boxes.get(image, []):
            corner, size = places.new_tensor(box.box_xywh).view(2, 2)
            offsets = ((places + 1) / 2 - corner - size / 2) / (size / 3).maximum(half_a_patch)
            plane = heat[:, self._labels.things.names.index(box.name)]
            plane.copy_(plane.maximum((-offsets.square().sum(dim=1) / 2).exp()))
        return heat

    def _weigh_by_size(self) -> Tensor:
        areas: dict[str, list[float]] = {name: [] for name in self._labels.things.names or [""]}
        for box in (each for boxes in self._labels.boxes.values() for each in boxes):
            areas[box.name].append(box.box_xywh[2] * box.box_xywh[3] * math.prod(self.model.layout.grid))
        sizes = torch.tensor([max(1, fmean(each or [_USUAL_PATCHES])) for each in areas.values()])
        # Without a box to pull it up, a thing's heat would only ever be pushed down.
        has_boxes = torch.tensor([bool(each) for each in areas.values()])
        return (has_boxes * _HEAT_WEIGHT * (_USUAL_PATCHES / sizes) ** _SIZE_POWER).to(self._device)

    def _count_answers(self) -> Tensor:
        """[members, questions, most answers], over the cases that each member learns from."""
        counts = torch.zeros(self.model.priors.shape).numpy()
        for image, training_rows in self.label_space.rows.items():
            for each in (it for it in training_rows if it.output != ABSENT):
                counts[self.folds[image], each.question, self._places[each.question][each.output]] += 1
        return torch.from_numpy(counts.sum(axis=0) - counts).to(self._device)
