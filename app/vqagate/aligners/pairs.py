"""A sequence classifier over pairs of texts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers.processors import TemplateProcessing
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from vqagate.records import FastPath, TextPair
from vqagate.runtime.installed_code import FROM_DISK
from vqagate.runtime.loading import Loader

MAX_PAIR_TOKENS = 512
# A request's pairs fit one batch. Only a far larger job is split, to bound the attention matrices.
MAX_BATCH_TOKENS = 4096
# Of unequal lengths, so that the batch has padding.
_TRIAL_PAIRS = (
    ("Where is the needle?", "The needle is at the top left, above the artery and behind the second clip."),
    ("The vessel is open.", "The vessel is closed."),
    ("A stent lies in the duct.", "There is a stent."),
    ("Which organ is this?", "Tuesday"),
)


class PairClassifier:
    def __init__(self, model: Any, folder: Path) -> None:
        self.model = model
        self.layer_proofs: list[FastPath] = []
        self.tokenizer = AutoTokenizer.from_pretrained(
            folder,
            split_special_tokens=True,  # a "[SEP]" that a user or a model wrote stays text
            padding_side="right",
            # Answers come after their question. Cut from the end, two could be left as the same question.
            truncation_side="left",
            **FROM_DISK,
        )
        if model.config.model_type == "deberta":
            _separate_once(self.tokenizer)

    @classmethod
    def load(cls, name: str, loader: Loader) -> "PairClassifier":
        return loader.load(name, AutoModelForSequenceClassification, cls)

    def trial(self) -> torch.Tensor:
        return torch.from_numpy(self.logits(_TRIAL_PAIRS))

    @torch.inference_mode()
    def logits(self, pairs: Sequence[TextPair]) -> NDArray[np.float64]:
        """[pairs, labels]."""
        batch = self.tokenizer(
            [first for first, _ in pairs],
            [second for _, second in pairs],
            padding=True,
            truncation=True,
            max_length=min(MAX_PAIR_TOKENS, self.tokenizer.model_max_length),
            return_tensors="pt",
        )
        if batch["input_ids"].numel() > MAX_BATCH_TOKENS:
            middle = len(pairs) // 2
            return np.concatenate([self.logits(pairs[:middle]), self.logits(pairs[middle:])])
        return np.asarray(self.model(**batch.to(self.model.device)).logits.double().cpu())


def _separate_once(tokenizer: Any) -> None:
    """The first DeBERTa was trained on `[CLS] a [SEP] b [SEP]`, and transformers puts two `[SEP]` between."""
    start, end = tokenizer.cls_token, tokenizer.sep_token
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single=f"{start} $A {end}",
        pair=f"{start} $A {end} $B:1 {end}:1",
        special_tokens=[(start, tokenizer.cls_token_id), (end, tokenizer.sep_token_id)],
    )
