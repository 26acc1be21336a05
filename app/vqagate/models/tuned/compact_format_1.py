"""`compact` as folders of format 1 hold it: small readers, whose mean is the prefix of a small decoder."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import GPT2Config, GPT2LMHeadModel

from vqagate.models.tuned.encoders import Questions
from vqagate.models.tuned.network import Prefixes

_DETECTORS = 24
_PREFIX_SCALE = 0.1  # near that of the decoder's own embeddings
_MEMBERS = 4
_WIDTH = 128
_PLACES = 6


def small_decoder(tokenizer: Any) -> Any:
    config = GPT2Config(
        vocab_size=len(tokenizer),
        n_positions=520,  # the prefix and the longest answer that the settings allow
        n_embd=_WIDTH,
        n_layer=2,
        n_head=4,
        n_inner=2 * _WIDTH,
        activation_function="gelu",
        resid_pdrop=0,
        embd_pdrop=0,
        attn_pdrop=0,
        bos_token_id=tokenizer.eos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    return GPT2LMHeadModel(config)


class CompactBridge(nn.Module):
    places: Tensor

    def __init__(self, grid: tuple[int, int], patch_width: int, question_width: int) -> None:
        super().__init__()
        self.question = nn.Sequential(
            nn.LayerNorm(question_width),
            nn.Identity(),
            nn.Linear(question_width, _WIDTH),
            nn.LayerNorm(_WIDTH),
        )
        self.members = nn.ModuleList(_Reader(grid, patch_width) for _ in range(_MEMBERS))
        y, x = torch.meshgrid([(2 * torch.arange(size) + 1) / size - 1 for size in grid], indexing="ij")
        places = torch.stack([x, y, (8 * x).tanh(), (8 * y).tanh(), x.abs(), y.abs()], dim=-1)
        self.register_buffer("places", places.flatten(0, 1), persistent=False)  # [patches, 6]

    def forward(self, patches: Tensor, frame_of_row: Tensor, questions: Questions) -> Prefixes:
        asked = self.question(questions.meanings)  # [rows, width]
        readings = [member(patches, self.places, frame_of_row, asked) for member in self.members]
        seen = torch.stack(readings).mean(dim=0)
        embeddings = _PREFIX_SCALE * torch.stack([asked, seen], dim=1)
        return Prefixes(embeddings, embeddings.new_ones(embeddings.shape[:2], dtype=torch.bool))


class _Reader(nn.Module):
    """Asks what is anywhere in the frame, and what and where the thing is that the question means."""

    def __init__(self, grid: tuple[int, int], patch_width: int) -> None:
        super().__init__()
        self._grid = grid
        self.embed = nn.Linear(patch_width, _WIDTH)
        self.neighbours = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1, groups=_WIDTH)
        self.detect = nn.Linear(_WIDTH, _DETECTORS)
        self.query = nn.Linear(_WIDTH, _WIDTH)
        self.what = nn.Sequential(nn.Identity(), nn.Linear(2 * _WIDTH, _WIDTH))
        self.present = nn.Linear(_DETECTORS, _WIDTH)
        self.where = nn.Linear(_PLACES, _WIDTH)
        self.gates = nn.Linear(_WIDTH, 3 * _WIDTH)

    def forward(self, patches: Tensor, places: Tensor, frame_of_row: Tensor, asked: Tensor) -> Tensor:
        hidden = nn.functional.gelu(self.embed(patches))  # [frames, patches, width]
        image = hidden.unflatten(1, self._grid).permute(0, 3, 1, 2)
        hidden = hidden + self.neighbours(image).permute(0, 2, 3, 1).flatten(1, 2)
        detections = self.detect(hidden)  # [frames, patches, detectors]
        present = detections.topk(min(4, len(places)), dim=1).values.mean(dim=1).sigmoid()

        # Each row looks at every frame's patches and keeps its own, which is cheaper than copying them.
        rows = torch.arange(len(asked), device=asked.device)
        scores = (hidden @ self.query(asked).T)[frame_of_row, :, rows] / _WIDTH**0.5  # [rows, patches]
        attention = scores.float().log_softmax(dim=1)
        attended = (attention.exp().to(hidden.dtype) @ hidden)[frame_of_row, rows]
        parts = [
            2 * self.what(torch.cat([attended, hidden.mean(dim=1)[frame_of_row]], dim=1)),
            self.present(4 * present - 1)[frame_of_row],
            2 * self.where(attention.exp() @ places),
        ]
        gates: Tensor = self.gates(asked).sigmoid().unflatten(1, (3, _WIDTH))
        return (torch.stack(parts, dim=1) * gates).sum(dim=1)
