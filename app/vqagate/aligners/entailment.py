"""Natural-language inference, with labels found by name."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vqagate.aligners.pairs import PairClassifier
from vqagate.aligners.recent import Recent
from vqagate.errors import SetupError
from vqagate.records import TextPair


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
