"""The loss of `compact`, `surgicalgpt` and `pitvqa`."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from vqagate.models.tuned.assembly import EDGE
from vqagate.models.tuned.compact import PREFIX_SCALE
from vqagate.models.tuned.network import Prefixes, PrefixNetwork
from vqagate.training.banks import FrameBank, QuestionBank
from vqagate.training.boxes import Boxes
from vqagate.training.frames import TrainingFrame, View

_MAX_ANSWER_TOKENS = 512
_MAX_VOCABULARY = 4000
_FRAMES_FOR_STATISTICS = 200
_ATTENTION_WEIGHT = 0.5


def learn_tokenizer(answers: Sequence[str], path: Path) -> None:
    """The answers' common words become tokens, and bytes spell the rest, in any script."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=_MAX_VOCABULARY,
        special_tokens=[EDGE],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(answers, trainer)
    tokenizer.save(str(path))


class PrefixLearner:
    def __init__(
        self, network: PrefixNetwork, frames: FrameBank, questions: QuestionBank, boxes: Boxes | None
    ) -> None:
        self.model = network
        self._frames, self._questions, self._boxes = frames, questions, boxes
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
        members = len(prefixes.embeddings) // len(pairs)
        answers = cross_entropy(logits, targets, reduction="sum") / members
        if not training or prefixes.attention is None:
            yield answers, 0.0
            return
        words = self._word_loss(prefixes, tokens * members, targets) / members
        yield answers, words + self._box_loss(items, prefixes, frame_of_row)

    def _word_loss(self, prefixes: Prefixes, answers: list[list[int]], targets: Tensor) -> Tensor:
        """`compact`'s prefix must predict the answer's words by itself.

        Without this, its new decoder takes hundreds of steps to start reading the prefix, and a training
        that stops early never learns where things are.
        """
        lengths = targets.new_tensor([len(answer) + 1 for answer in answers])  # with the end token
        summed = prefixes.embeddings.float().sum(dim=1) / PREFIX_SCALE  # [members * rows, width]
        logits = summed @ self.model.decoder.lm_head.weight.T
        return cross_entropy(logits.repeat_interleave(lengths, dim=0), targets, reduction="sum")

    def _box_loss(
        self, items: Sequence[TrainingFrame], prefixes: Prefixes, frame_of_row: Tensor
    ) -> Tensor | float:
        """Detectors learn where each instrument is, and a question learns to look at the one it names."""
        boxes, detections, attention = self._boxes, prefixes.detections, prefixes.attention
        if boxes is None or detections is None or attention is None:
            return 0.0
        views = [item.view for item in items]
        heat = torch.stack([boxes.heat(view.image, self._frames.grid, view.mirrored) for view in views])
        heat = heat.to(self._device)  # [frames, patches, names]
        labelled = heat.new_tensor([view.image in boxes.by_frame for view in views])
        own = detections[..., : len(boxes.names)].float()
        missed = binary_cross_entropy_with_logits(own, heat.expand_as(own), reduction="none").sum(dim=(2, 3))

        named = torch.stack([boxes.named_in(question) for item in items for question, _ in item.pairs])
        wanted = (heat[frame_of_row] @ named.to(self._device)[..., None])[..., 0]  # [rows, patches]
        strayed = -(attention * wanted / wanted.sum(dim=1, keepdim=True).clamp(min=1e-6)).sum(dim=(1, 2))
        return (missed @ labelled + _ATTENTION_WEIGHT * strayed).mean()
