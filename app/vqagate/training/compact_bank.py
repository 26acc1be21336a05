"""The frames as `compact`'s members read them. What is kept stays in memory, because it is patient data."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from vqagate.data.datasets import open_image
from vqagate.data.datasets.downloads.labelled import Progress
from vqagate.models.tuned.compact import CompactNetwork
from vqagate.models.tuned.tuned_encoder import TunedEncoder
from vqagate.training.banks import MAX_FRAME_BYTES

_FRAMES_FOR_PROJECTION = 128


class CompactBank:
    def __init__(self, network: CompactNetwork, encoder: TunedEncoder) -> None:
        self._network, self.encoder = network, encoder
        self._shared: dict[Path, Tensor] = {}
        self._frozen: dict[Path, Tensor] | None = None
        self._bytes = 0

    def shared(self, images: Sequence[Path]) -> Tensor:
        """[frames, 1 + patches, width], after the blocks that are never tuned."""
        return torch.stack([self._shared_of(image) for image in images]).to(self._network.priors.device)

    def features(self, branch: int, images: Sequence[Path]) -> Tensor:
        """[frames, patches, features]"""
        if (kept := self._frozen) is None:
            return self._network.features(self.encoder.tuned(self.shared(images), branch))
        own = [kept[image] if image in kept else self._frozen_features(image) for image in images]
        return torch.stack(own).to(self._network.priors.device).float()

    @contextmanager
    def frozen(self, images: Sequence[Path], track: Progress) -> Iterator[None]:
        """Before any tuning. All members then read the same features, which are computed once."""
        self.encoder.branches.requires_grad_(False)
        self._fit_projection(images[:: max(1, len(images) // _FRAMES_FOR_PROJECTION)])
        self._frozen = {}
        for image in track(images, "Encoding frames", len(images)):
            if self._bytes < MAX_FRAME_BYTES:
                self._frozen[image] = self._frozen_features(image)
                self._bytes += self._frozen[image].nbytes
        yield
        self._bytes -= sum(each.nbytes for each in self._frozen.values())
        self._frozen = None
        self.encoder.branches.requires_grad_(True)

    def _shared_of(self, image: Path) -> Tensor:
        if (shared := self._shared.get(image)) is None:
            fitted = self.encoder.frames.fit(open_image(image), self._network.layout.grid)
            shared = self.encoder.shared([fitted])[0].bfloat16().cpu()
            if self._bytes < MAX_FRAME_BYTES:
                self._shared[image], self._bytes = shared, self._bytes + shared.nbytes
        return shared

    def _frozen_features(self, image: Path) -> Tensor:
        return self._network.features(self.encoder.tuned(self.shared([image])))[0].half().cpu()

    def _fit_projection(self, images: Sequence[Path]) -> None:
        """Onto the main directions in which patches vary, halfway to whitening them. It reads no label."""
        patches = torch.cat([self.encoder.tuned(self.shared([image]))[0].cpu() for image in images])
        spread, mean = torch.std_mean(patches, dim=0)
        patches = patches.sub_(mean).div_(spread.clamp(min=1e-4))
        variances, directions = torch.linalg.eigh(patches.T @ patches / len(patches))
        kept = self._network.projection.shape[1]
        variances, directions = variances[-kept:].clamp(min=1e-6), directions[:, -kept:]
        directions = directions * directions.sum(dim=0).sign()  # so that the same seed gives the same network
        projection = directions / variances.pow(0.25) / variances.sqrt().mean().sqrt()
        self._network.projection.copy_(projection / spread.clamp(min=1e-4)[:, None])
