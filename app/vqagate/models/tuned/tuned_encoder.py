"""An image encoder whose first blocks stay frozen, and whose last ones are tuned."""

from collections.abc import Callable, Sequence
from copy import deepcopy

import torch
from PIL.Image import Image
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from vqagate.core.backbone import FastPath
from vqagate.models.runtime.fused import packed_block
from vqagate.models.runtime.loading import Loader
from vqagate.models.runtime.packed import can_pack
from vqagate.models.runtime.proof import prove, turned_off
from vqagate.models.runtime.vision import VisionBlock, blocks_of
from vqagate.models.tuned.encoders import FrameEncoder

DEPTHS_READ = 3  # before the tuned blocks, halfway through them, and after them


class TunedEncoder(nn.Module):
    """It serves with one branch of tuned blocks. In training each member first has its own.

    The shared blocks have seen no label, so nothing of a case reaches the member that leaves it out.
    """

    def __init__(self, frames: FrameEncoder, tuned_blocks: int, branches: int = 1) -> None:
        super().__init__()
        self.frames, blocks = frames, blocks_of(frames.model)
        self.trunk = nn.Sequential(*blocks[:-tuned_blocks]).requires_grad_(False)
        self.norm = deepcopy(frames.model.layernorm).float().requires_grad_(False)
        # In float32, since small updates would vanish in bfloat16.
        last = nn.Sequential(*blocks[-tuned_blocks:]).float()
        self.branches = nn.ModuleList(deepcopy(last) for _ in range(branches))

    @torch.no_grad()
    def merge(self) -> None:
        """Into their mean. Branches that start alike and move little lose next to nothing by that."""
        for first, *others in zip(*(each.parameters() for each in self.branches), strict=True):
            first.copy_(torch.stack([first, *others]).mean(dim=0))
        del self.branches[1:]

    @torch.no_grad()
    def shared(self, fitted: Sequence[Image]) -> Tensor:
        """[frames, 1 + patches, width]"""
        hidden: Tensor = self.trunk(self.frames.tokens(fitted))
        return hidden

    def tuned(self, shared: Tensor, branch: int = 0) -> Tensor:
        """[frames, patches, depths × width], in float32."""
        blocks = list(self.branches[branch].children())
        states = [shared.to(next(blocks[0].parameters()).dtype)]
        with torch.autocast(shared.device.type, torch.bfloat16, self.frames.model.dtype == torch.bfloat16):
            for block in blocks:
                states.append(block(states[-1]))
        read = states[0], states[len(blocks) // 2], states[-1]
        return torch.cat([self.norm(each[:, 1:].float()) for each in read], dim=-1)

    def prepare_to_serve(self, loader: Loader, trial: Callable[[], Tensor]) -> list[FastPath]:
        """`trial` gives what the backbone makes of a fixed frame through this encoder."""
        model = self.frames.model
        plain = self.trunk, self.branches.to(model.dtype)
        if not can_pack(model.device, model.dtype):
            return []
        if not loader.fast_paths:
            return [turned_off("fused-layers")]

        def faster() -> Tensor:
            self.trunk, self.branches = _packed(self.trunk), nn.ModuleList(map(_packed, self.branches))
            return trial()

        if (proof := prove("fused-layers", faster, trial(), model.dtype)).state == "failed":
            self.trunk, self.branches = plain
        return [proof]


def untuned(shared: Tensor) -> Tensor:
    """[frames, patches, width], which tell whether a frame is familiar. Tuning would make all look so."""
    return layer_norm(shared[:, 1:].float(), shared.shape[-1:])


def _packed(blocks: nn.Module) -> nn.Sequential:
    return nn.Sequential(*(packed_block(it) for it in blocks.children() if isinstance(it, VisionBlock)))
