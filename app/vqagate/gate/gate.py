"""The request path: draw the answers, then decide."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from PIL.Image import Image

from vqagate.errors import InputError, ModelError
from vqagate.gate.decision import Decision
from vqagate.gate.evidence import Evidence
from vqagate.gate.methods import Method
from vqagate.gate.perturbation import perturbed_answers
from vqagate.gate.policy import PaperPolicy
from vqagate.gate.stopwatch import Stopwatch
from vqagate.records import Aligners, Backbone, Draw, Paraphraser, Sampling


@dataclass(frozen=True)
class Gate:
    """Not thread-safe: its models belong to one thread."""

    backbone: Backbone
    aligners: Aligners
    sampling: Sampling  # the served answer's temperature first, then one for each sample
    method: Method
    policy: PaperPolicy
    paraphraser: Paraphraser | None = None

    def ask(self, frame: Image, question: str, stopwatch: Stopwatch | None = None) -> Decision:
        stopwatch = stopwatch or Stopwatch()
        draw = self.draw(frame, question, [self.method], self.sampling.seed)
        stopwatch.lap("sample")
        return self._decide(draw, self.method, stopwatch)

    def score(self, draw: Draw, method: Method, stopwatch: Stopwatch | None = None) -> Decision:
        """Gate answers that were made elsewhere."""
        if method.perturbs:
            raise InputError(
                "method_needs_frame",
                f"{method.name} needs answers to a blurred frame and a reworded question, which samples "
                "alone cannot give. Use /v1/ask, or name another method.",
            )
        return self._decide(draw, method, stopwatch or Stopwatch())

    def draw(self, frame: Image, question: str, methods: Collection[Method], seed: int | None) -> Draw:
        """The served answer, and whatever `methods` need to score it."""
        sampling = replace(self.sampling, seed=seed)
        if all(method.perturbs for method in methods):
            sampling = replace(sampling, temperatures=sampling.temperatures[:1])
        completions = self.backbone.answer(frame, question, sampling)
        if not completions:
            raise ModelError("The model returned no answer.")
        answer, *samples = completions
        draw = Draw(question, answer, tuple(each.text for each in samples), len(sampling.temperatures) - 1)
        draw = replace(draw, unfamiliar=self.backbone.unfamiliar(frame, question))
        if not any(method.perturbs for method in methods):
            return draw
        if self.paraphraser is None:
            raise LookupError("The paraphraser was not loaded.")
        one_sample = replace(sampling, temperatures=self.sampling.temperatures[-1:])
        perturbed = perturbed_answers(self.backbone, self.paraphraser, frame, question, one_sample)
        return replace(draw, perturbed=perturbed)

    def _decide(self, draw: Draw, method: Method, stopwatch: Stopwatch) -> Decision:
        decision = self.policy.decide(Evidence(draw, self.aligners), method)
        stopwatch.lap("score")
        return decision.model_copy(update={"timings_ms": stopwatch.milliseconds()})
