"""Stemmed ROUGE-L F1 between texts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cdist

from vqagate.scoring.tokens import stems


def similarity_matrix(texts: Sequence[str]) -> NDArray[np.float64]:
    """[n, n] ROUGE-L F1 with a diagonal of 1. A text without words has similarity 0 to every other."""
    if isinstance(texts, str):
        raise TypeError("Pass a sequence of texts, not one string.")
    row_of = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    # Numbered words compare exactly, where rapidfuzz would compare the hashes of strings.
    numbers: dict[str, int] = {}
    sequences = [[numbers.setdefault(word, len(numbers)) for word in stems(text)] for text in row_of]
    common = cdist(sequences, sequences, scorer=LCSseq.similarity, dtype=np.int32)  # [distinct, distinct]
    lengths = np.array([len(sequence) for sequence in sequences])
    f1 = 2.0 * common / np.maximum(lengths[:, None] + lengths[None, :], 1)
    rows = np.array([row_of[text] for text in texts], dtype=np.intp)
    matrix: NDArray[np.float64] = f1[rows[:, None], rows[None, :]]
    np.fill_diagonal(matrix, 1.0)
    return matrix


def rouge_l(first: str, second: str) -> float:
    return float(similarity_matrix([first, second])[0, 1])
