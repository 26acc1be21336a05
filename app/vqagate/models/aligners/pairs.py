"""Classifiers over pairs of texts: natural-language inference, and a reranker."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers.processors import TemplateProcessing
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from vqagate.core.aligners import TextPair
from vqagate.core.backbone import FastPath
from vqagate.core.errors import SetupError
from vqagate.models.aligners.recent import Recent
from vqagate.models.runtime.installed_code import FROM_DISK
from vqagate.models.runtime.loading import Loader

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


class EntailmentAligner:
    def __init__(self, classifier: PairClassifier, kept: int = 0) -> None:
        self._recent = Recent(classifier.logits, kept)
        self._classifier, self.fast_paths = classifier, classifier.layer_proofs
        column_of = {label.lower(): int(column) for column, label in classifier.model.config.id2label.items()}
        if not {"entailment", "contradiction"} <= column_of.keys():
            raise SetupError(
                "VQAGATE_ENTAILMENT_MODEL needs a model with both an 'entailment' and a 'contradiction' "
                f"label in its id2label. This one has: {', '.join(column_of)}."
            )
        self._columns = [column_of["entailment"], column_of["contradiction"]]

    def knows(self, word: str) -> bool:
        return len(self._classifier.tokenizer.tokenize(f" {word}")) == 1

    def logits(self, pairs: Sequence[TextPair]) -> NDArray[np.float64]:
        logits = self._recent(pairs)  # [pairs, labels], in the model's own order
        other = np.delete(logits, self._columns, axis=1).max(axis=1, initial=-np.inf)
        return np.column_stack([logits[:, self._columns], other])


class CrossEncoderAligner:
    def __init__(self, classifier: PairClassifier) -> None:
        self._classifier, self.fast_paths = classifier, classifier.layer_proofs
        if (labels := classifier.model.config.num_labels) != 1:
            raise SetupError(
                f"VQAGATE_CROSS_ENCODER_MODEL needs a reranker with one output. This model has {labels}."
            )

    def relevance(self, question: str, texts: Sequence[str]) -> NDArray[np.float64]:
        return self._classifier.logits([(question, text) for text in texts])[:, 0]


def _separate_once(tokenizer: Any) -> None:
    """The first DeBERTa was trained on `[CLS] a [SEP] b [SEP]`, and transformers puts two `[SEP]` between."""
    start, end = tokenizer.cls_token, tokenizer.sep_token
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single=f"{start} $A {end}",
        pair=f"{start} $A {end} $B:1 {end}:1",
        special_tokens=[(start, tokenizer.cls_token_id), (end, tokenizer.sep_token_id)],
    )
