"""The bridges of the paper's two fine-tuned models (docs/guides/finetuning.md)."""

from typing import Any

import torch
from torch import Tensor, nn

from vqagate.models.tuned.encoders import MAX_QUESTION_TOKENS, Questions
from vqagate.models.tuned.network import Prefixes

_POOLED_SIDE = 6
_GROUNDING_WIDTH = 256
# About the spread of GPT-2's own word embeddings.
_EMBEDDING_SCALE = 0.1


class SurgicalGptBridge(nn.Module):
    """Projected image tokens, then the question's word embeddings. The answer follows both."""

    def __init__(self, grid: tuple[int, int], patch_width: int, decoder: Any, tokenizer: Any) -> None:
        super().__init__()
        self._grid, self._tokenizer = grid, tokenizer
        self._embed = decoder.get_input_embeddings().forward  # the decoder owns these weights
        self.project = nn.Linear(patch_width, decoder.config.hidden_size)

    def forward(self, patches: Tensor, frame_of_row: Tensor, questions: Questions) -> Prefixes:
        image = patches.unflatten(1, self._grid).permute(0, 3, 1, 2)
        pooled = nn.functional.adaptive_avg_pool2d(image, _POOLED_SIDE).flatten(2).mT  # [frames, 36, width]
        seen = _EMBEDDING_SCALE * self.project(pooled)[frame_of_row]
        limits = {"padding": True, "truncation": True, "max_length": MAX_QUESTION_TOKENS}
        asked = self._tokenizer(list(questions.texts), return_tensors="pt", **limits).to(patches.device)
        return Prefixes(
            torch.cat([seen, self._embed(asked["input_ids"])], dim=1),
            nn.functional.pad(asked["attention_mask"], (seen.shape[1], 0), value=1).bool(),
        )


class PitVqaBridge(nn.Module):
    """The question's tokens, after they have cross-attended to the image tokens."""

    def __init__(self, grid: tuple[int, int], patch_width: int, question_width: int, width: int) -> None:
        super().__init__()
        self.image = nn.Linear(patch_width, _GROUNDING_WIDTH)
        self.rows = nn.Parameter(0.5 * torch.randn(grid[0], 1, _GROUNDING_WIDTH))
        self.columns = nn.Parameter(0.5 * torch.randn(1, grid[1], _GROUNDING_WIDTH))
        self.question = nn.Sequential(
            nn.LayerNorm(question_width), nn.Linear(question_width, _GROUNDING_WIDTH)
        )
        self.grounding = nn.ModuleList(
            nn.TransformerDecoderLayer(
                _GROUNDING_WIDTH, 4, 2 * _GROUNDING_WIDTH, batch_first=True, norm_first=True
            )
            for _ in range(2)
        )
        self.project = nn.Sequential(nn.LayerNorm(_GROUNDING_WIDTH), nn.Linear(_GROUNDING_WIDTH, width))

    def forward(self, patches: Tensor, frame_of_row: Tensor, questions: Questions) -> Prefixes:
        image = (self.image(patches) + (self.rows + self.columns).flatten(0, 1))[frame_of_row]
        tokens = self.question(questions.tokens)
        for layer in self.grounding:
            tokens = layer(tokens, image, tgt_key_padding_mask=~questions.mask)
        return Prefixes(_EMBEDDING_SCALE * self.project(tokens), questions.mask)
