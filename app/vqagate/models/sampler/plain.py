"""Batched `generate`, wherever the shared-prefix sampler has no proof."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

from vqagate.core.sampling import Sampling
from vqagate.models.sampler.tokens import ModelInputs, TokenDrawer, TokenRun, on_device


class PlainSampler:
    name = "generate"

    def __init__(self, model: Any, stop_tokens: Collection[int]) -> None:
        self._model = model
        self._stop_tokens = frozenset(stop_tokens)
        # `generate` fills each field left unset from the checkpoint's own config, which may hold a
        # repetition penalty or beams. Replace that config, and keep only its token ids.
        model.generation_config = GenerationConfig(
            bos_token_id=model.generation_config.bos_token_id,
            decoder_start_token_id=model.generation_config.decoder_start_token_id,
            eos_token_id=sorted(stop_tokens),
            pad_token_id=min(stop_tokens),
            disable_compile=True,  # on CUDA it would otherwise need a C compiler for some caches
        )

    @torch.inference_mode()
    def sample(self, inputs: ModelInputs, sampling: Sampling) -> list[TokenRun]:
        chooser = _Chooser(sampling, self._stop_tokens)
        self._model.generate(
            **on_device(inputs, self._model.device, self._model.dtype),
            do_sample=True,
            num_return_sequences=len(sampling.temperatures),
            max_new_tokens=sampling.max_new_tokens,
            logits_processor=[chooser],
        )
        return chooser.runs


class _Chooser:
    """A logits processor that draws each row at its own temperature and leaves `generate` no choice."""

    def __init__(self, sampling: Sampling, stop_tokens: Collection[int]) -> None:
        self.runs = [TokenRun() for _ in sampling.temperatures]
        self._drawer = TokenDrawer(sampling)
        self.runs[0].odds = self._drawer.first_odds
        self._stop_tokens = stop_tokens
        self._step = 0

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        rows = [row for row, run in enumerate(self.runs) if run.cut_off]
        chosen = [min(self._stop_tokens)] * len(self.runs)
        for row, token in zip(rows, self._drawer.draw(scores, self._step, rows, rows), strict=True):
            self.runs[row].take(token, self._stop_tokens)
            chosen[row] = token
        self._step += 1
        index = torch.tensor(chosen, device=scores.device)[:, None]
        return torch.full_like(scores, -torch.inf).scatter_(1, index, 0.0)
