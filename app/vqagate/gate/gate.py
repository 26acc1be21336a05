"""The request path: draw the answers, then decide."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from PIL.Image import Image

from vqagate.calibration.file import Certificate
from vqagate.errors import InputError, ModelError
from vqagate.gate.decision import Decision
from vqagate.gate.evidence import Evidence
from vqagate.gate.methods import Method
from vqagate.gate.perturbation import perturbed_answers
from vqagate.gate.policy import Policy
from vqagate.gate.stopwatch import Stopwatch
from vqagate.records import Aligners, Backbone, Draw, Paraphraser, Sampling


@dataclass(frozen=True)
class Gate:
    """Not thread-safe: its models belong to one thread."""

    backbone: Backbone
    aligners: Aligners
    sampling: Sampling  # the served answer's temperature first, then one for each sample
    method: Method
    policy: Policy
    paraphraser: Paraphraser | None = None
    certificate: Certificate | None = None  # set only after the calibration was found to be this gate's

    def ask(self, frame: Image, question: str, stopwatch: Stopwatch | None = None) -> Decision:
        stopwatch = stopwatch or Stopwatch()
        draw = self.draw(frame, question, [self.method, *self.policy.methods], self.sampling.seed)
        stopwatch.lap("sample")
        decision = self._decide(draw, self.method, self.policy, stopwatch)
        return decision.model_copy(update={"certificate": self.certificate})

    def score(
        self, draw: Draw, method: Method, stopwatch: Stopwatch | None = None, policy: Policy | None = None
    ) -> Decision:
        """Gate answers that were made elsewhere. No certificate covers them."""
        policy = policy or self.policy
        for each in (method, *policy.methods):
            if each.perturbs:
                raise InputError(
                    "method_needs_frame",
                    f"{each.name} needs answers to a blurred frame and a reworded question, which samples "
                    "alone cannot give. Use /v1/ask, or name another method or policy.",
                )
        return self._decide(draw, method, policy, stopwatch or Stopwatch())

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

    def _decide(self, draw: Draw, method: Method, policy: Policy, stopwatch: Stopwatch) -> Decision:
        decision = policy.decide(Evidence(draw, self.aligners), method)
        stopwatch.lap("score")
        return decision.model_copy(update={"timings_ms": stopwatch.milliseconds()})
