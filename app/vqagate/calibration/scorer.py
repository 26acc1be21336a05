"""Fits the selector: the probability that an answer is wrong, from its signals."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from vqagate.core.policy import Scorer

_FOLDS = 5
_FEWEST_OF_A_CLASS = 10
# With fewer, a mixture of signals learns the cases instead of the errors.
FEWEST_CASES_TO_MIX = 10
# Anything but the first signal alone must cut the cross-validated loss by this share.
_MARGIN = 0.02


def fit_scorer(
    signals: Sequence[Mapping[str, float]], wrong: Sequence[bool], cases: Sequence[Hashable]
) -> Scorer | None:
    """The best of each signal alone and all together, on cases left out. None if there is too little."""
    labels, number = np.array(wrong, dtype=bool), dict[Hashable, int]()
    if min(labels.sum(), (~labels).sum()) < _FEWEST_OF_A_CLASS:
        return None
    names = list(signals[0])
    columns = {name: np.array([row[name] for row in signals]) for name in names}
    case_of_row = np.array([number.setdefault(case, len(number)) for case in cases])
    folds = (case_of_row if len(number) > 1 else np.arange(len(labels))) % _FOLDS
    together = [tuple(names)] if len(number) >= FEWEST_CASES_TO_MIX else []
    choices = list(dict.fromkeys([*((name,) for name in names), *together]))
    features = {each: np.column_stack([columns[name] for name in each]) for each in choices}
    losses = {each: _loss(features[each], labels, folds) for each in choices}
    best = min(choices, key=losses.__getitem__)
    if losses[best] > (1 - _MARGIN) * losses[choices[0]]:
        best = choices[0]
    weights, intercept = _logistic(features[best], labels)
    if best == choices[0] and weights[0] <= 0:
        return None  # it would serve the least certain answers first
    return Scorer(weights=dict(zip(best, map(float, weights), strict=True)), intercept=intercept)


def _loss(features: NDArray[np.float64], labels: NDArray[np.bool_], folds: NDArray[np.intp]) -> float:
    total = 0.0
    for held in (folds == fold for fold in np.unique(folds)):
        if len(set(labels[~held])) == 2:
            weights, intercept = _logistic(features[~held], labels[~held])
            logits = features[held] @ weights + intercept
            total += np.logaddexp(0, np.where(labels[held], -logits, logits)).sum()
    return total


def _logistic(features: NDArray[np.float64], labels: NDArray[np.bool_]) -> tuple[NDArray[np.float64], float]:
    from sklearn.linear_model import LogisticRegression  # a slow import that serving does not need

    # A signal may have any scale, from a product of probabilities to the largest float.
    largest = np.abs(features).max(axis=0)
    size = np.where((largest > 0) & ((largest < 1e-3) | (largest > 1e6)), largest, 1)
    mean, spread = (features / size).mean(axis=0), (features / size).std(axis=0).clip(min=1e-3)
    model = LogisticRegression().fit((features / size - mean) / spread, labels)
    weights = model.coef_[0] / spread
    return weights / size, float(model.intercept_[0] - weights @ mean)
