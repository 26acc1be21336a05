"""Fits the risk score that a calibration thresholds."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from vqagate.core.policy import GATE, Scorer

_FOLDS = 5
_FEWEST_OF_A_CLASS = 10
# Anything but the gate's own score must cut the cross-validated loss by this share.
_MARGIN = 0.02


def fit_scorer(signals: Sequence[Mapping[str, float]], wrong: Sequence[bool]) -> Scorer:
    """The best of the gate's score, each other signal, and all of them together."""
    labels = np.array(wrong, dtype=bool)
    if min(labels.sum(), (~labels).sum()) < _FEWEST_OF_A_CLASS:
        return Scorer()
    names = list(signals[0])
    columns = {name: np.array([row[name] for row in signals]) for name in names}
    choices = list(dict.fromkeys([(GATE,), *((name,) for name in names), tuple(names)]))
    losses = {each: _loss(np.column_stack([columns[name] for name in each]), labels) for each in choices}
    best = min(choices, key=losses.__getitem__)
    if losses[best] > (1 - _MARGIN) * losses[GATE,]:
        return Scorer()
    weights, intercept = _logistic(np.column_stack([columns[name] for name in best]), labels)
    return Scorer(weights=dict(zip(best, map(float, weights), strict=True)), intercept=intercept)


def _loss(features: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    from sklearn.model_selection import StratifiedKFold  # a slow import that serving does not need

    total = 0.0
    for fitted, held in StratifiedKFold(_FOLDS).split(features, labels):
        weights, intercept = _logistic(features[fitted], labels[fitted])
        logits = features[held] @ weights + intercept
        total += np.logaddexp(0, np.where(labels[held], -logits, logits)).sum()
    return total


def _logistic(features: NDArray[np.float64], labels: NDArray[np.bool_]) -> tuple[NDArray[np.float64], float]:
    from sklearn.linear_model import LogisticRegression

    # A signal may have any scale, from a product of probabilities to the largest float.
    largest = np.abs(features).max(axis=0)
    size = np.where((largest > 0) & ((largest < 1e-3) | (largest > 1e6)), largest, 1)
    mean, spread = (features / size).mean(axis=0), (features / size).std(axis=0).clip(min=1e-3)
    model = LogisticRegression().fit((features / size - mean) / spread, labels)
    weights = model.coef_[0] / spread
    return weights / size, float(model.intercept_[0] - weights @ mean)
