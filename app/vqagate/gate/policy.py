"""The `paper` policy: the fail-closed checks, then the score against its threshold."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from vqagate.gate.decision import ANSWER_MESSAGE, REASON_MESSAGES, Decision, Reason, Uncertainty
from vqagate.gate.evidence import Evidence
from vqagate.gate.methods import Method
from vqagate.records import Completion
from vqagate.scoring.tokens import has_words


@dataclass(frozen=True)
class PaperPolicy:
    """`thresholds` overrides methods' own, by name, on the 20-sample scale."""

    thresholds: Mapping[str, float] = field(default_factory=dict)

    def threshold(self, method: Method, n: int) -> float:
        return self.thresholds.get(method.name, method.threshold) + method.offset(n)

    def decide(self, evidence: Evidence, method: Method) -> Decision:
        answer = evidence.draw.answer
        uncertainty, sample_faults = self._measure(evidence, method)
        out_of_range = [Reason(f"unfamiliar_{part}") for part in evidence.draw.unfamiliar]
        reasons = [*out_of_range, *_answer_faults(answer), *sample_faults]
        return Decision(
            decision="abstain" if reasons else "answer",
            answer=None if reasons else answer.text,
            reasons=reasons,
            message=REASON_MESSAGES[reasons[0]] if reasons else ANSWER_MESSAGE,
            uncertainty=uncertainty,
            samples_drawn=len(method.texts(evidence.draw)),
        )

    def _measure(self, evidence: Evidence, method: Method) -> tuple[Uncertainty | None, list[Reason]]:
        texts = method.texts(evidence.draw)
        if len(texts) < method.texts_needed(evidence.draw):
            return None, [Reason.TOO_FEW_SAMPLES]
        wordless = sum(not has_words(text) for text in texts)
        if wordless == len(texts):
            return None, [Reason.EMPTY_SAMPLES]
        # Wordless samples form one cluster, which an entropy would read as certainty.
        faults = [Reason.EMPTY_SAMPLES] if 2 * wordless >= len(texts) else []
        score = method.score(evidence)
        if not math.isfinite(score):
            return None, [*faults, Reason.INVALID_SCORE]
        lowest, highest = method.score_range(len(texts))
        threshold = self.threshold(method, len(texts))
        uncertainty = Uncertainty(
            method=method.name,
            score=min(max(score, lowest), highest),  # rounding can leave it a hair outside
            threshold=threshold,
            min=lowest,
            max=highest,
        )
        return uncertainty, faults if uncertainty.score < threshold else [*faults, Reason.UNCERTAIN]


def _answer_faults(answer: Completion) -> list[Reason]:
    faults = {Reason.EMPTY_ANSWER: not has_words(answer.text), Reason.CUT_OFF: answer.cut_off}
    return [reason for reason, found in faults.items() if found]
