"""The loss of `surgicalgpt` and `pitvqa`."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from vqagate.models.tuned.network import PrefixNetwork
from vqagate.training.banks import FrameBank, QuestionBank
from vqagate.training.frames import TrainingFrame, View

_MAX_ANSWER_TOKENS = 512
_FRAMES_FOR_STATISTICS = 200


class PrefixLearner:
    def __init__(self, network: PrefixNetwork, frames: FrameBank, questions: QuestionBank) -> None:
        self.model = network
        self._frames, self._questions = frames, questions
        self._device = network.patch_mean.device
        self._tokens = lru_cache(50_000)(lambda text: network.tokenizer.encode(text)[:_MAX_ANSWER_TOKENS])

    def standardize(self, views: Sequence[View]) -> None:
        step = max(1, len(views) // _FRAMES_FOR_STATISTICS)
        spread, mean = torch.std_mean(
            torch.cat([self._frames.patches(view) for view in views[::step]]).float(), dim=0
        )
        self.model.patch_mean.copy_(mean)
        self.model.patch_spread.copy_(spread.clamp(min=1e-4))

    def losses(
        self, items: Sequence[TrainingFrame], training: bool
    ) -> Iterator[tuple[Tensor, Tensor | float]]:
        self.model.bridge.train(training)
        self.model.decoder.eval()  # GPT-2's dropout is slow on a CPU, and its weights are frozen
        pairs = [pair for item in items for pair in item.pairs]
        frame_of_row = torch.tensor([n for n, it in enumerate(items) for _ in it.pairs], device=self._device)
        patches = torch.stack([self._frames.patches(item.view) for item in items]).to(self._device)
        questions = self._questions.questions([question for question, _ in pairs])
        tokens = [self._tokens(answer) for _, answer in pairs]
        in_bfloat16 = self._frames.encoder.model.dtype == torch.bfloat16  # as VQAGATE_DTYPE says
        with torch.autocast(self._device.type, torch.bfloat16, enabled=in_bfloat16):
            prefixes = self.model(patches, frame_of_row, questions)
            logits, targets = self.model.answer_logits(prefixes, tokens)
        yield cross_entropy(logits, targets, reduction="sum"), 0.0
