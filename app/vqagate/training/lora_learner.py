"""The loss of `lora`: a chat model's own, on the answer's tokens."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils._pytree import tree_leaves, tree_map_only

from vqagate.models.local import LocalBackbone
from vqagate.models.sampler.tokens import continued, on_device
from vqagate.training.banks import MAX_FRAME_BYTES, picture
from vqagate.training.frames import TrainingFrame, View


class LoraLearner:
    def __init__(self, backbone: LocalBackbone) -> None:
        self.model, self._backbone = backbone.model, backbone
        self._encodings: dict[View, Any] = {}
        self._bytes_kept = 0
        self._view: View | None = None
        encoder = self.model.get_encoder(modality="image")
        if encoder is not self.model:
            self._encode, encoder.forward = encoder.forward, self._encode_once

    def losses(
        self, items: Sequence[TrainingFrame], training: bool
    ) -> Iterator[tuple[Tensor, Tensor | float]]:
        """One row at a time, because each kind of processor pads a batch of images in its own way."""
        for item in items:
            self._view, frame = item.view, picture(item.view)
            for question, answer in item.pairs:
                tokens = self._backbone.answer_tokens(answer)
                inputs = continued(self._backbone.prompt.inputs(frame, question), tokens[:-1])
                inputs = on_device(inputs, self.model.device, self.model.dtype)
                logits = self.model(**inputs, use_cache=False, logits_to_keep=len(tokens)).logits[0].float()
                yield cross_entropy(logits, torch.tensor(tokens, device=logits.device), reduction="sum"), 0.0

    def _encode_once(self, *args: Any, **kwargs: Any) -> Any:
        """Callers write into the encoder's output, so each gets a copy."""
        if self._view not in self._encodings:
            encoding = self._encode(*args, **kwargs)
            self._bytes_kept += sum(leaf.nbytes for leaf in tree_leaves(encoding) if isinstance(leaf, Tensor))
            if self._view is None or self._bytes_kept > MAX_FRAME_BYTES:
                return encoding
            self._encodings[self._view] = tree_map_only(Tensor, Tensor.cpu, encoding)
        return tree_map_only(
            Tensor, lambda each: each.to(self.model.device, copy=True), self._encodings[self._view]
        )
