"""What the guard asks of the aligners."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from scipy.special import softmax

from vqagate.core.aligners import RequestAligners, TextPair, finite
from vqagate.signals.guard.lexicon import table

SURE = 0.8  # a probability
CLOSE = 0.7  # a cosine
_INVERSE_PENALTY = 20


class Inference(NamedTuple):
    entails: float
    contradicts: float


class Models:
    def __init__(self, aligners: RequestAligners) -> None:
        self._aligners, self.knows = aligners, aligners.knows

    def infer(self, pairs: Sequence[TextPair]) -> list[Inference]:
        """Probabilities for (premise, hypothesis) pairs, in one batch."""
        logits = self._aligners.logits(pairs)
        finite(logits.max(axis=1))
        return [Inference(float(row[0]), float(row[1])) for row in softmax(logits, axis=1)]

    def closeness(self, pairs: Sequence[TextPair]) -> list[float]:
        if not pairs:
            return []
        vectors = finite(self._aligners.embed([text for pair in pairs for text in pair]))
        return [float(first @ second) for first, second in zip(vectors[::2], vectors[1::2], strict=True)]

    def kinds(self, side: str, texts: Sequence[str]) -> list[dict[str, float]]:
        """How likely each text is to be each kind of `side`, "questions" or "answers", in any language."""
        classifier = _classifier(self._aligners.by_role["multilingual"], side)
        rows = classifier.predict_proba(finite(self._aligners.embed(texts)))
        return [dict(zip(map(str, classifier.classes_), map(float, row), strict=True)) for row in rows]


@lru_cache(maxsize=4)
def _classifier(encoder: Any, side: str) -> Any:
    """Fitted on first use, from the shipped examples, so that it suits whichever encoder is set."""
    from sklearn.linear_model import LogisticRegression  # a slow import

    examples = [(kind, text) for kind, listed in table("examples")[side].items() for text in listed]
    kinds, texts = zip(*examples, strict=True)
    classifier = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=500)
    return classifier.fit(finite(encoder.embed(texts)), kinds)
