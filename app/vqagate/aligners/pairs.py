"""A sequence classifier over pairs of texts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from vqagate.aligners.deberta import trim_deberta
from vqagate.records import TextPair
from vqagate.runtime.loading import Loader

MAX_PAIR_TOKENS = 512
# A request's pairs fit one batch. Only a far larger job is split, to bound the attention matrices.
MAX_BATCH_TOKENS = 4096


class PairClassifier:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model = model
        self.tokenizer = tokenizer

    @classmethod
    def load(cls, name: str, loader: Loader) -> "PairClassifier":
        with loader.opening(name, AutoModelForSequenceClassification, trim_deberta) as (model, folder):
            tokenizer = AutoTokenizer.from_pretrained(
                folder,
                local_files_only=True,
                split_special_tokens=True,  # a "[SEP]" that a user or a model wrote stays text
                padding_side="right",
                # Answers come after their question. Cut from the end, two could be left as the same question.
                truncation_side="left",
            )
            return cls(model, tokenizer)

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
