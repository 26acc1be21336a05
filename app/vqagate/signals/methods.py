"""The paper's uncertainty methods and their baselines (docs/reference/method.md)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from vqagate.core.aligners import TextPair, finite
from vqagate.core.decision import MethodName, Reason, Uncertainty
from vqagate.core.errors import NotFiniteError
from vqagate.core.evidence import PERTURBED, Evidence
from vqagate.core.signal import BuiltInSignal, DetailedReading, Reading
from vqagate.limits import PERTURBATIONS
from vqagate.scoring import effective_samples, entailment_alignment, qa_snne, snne, snne_range, snne_threshold
from vqagate.scoring.entropy import cluster, cluster_entropy
from vqagate.scoring.snne import PAPER_BETA, PAPER_GAMMA, PAPER_LAMBDA, PAPER_THRESHOLD
from vqagate.scoring.tokens import has_words

DEFAULT_METHOD: MethodName = "qa-snne-entailment"
# A policy always reports a method. Where that has no say, the cheapest will do.
CHEAPEST: MethodName = "snne"
_ENTAILMENT, _CONTRADICTION = 0, 1
# In nats. It is reached when a fifth of the samples take a second meaning.
_DSE_THRESHOLD = 0.5
_ALIGNERS: dict[MethodName, str] = {
    "qa-snne-embedding": "embedding",
    "qa-snne-entailment": "entailment",
    "qa-snne-cross-encoder": "cross_encoder",
}


@dataclass(frozen=True)
class Method(BuiltInSignal):
    name: MethodName
    title: str
    needs: frozenset[str]
    compute: Callable[[Evidence], float]
    threshold: float = PAPER_THRESHOLD
    entropy_base: float | None = None  # None for the SNNE family

    def read(self, evidence: Evidence) -> Reading:
        texts, requested = evidence.samples, evidence.samples_requested
        if PERTURBED in self.needs:
            texts, requested = evidence.perturbed_answers, len(PERTURBATIONS)
        veto = sample_fault(texts, requested)
        if veto == Reason.TOO_FEW_SAMPLES or not any(map(has_words, texts)):
            return Reading(math.nan, veto)
        try:
            score = finite(self.compute(evidence))
        except NotFiniteError:
            return Reading(math.nan, veto)
        (lowest, highest), offset = self.score_range(len(texts)), self.offset(len(texts))
        inside = min(max(score, lowest), highest)  # rounding can leave it a hair outside
        measured = Uncertainty(
            method=self.name, score=inside, threshold=self.threshold + offset, min=lowest, max=highest
        )
        return DetailedReading(inside, veto, uncertainty=measured, offset=offset)

    def score_range(self, n: int) -> tuple[float, float]:
        return snne_range(n) if self.entropy_base is None else (0.0, math.log(n, self.entropy_base))

    def offset(self, n: int) -> float:
        """How far a score from `n` samples lies above the 20-sample scale on which thresholds are set."""
        return snne_threshold(n, 0.0) if self.entropy_base is None else 0.0


def sample_fault(texts: Sequence[str], requested: int | None) -> Reason | None:
    if len(texts) < max(2, requested or 0):
        return Reason.TOO_FEW_SAMPLES
    # Wordless samples form one cluster, which an entropy would read as certainty.
    return Reason.EMPTY_SAMPLES if 2 * sum(not has_words(text) for text in texts) >= len(texts) else None


@dataclass(frozen=True)
class Weighting:
    """How QA-SNNE weighs the samples. Gamma and lambda count only in its entailment variant."""

    beta: float = PAPER_BETA
    gamma: float = PAPER_GAMMA
    lambda_: float = PAPER_LAMBDA


@dataclass(frozen=True)
class QaSnne:
    role: str  # of its aligner
    weighting: Weighting

    def __call__(self, evidence: Evidence) -> float:
        return self.at(evidence, self.weighting.beta)

    def at(self, evidence: Evidence, beta: float) -> float:
        """The aligner runs once, however many values of beta are tried."""
        return qa_snne(evidence.similarities, evidence.shared(self._alignment), beta=beta)

    def effective_samples(self, evidence: Evidence, beta: float) -> float:
        return effective_samples(evidence.shared(self._alignment), beta=beta)

    def _alignment(self, evidence: Evidence) -> NDArray[np.float64]:
        """[samples]."""
        question, samples = evidence.wording, evidence.samples
        if self.role != "entailment":
            distinct = list(dict.fromkeys(samples))
            values = evidence.aligners.relevance(self.role, question, distinct)
            return values[[distinct.index(sample) for sample in samples]]
        pairs = [pair for sample in samples for pair in ((question, sample), (sample, question))]
        logits = evidence.aligners.logits(pairs).reshape(-1, 2, 3)  # [samples, direction, label]
        entailment, contradiction = logits[..., _ENTAILMENT], logits[..., _CONTRADICTION]
        return entailment_alignment(
            entailment, contradiction, gamma=self.weighting.gamma, lambda_=self.weighting.lambda_
        )


def _labels(evidence: Evidence, pairs: Sequence[TextPair]) -> list[int]:
    logits = evidence.aligners.logits(pairs)
    finite(logits.max(axis=1))  # argmax would read NaN as the first label, which is entailment
    return [int(label) for label in logits.argmax(axis=1)]


def _entail_both_ways(evidence: Evidence, first: str, others: Sequence[str]) -> list[bool]:
    """Farquhar et al.'s rule, with the question before each answer."""
    first, *others = [f"{evidence.wording} {text}" for text in (first, *others)]
    forward = _labels(evidence, [(first, other) for other in others])
    candidates = [other for other, label in zip(others, forward, strict=True) if label == _ENTAILMENT]
    backward = dict(zip(candidates, _labels(evidence, [(other, first) for other in candidates]), strict=True))
    return [backward.get(other) == _ENTAILMENT for other in others]


