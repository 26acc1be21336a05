"""The uncertainty methods by name: what each needs, its range and its threshold."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from vqagate.errors import NotFiniteError
from vqagate.gate.evidence import Evidence
from vqagate.gate.perturbation import PERTURBATIONS
from vqagate.guard.findings import RISK_THRESHOLD
from vqagate.records import Draw
from vqagate.scoring import qa_snne, snne, snne_range, snne_threshold
from vqagate.scoring.entropy import cluster, cluster_entropy
from vqagate.scoring.snne import PAPER_THRESHOLD

MethodName = Literal[
    "dse",
    "dse-loose",
    "snne",
    "vl-uncertainty",
    "qa-snne-embedding",
    "qa-snne-entailment",
    "qa-snne-cross-encoder",
]
DEFAULT_METHOD: MethodName = "qa-snne-entailment"

# In nats. It is reached when a fifth of the samples take a second meaning.
_DSE_THRESHOLD = 0.5
_NLI = ("entailment",)


@dataclass(frozen=True)
class Method:
    name: MethodName | Literal["gate"]
    title: str
    aligners: tuple[str, ...]  # fields of `Aligners`
    compute: Callable[[Evidence], float]
    threshold: float = PAPER_THRESHOLD
    entropy_base: float | None = None  # None for the SNNE family
    perturbs: bool = False
    fixed_range: tuple[float, float] | None = (
        None  # for a score that does not depend on the number of samples
    )

    def texts(self, draw: Draw) -> tuple[str, ...]:
        """The answers that this method scores."""
        return tuple(each.answer for each in draw.perturbed) if self.perturbs else draw.samples

    def texts_needed(self, draw: Draw) -> int:
        return len(PERTURBATIONS) if self.perturbs else max(2, draw.samples_requested or 0)

    def score(self, evidence: Evidence) -> float:
        try:
            evidence.scores[self.name] = score = self.compute(evidence)
        except NotFiniteError:
            return math.nan
        return score

    def score_range(self, n: int) -> tuple[float, float]:
        if self.fixed_range:
            return self.fixed_range
        return snne_range(n) if self.entropy_base is None else (0.0, math.log(n, self.entropy_base))

    def offset(self, n: int) -> float:
        """How far a score from `n` samples lies above the 20-sample scale on which thresholds are set."""
        return snne_threshold(n, 0.0) if self.entropy_base is None and not self.fixed_range else 0.0


def _dse(evidence: Evidence) -> float:
    return cluster_entropy(cluster(evidence.draw.samples, evidence.entail_both_ways))


def _loose_dse(evidence: Evidence) -> float:
    return cluster_entropy(cluster(evidence.draw.samples, evidence.loosely_agree))


def _vl_uncertainty(evidence: Evidence) -> float:
    answers = [each.answer for each in evidence.draw.perturbed]
    return cluster_entropy(cluster(answers, evidence.entail_both_ways), base=2)


METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        Method("dse", "DSE, two-way rule", _NLI, _dse, _DSE_THRESHOLD, math.e),
        Method("dse-loose", "DSE, loose rule", _NLI, _loose_dse, _DSE_THRESHOLD, math.e),
        Method("snne", "SNNE", (), lambda evidence: snne(evidence.similarities)),
        Method("vl-uncertainty", "VL-Uncertainty", _NLI, _vl_uncertainty, 1.0, 2, perturbs=True),
        Method(
            "qa-snne-embedding",
            "QA-SNNE embedding",
            ("embedding",),
            lambda evidence: qa_snne(evidence.similarities, evidence.embedding_alignment),
        ),
        Method(
            "qa-snne-entailment",
            "QA-SNNE entailment",
            _NLI,
            lambda evidence: qa_snne(evidence.similarities, evidence.entailment_alignment),
        ),
        Method(
            "qa-snne-cross-encoder",
            "QA-SNNE cross-encoder",
            ("cross_encoder",),
            lambda evidence: qa_snne(evidence.similarities, evidence.cross_encoder_alignment),
        ),
    )
}

# The guard's risk score. Policies decide by it, and `evaluate` ranks rows by it like any method.
GATE = Method(
    "gate",
    "Gate",
    (*_NLI, "multilingual"),
    lambda evidence: evidence.review.risk,
    RISK_THRESHOLD,
    fixed_range=(0, 1),
)
SCORES = METHODS | {GATE.name: GATE}
