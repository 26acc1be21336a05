"""What `surgicalgpt` and `pitvqa` share: a bridge makes a GPT-2's prefix of frame and question."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from vqagate.models.tuned.encoders import Questions

IGNORED = -100


class Prefixes(NamedTuple):
    embeddings: Tensor  # [rows, slots, width]
    mask: Tensor  # [rows, slots]; false on padding


class PrefixNetwork(nn.Module):
    patch_mean: Tensor
    patch_spread: Tensor

    def __init__(self, bridge: nn.Module, decoder: Any, tokenizer: Any, patch_width: int) -> None:
        super().__init__()
        self.bridge, self.decoder, self.tokenizer = bridge, decoder, tokenizer
        # It opens an answer and ends it.
        self.edge_token: int = tokenizer.eos_token_id
        # Frames of one specialty differ little, so what they have in common is taken out first.
        self.register_buffer("patch_mean", torch.zeros(patch_width))
        self.register_buffer("patch_spread", torch.ones(patch_width))

    def forward(self, patches: Tensor, frame_of_row: Tensor, questions: Questions) -> Prefixes:
        """`patches` is [frames, patches, width], and several rows may ask about one frame."""
        standard = (patches - self.patch_mean) / self.patch_spread
        prefixes: Prefixes = self.bridge(standard, frame_of_row, questions)
        return prefixes

    def answer_logits(self, prefixes: Prefixes, answers: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        """Logits and their right tokens, [tokens, vocabulary] and [tokens], over all rows."""
        targets = pad_sequence(
            [torch.tensor([*answer, self.edge_token]) for answer in answers], True, IGNORED
        )
        targets = targets.to(prefixes.embeddings.device)
        given = nn.functional.pad(targets[:, :-1].clamp(min=0), (1, 0), value=self.edge_token)
        mask = torch.cat([prefixes.mask, targets != IGNORED], dim=1)
        words = self.decoder.get_input_embeddings()(given)
        hidden = self.decoder.transformer(
            inputs_embeds=torch.cat([prefixes.embeddings.to(words.dtype), words], dim=1),
            attention_mask=mask,
            position_ids=mask.cumsum(dim=1) - 1,
            use_cache=False,
        ).last_hidden_state[:, -targets.shape[1] :]
        return self.decoder.lm_head(hidden[targets != IGNORED]).float(), targets[targets != IGNORED]
