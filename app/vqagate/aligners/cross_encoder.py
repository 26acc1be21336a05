"""A reranker's raw logit for (question, sample)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vqagate.aligners.pairs import PairClassifier
from vqagate.errors import SetupError


class CrossEncoderAligner:
    def __init__(self, classifier: PairClassifier) -> None:
        self._classifier, self.fast_paths = classifier, classifier.layer_proofs
        if (labels := classifier.model.config.num_labels) != 1:
            raise SetupError(
                f"VQAGATE_CROSS_ENCODER_MODEL needs a reranker with one output. This model has {labels}."
            )

    def relevance(self, question: str, texts: Sequence[str]) -> NDArray[np.float64]:
        return self._classifier.logits([(question, text) for text in texts])[:, 0]
