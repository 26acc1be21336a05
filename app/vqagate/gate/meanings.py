"""Groups samples by meaning, for a reviewer. It uses the guard's own judgement of who agrees."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from vqagate.gate.evidence import Evidence
from vqagate.records import Aligners, Completion, Draw
from vqagate.scoring.tokens import has_words


def agreeing_with(text: str, samples: Sequence[str], draw: Draw, aligners: Aligners) -> Counter[str]:
    """Those of `samples` that say what `text` says."""
    evidence = Evidence(replace(draw, answer=Completion(text), samples=tuple(samples)), aligners)
    if not samples or not has_words(evidence.answer.text):
        return Counter(sample for sample in samples if sample == text)
    stances = zip(samples, evidence.review.relations, strict=True)
    return Counter(sample for sample, relation in stances if sample == text or relation.stance == "agrees")
