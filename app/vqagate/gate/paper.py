"""The `paper` policy: the fail-closed checks, then the score against its threshold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, cast

from vqagate.gate.decision import Decision, Reason, Uncertainty
from vqagate.gate.evidence import Evidence
from vqagate.gate.methods import Method, MethodName
from vqagate.gate.policy import PolicyName
from vqagate.records import Draw
from vqagate.scoring.tokens import has_words


@dataclass(frozen=True)
class PaperPolicy:
    """`thresholds` overrides methods' own, by name, on the 20-sample scale."""

    name: ClassVar[PolicyName] = "paper"
    thresholds: Mapping[str, float] = field(default_factory=dict)

    def threshold(self, method: Method, n: int) -> float:
        return self.thresholds.get(method.name, method.threshold) + method.offset(n)

    @property
    def methods(self) -> tuple[Method, ...]:
        return ()

    @property
    def risk_threshold(self) -> None:
        return None

    def decide(self, evidence: Evidence, method: Method) -> Decision:
        uncertainty, faults = self._measure(evidence, method)
        out_of_range = [Reason(f"unfamiliar_{part}") for part in evidence.draw.unfamiliar]
        reasons = [*out_of_range, *_answer_faults(evidence), *faults]
        return Decision.of(evidence.answer.text, reasons, uncertainty, len(method.texts(evidence.draw)))

    def _measure(self, evidence: Evidence, method: Method) -> tuple[Uncertainty | None, list[Reason]]:
        texts, faults = method.texts(evidence.draw), sample_faults(evidence.draw, method)
        if Reason.TOO_FEW_SAMPLES in faults or not any(map(has_words, texts)):
            return None, faults
        score = method.score(evidence)
        if not math.isfinite(score):
            return None, [*faults, Reason.INVALID_SCORE]
        lowest, highest = method.score_range(len(texts))
        threshold = self.threshold(method, len(texts))
        uncertainty = Uncertainty(
            method=cast(MethodName, method.name),
            score=min(max(score, lowest), highest),  # rounding can leave it a hair outside
            threshold=threshold,
            min=lowest,
            max=highest,
        )
        return uncertainty, faults if uncertainty.score < threshold else [*faults, Reason.UNCERTAIN]


def sample_faults(draw: Draw, method: Method) -> list[Reason]:
    texts = method.texts(draw)
    if len(texts) < method.texts_needed(draw):
        return [Reason.TOO_FEW_SAMPLES]
    # Wordless samples form one cluster, which an entropy would read as certainty.
    return [Reason.EMPTY_SAMPLES] if 2 * sum(not has_words(text) for text in texts) >= len(texts) else []


def _answer_faults(evidence: Evidence) -> list[Reason]:
    answer = evidence.answer
    faults = {Reason.EMPTY_ANSWER: not has_words(answer.text), Reason.CUT_OFF: evidence.raw.answer.cut_off}
    # No policy may serve an answer without the doubt that came with it.
    faults |= {Reason(answer.withdrawn): True} if answer.withdrawn else {}
    return [reason for reason, found in faults.items() if found]