def _loosely_agree(evidence: Evidence, first: str, others: Sequence[str]) -> list[bool]:
    """The QA-SNNE authors' rule: no question, no contradiction, and at least one entailment."""
    forward = dict(zip(others, _labels(evidence, [(first, other) for other in others]), strict=True))
    candidates = [other for other in others if forward[other] != _CONTRADICTION]
    backward = dict(zip(candidates, _labels(evidence, [(other, first) for other in candidates]), strict=True))
    labels = [{forward[other], backward.get(other)} for other in others]
    return [_ENTAILMENT in both and _CONTRADICTION not in both for both in labels]


def _dse(rule: Callable[..., list[bool]], evidence: Evidence) -> float:
    return cluster_entropy(cluster(evidence.samples, partial(rule, evidence)))


def _vl_uncertainty(evidence: Evidence) -> float:
    return cluster_entropy(cluster(evidence.perturbed_answers, partial(_entail_both_ways, evidence)), base=2)


def qa_snne_methods(weighting: Weighting) -> dict[str, Method]:
    return {
        name: Method(
            name, f"QA-SNNE {role.replace('_', '-')}", frozenset({"samples", role}), QaSnne(role, weighting)
        )
        for name, role in _ALIGNERS.items()
    }


_NLI = frozenset({"samples", "entailment"})
_ALL = (
    Method("dse", "DSE, two-way rule", _NLI, partial(_dse, _entail_both_ways), _DSE_THRESHOLD, math.e),
    Method("dse-loose", "DSE, loose rule", _NLI, partial(_dse, _loosely_agree), _DSE_THRESHOLD, math.e),
    Method("snne", "SNNE", frozenset({"samples"}), lambda evidence: snne(evidence.similarities)),
    Method("vl-uncertainty", "VL-Uncertainty", frozenset({PERTURBED, "entailment"}), _vl_uncertainty, 1.0, 2),
)
METHODS: dict[str, Method] = {method.name: method for method in _ALL} | qa_snne_methods(Weighting())
