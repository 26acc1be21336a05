"""How well a score puts wrong answers last. Rows that tie are taken in random order, on average."""

import numpy as np
from numpy.typing import ArrayLike

from vqagate.evaluation.metrics.bootstrap import Floats, ratio


class Ranking:
    def __init__(self, scores: ArrayLike) -> None:
        """Higher is less certain."""
        values = np.asarray(scores, dtype=np.float64)
        self._order = np.argsort(values, kind="stable")
        ordered = values[self._order]
        self._starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))

    def areas(self, wrong: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """AUROC, with wrong as the positive class and never flipped, and the area under risk-coverage."""
        size, errors = self._by_tie(weights), self._by_tie(weights * wrong)  # [resamples, ties]
        size_before, errors_before = size.cumsum(axis=1) - size, errors.cumsum(axis=1) - errors
        rows, wrong_rows = size.sum(axis=1), errors.sum(axis=1)
        right_below = size_before - errors_before + (size - errors) / 2
        auroc = ratio((errors * right_below).sum(axis=1), wrong_rows * (rows - wrong_rows))

        # The mean over k of the error among the k surest rows. Within a tie of m rows after a others,
        # the sum of (errors_before + rate * j) / (a + j) over j = 1..m comes to harmonic numbers.
        harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, int(rows.max()) + 1))])
        span = harmonic[(size_before + size).astype(np.intp)] - harmonic[size_before.astype(np.intp)]
        rate = errors / np.maximum(size, 1)
        aurc = ratio((errors + (errors_before - rate * size_before) * span).sum(axis=1), rows)
        return auroc, aurc

    def coverage_at(self, error: float, wrong: Floats, weights: Floats) -> Floats:
        """The most that any threshold serves with no more than that error. It is chosen on these rows."""
        size, errors = self._by_tie(weights).cumsum(axis=1), self._by_tie(weights * wrong).cumsum(axis=1)
        return ratio(np.where(errors <= error * size + 1e-9, size, 0).max(axis=1), size[:, -1])

    def mean_of_surest(self, values: Floats) -> Floats:
        """[rows]: entry k - 1 is the mean value of the k surest rows."""
        size = self._by_tie(np.ones((1, len(values))))[0]
        smoothed = np.repeat(self._by_tie(values[None])[0] / size, size.astype(np.intp))
        return np.asarray(smoothed.cumsum() / np.arange(1, len(values) + 1))

    def _by_tie(self, values: Floats) -> Floats:
        return np.add.reduceat(values[:, self._order], self._starts, axis=1)
