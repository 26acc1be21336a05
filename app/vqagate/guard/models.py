"""What the guard asks of the aligners."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from vqagate.errors import NotFiniteError
from vqagate.guard.lexicon import table
from vqagate.records import SentenceEncoder, TextPair

SURE = 0.8  # a probability
CLOSE = 0.7  # a cosine
_INVERSE_PENALTY = 20


class Inference(NamedTuple):
    entails: float
    contradicts: float


@dataclass(frozen=True)
class Models:
    logits: Callable[[Sequence[TextPair]], NDArray[np.float64]]
    knows: Callable[[str], bool]
    encoder: SentenceEncoder

    def infer(self, pairs: Sequence[TextPair]) -> list[Inference]:
        """Probabilities for (premise, hypothesis) pairs, in one batch."""
        if not pairs:
            return []
        logits = self.logits(pairs)
        if not np.isfinite(logits.max(axis=1)).all():
            raise NotFiniteError
        return [Inference(float(row[0]), float(row[1])) for row in softmax(logits, axis=1)]

    def closeness(self, pairs: Sequence[TextPair]) -> list[float]:
        vectors = _finite(self.encoder.embed([text for pair in pairs for text in pair]))
        return [float(first @ second) for first, second in zip(vectors[::2], vectors[1::2], strict=True)]

    def kinds(self, side: str, texts: Sequence[str]) -> list[dict[str, float]]:
        """How likely each text is to be each kind of `side`, "questions" or "answers", in any language."""
        classifier = _classifier(self.encoder, side)
        rows = classifier.predict_proba(_finite(self.encoder.embed(texts)))
        return [dict(zip(map(str, classifier.classes_), map(float, row), strict=True)) for row in rows]


@lru_cache(maxsize=4)
def _classifier(encoder: SentenceEncoder, side: str) -> Any:
    """Fitted on first use, from the shipped examples, so that it suits whichever encoder is set."""
    from sklearn.linear_model import LogisticRegression  # a slow import

    examples = [(kind, text) for kind, listed in table("examples")[side].items() for text in listed]
    kinds, texts = zip(*examples, strict=True)
    classifier = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=500)
    return classifier.fit(_finite(encoder.embed(texts)), kinds)


def _finite(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    if not np.isfinite(vectors).all():
        raise NotFiniteError
    return vectors
