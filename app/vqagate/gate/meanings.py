"""Groups samples by meaning, for a reviewer. It uses the guard's own judgement of who agrees."""

from collections import Counter
from collections.abc import Sequence

from vqagate.core.deadline import Deadline
from vqagate.core.evidence import Evidence
from vqagate.gate.gate import Gate
from vqagate.scoring.tokens import has_words
from vqagate.signals.guard.examination import examine


def agreeing_with(text: str, samples: Sequence[str], question: str, gate: Gate) -> Counter[str]:
    """Those of `samples` that say what `text` says. It must run on the gate's worker."""
    evidence, _ = gate.read(Evidence(question, text, tuple(samples)), Deadline())
    if not samples or not has_words(evidence.answers[0].text):
        return Counter(sample for sample in samples if sample == text)
    stances = zip(samples, examine(evidence).relations, strict=True)
    return Counter(sample for sample, relation in stances if sample == text or relation.stance == "agrees")
