"""Measures a finished backbone."""

from collections.abc import Iterable
from functools import lru_cache
from statistics import fmean

from vqagate.core.backbone import BaseBackbone, Sampling
from vqagate.data.datasets import Example
from vqagate.data.media import open_frame
from vqagate.data.runs.rows import RunRow
from vqagate.evaluation.labels import Vocabulary, judge
from vqagate.models.tuned.manifest import Accuracy

_GREEDY = Sampling((0.0,), top_k=1, top_p=1, max_new_tokens=64)


def measure(backbone: BaseBackbone, examples: Iterable[Example]) -> Accuracy:
    vocabulary, frame_at = Vocabulary(), lru_cache(maxsize=1)(open_frame)
    rights: dict[str, list[bool]] = {}
    cases = set()
    for example in examples:
        [answer] = backbone.answer(frame_at(example.image), example.question, _GREEDY)
        labelled = {"question": example.question, "reference": example.reference, "key": example.key}
        row = RunRow.model_validate(labelled | {"most_likely_answer": answer.text})
        right = judge(row, vocabulary).right("clinical")
        rights.setdefault((example.type or "untyped").casefold(), []).append(right)
        cases.add(example.group)
    every = [right for own in rights.values() for right in own]
    by_type = {kind: fmean(rights[kind]) for kind in sorted(rights)}
    return Accuracy(cases=sorted(cases), rows=len(every), overall=fmean(every), by_type=by_type)
