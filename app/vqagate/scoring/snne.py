"""Semantic nearest-neighbour entropy, plain and question-aligned (docs/reference/method.md)."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp

from vqagate.scoring.similarity import similarity_matrix

PAPER_SAMPLES = 20
PAPER_THRESHOLD = -3.5
PAPER_BETA, PAPER_GAMMA, PAPER_LAMBDA = 10.0, 1.0, 0.5

Samples = Sequence[str] | NDArray[np.float64]


def snne(samples: Samples, *, tau: float = 1.0, include_diagonal: bool = True) -> float:
    """The score of two or more texts, or of their `similarity_matrix`."""
    return _entropy(_similarities(samples), tau, include_diagonal)


def qa_snne(
    samples: Samples,
    alignment: ArrayLike,
    *,
    beta: float = PAPER_BETA,
    tau: float = 1.0,
    rescale: bool = True,
    include_diagonal: bool = True,
) -> float:
    """SNNE with each sample weighted by its alignment with the question.

    `rescale=False, include_diagonal=False` gives the paper's equations as printed.
    The score is NaN when an alignment is not finite.
    """
    similarities = _similarities(samples)
    weights = _weights(alignment, beta)
    if weights.shape != (len(similarities),):
        raise ValueError(f"Expected one alignment for each of the {len(similarities)} samples.")
    if not np.isfinite(weights).all():
        return math.nan
    gated = weights[:, None] * similarities * weights[None, :]
    if rescale:
        gated /= gated.max()
    return _entropy(gated, tau, include_diagonal)


def effective_samples(alignment: ArrayLike, *, beta: float = PAPER_BETA) -> float:
    """How many samples count in `qa_snne`: all of them at equal weights, and 1 if one has all the weight."""
    return float(1 / np.square(_weights(alignment, beta)).sum())


def entailment_alignment(
    entailment: ArrayLike,
    contradiction: ArrayLike,
    *,
    gamma: float = PAPER_GAMMA,
    lambda_: float = PAPER_LAMBDA,
) -> NDArray[np.float64]:
    """[n] alignments from [n, 2] logits: question to sample, and sample to question."""
    support = np.asarray(entailment, dtype=np.float64).sum(axis=1)
    conflict = np.asarray(contradiction, dtype=np.float64).sum(axis=1)
    return np.asarray(gamma * support - lambda_ * conflict)


def snne_range(n: int, *, tau: float = 1.0) -> tuple[float, float]:
    """The lowest and the highest score that `n` samples can have."""
    return -math.log(n) - 1 / tau, -math.log(n)


def snne_threshold(n: int, threshold: float = PAPER_THRESHOLD) -> float:
    """A threshold chosen for 20 samples, moved to `n` samples."""
    return threshold + math.log(PAPER_SAMPLES / n)


def _weights(alignment: ArrayLike, beta: float) -> NDArray[np.float64]:
    """[n], and all NaN if an alignment is not finite."""
    values = np.asarray(alignment, dtype=np.float64)
    if not np.isfinite(values).all():
        return np.full_like(values, np.nan)
    return np.asarray(np.exp(beta * values - logsumexp(beta * values)))


def _similarities(samples: Samples) -> NDArray[np.float64]:
    if len(samples) < 2:
        raise ValueError("A score needs at least 2 samples.")
    if isinstance(samples, np.ndarray) and samples.ndim == 2:
        if samples.shape[0] != samples.shape[1]:
            raise ValueError("A similarity matrix must be square.")
        return samples.astype(np.float64, copy=False)
    return similarity_matrix(samples)  # type: ignore[arg-type]


def _entropy(similarities: NDArray[np.float64], tau: float, include_diagonal: bool) -> float:
    if not tau > 0:
        raise ValueError("tau must be positive.")
    exponents = similarities / tau  # [n, n]
    if not include_diagonal:
        np.fill_diagonal(exponents, -np.inf)
    return -float(np.mean(logsumexp(exponents, axis=1)))
