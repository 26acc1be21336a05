"""The costly statistics of one draw, each computed once however many methods read it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from vqagate.deadline import Deadline
from vqagate.errors import NotFiniteError
from vqagate.guard import Review, review
from vqagate.guard.models import Models
from vqagate.language.answers import read_answer
from vqagate.language.options import read_question
from vqagate.records import Aligners, Draw, RelevanceModel, TextPair
from vqagate.scoring import entailment_alignment, similarity_matrix

ENTAILMENT, CONTRADICTION = 0, 1
# A usual request fits. A far larger one takes minutes on a CPU, so it must be able to stop on the way.
_CHARS_AT_ONCE = 20_000

_Aligner = TypeVar("_Aligner")


class Evidence:
    def __init__(self, draw: Draw, aligners: Aligners, deadline: Deadline | None = None) -> None:
        """Each reply is read here, once. From then on `draw` holds what the replies answer."""
        self.raw, self.question = draw, read_question(draw.question)
        read = cache(partial(read_answer, question=self.question))
        self.answer, self.samples = read(draw.answer.text), tuple(map(read, draw.samples))
        self.draw = replace(
            draw,
            answer=replace(draw.answer, text=self.answer.meaning),
            samples=tuple(sample.meaning for sample in self.samples),
            perturbed=tuple(replace(each, answer=read(each.answer).meaning) for each in draw.perturbed),
        )
        self.scores: dict[str, float] = {}  # by method, as each is computed
        self._aligners, self._deadline = aligners, deadline or Deadline()
        self._logits: dict[TextPair, NDArray[np.float64]] = {}

    @property
    def signals(self) -> dict[str, Any]:
        """What has been computed so far, for the audit trail."""
        signals: dict[str, Any] = {
            "scores": {name: float(score) for name, score in self.scores.items() if math.isfinite(score)}
        }
        if self.draw != self.raw:
            signals |= {"answer": self.answer.text, "samples": list(self.draw.samples)}
        if (found := vars(self).get("review")) is not None:
            signals["fault"] = found.fault
            signals["stances"] = [relation.stance for relation in found.relations]
            signals["costs"] = [round(float(relation.cost), 4) for relation in found.relations]
        return signals

    @cached_property
    def similarities(self) -> NDArray[np.float64]:
        return similarity_matrix(self.draw.samples)

    @cached_property
    def embedding_alignment(self) -> NDArray[np.float64]:
        return self._relevance(_loaded(self._aligners.embedding))

    @cached_property
    def cross_encoder_alignment(self) -> NDArray[np.float64]:
        return self._relevance(_loaded(self._aligners.cross_encoder))

    @cached_property
    def entailment_alignment(self) -> NDArray[np.float64]:
        question = self.draw.question
        pairs = [pair for sample in self.draw.samples for pair in ((question, sample), (sample, question))]
        logits = self._inference(pairs).reshape(-1, 2, 3)  # [samples, direction, label]
        return entailment_alignment(logits[..., ENTAILMENT], logits[..., CONTRADICTION])

    @cached_property
    def review(self) -> Review:
        knows, encoder = _loaded(self._aligners.entailment).knows, _loaded(self._aligners.multilingual)
        return review(self.question, self.answer, self.samples, Models(self._inference, knows, encoder))

    @cached_property
    def question_embedding(self) -> NDArray[np.float64]:
        return np.asarray(_loaded(self._aligners.multilingual).embed([self.draw.question])[0])

    def entail_both_ways(self, first: str, others: Sequence[str]) -> list[bool]:
        """Farquhar et al.'s rule, with the question before each answer."""
        first, *others = [f"{self.draw.question} {text}" for text in (first, *others)]
        forward = self._labels([(first, other) for other in others])
        candidates = [other for other, label in zip(others, forward, strict=True) if label == ENTAILMENT]
        backward = dict(zip(candidates, self._labels([(other, first) for other in candidates]), strict=True))
        return [backward.get(other) == ENTAILMENT for other in others]

    def loosely_agree(self, first: str, others: Sequence[str]) -> list[bool]:
        """The QA-SNNE authors' rule: no question, no contradiction, and at least one entailment."""
        forward = dict(zip(others, self._labels([(first, other) for other in others]), strict=True))
        candidates = [other for other in others if forward[other] != CONTRADICTION]
        backward = dict(zip(candidates, self._labels([(other, first) for other in candidates]), strict=True))
        labels = [{forward[other], backward.get(other)} for other in others]
        return [ENTAILMENT in both and CONTRADICTION not in both for both in labels]

    def _relevance(self, model: RelevanceModel) -> NDArray[np.float64]:
        distinct = list(dict.fromkeys(self.draw.samples))
        value_of = dict(zip(distinct, model.relevance(self.draw.question, distinct), strict=True))
        return np.array([value_of[sample] for sample in self.draw.samples])

    def _inference(self, pairs: Sequence[TextPair]) -> NDArray[np.float64]:
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self._logits]:
            size = max(1, _CHARS_AT_ONCE // max(1, *(len(first + second) for first, second in new)))
            for batch in (new[start : start + size] for start in range(0, len(new), size)):
                self._deadline.check()
                self._logits.update(zip(batch, _loaded(self._aligners.entailment).logits(batch), strict=True))
        return np.array([self._logits[pair] for pair in pairs]).reshape(len(pairs), 3)

    def _labels(self, pairs: Sequence[TextPair]) -> list[int]:
        logits = self._inference(pairs)
        # argmax would read NaN as the first label, which is entailment.
        if not np.isfinite(logits.max(axis=1)).all():
            raise NotFiniteError
        return [int(label) for label in logits.argmax(axis=1)]


def _loaded(aligner: _Aligner | None) -> _Aligner:
    if aligner is None:
        raise LookupError("This method's aligner was not loaded.")
    return aligner
