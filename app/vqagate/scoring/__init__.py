"""Uncertainty scores as plain maths on texts and numbers. Higher always means less certain."""

from vqagate.scoring.similarity import rouge_l, similarity_matrix
from vqagate.scoring.snne import (
    effective_samples,
    entailment_alignment,
    qa_snne,
    snne,
    snne_range,
    snne_threshold,
)

__all__ = [
    "effective_samples",
    "entailment_alignment",
    "qa_snne",
    "rouge_l",
    "similarity_matrix",
    "snne",
    "snne_range",
    "snne_threshold",
]
