"""The request path: draw the answers, then decide."""

import random
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

from PIL.Image import Image

from vqagate.calibration.file import Certificate
from vqagate.deadline import Deadline
from vqagate.errors import InputError, ModelError
from vqagate.gate import early_stopping
from vqagate.gate.decision import Decision
from vqagate.gate.evidence import Evidence
from vqagate.gate.methods import Method
from vqagate.gate.perturbation import perturbed_answers
from vqagate.gate.policy import Policy
from vqagate.gate.stopwatch import Stopwatch
from vqagate.records import (
    Aligners,
    Asked,
    Backbone,
    Completion,
    Draw,
    FastPath,
    Paraphraser,
    Probed,
    Sampling,
)


@dataclass(frozen=True)
class Outcome:
    """A decision, with what only reviewers may see."""

    decision: Decision
    draw: Draw | None = None
    signals: dict[str, Any] = field(default_factory=dict)


# Runs a step that needs the aligners, on the thread that owns them.
OnModels = Callable[[Callable[[], Any]], Any]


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
    stops_early: bool = False

    @property
    def methods(self) -> tuple[Method, ...]:
        return (self.method, *self.policy.methods)

    @property
    def fast_paths(self) -> list[tuple[str, FastPath]]:
        """Each with the role of its model."""
        by_role = {"backbone": self.backbone.fast_paths, **self.aligners.fast_paths}
        by_role["paraphraser"] = self.paraphraser.fast_paths if self.paraphraser else ()
        return [(role, path) for role, paths in by_role.items() for path in paths]

    @property
    def draws_elsewhere(self) -> bool:
        """Whether drawing needs no model of this process, so that `judge` may run on many threads."""
        return isinstance(self.backbone, Probed) and not self.perturbs

    @property
    def perturbs(self) -> bool:
        return any(method.perturbs for method in self.methods)

    def batchable(self, frame: Image, question: str, deadline: Deadline) -> Asked | None:
        """What the backbone will be asked, if that is one call. Its reply can be given to `judge`."""
        if self.stops_early or self.perturbs:
            return None
        return Asked(frame, question, replace(self.sampling, deadline=deadline))

    def ask(self, frame: Image, question: str) -> Decision:
        return self.judge(frame, question, Stopwatch(), Deadline()).decision

    def judge(
        self,
        frame: Image,
        question: str,
        stopwatch: Stopwatch,
        deadline: Deadline,
        on_models: OnModels = lambda step: step(),
        drawn: list[Completion] | None = None,
    ) -> Outcome:
        def decided(draw: Draw) -> Outcome:
            stopwatch.lap("sample")
            deadline.check()
            evidence = Evidence(draw, self.aligners, deadline)
            outcome: Outcome = on_models(lambda: _decide(evidence, self.method, self.policy, stopwatch))
            return outcome

        if self.stops_early and not self.perturbs:
            return self._judge_in_rounds(frame, question, deadline, decided)
        sampling = replace(self.sampling, deadline=deadline)
        outcome = decided(self._draw(frame, question, self.methods, sampling, drawn))
        return replace(
            outcome, decision=outcome.decision.model_copy(update={"certificate": self.certificate})
        )

    def _judge_in_rounds(
        self, frame: Image, question: str, deadline: Deadline, decided: Callable[[Draw], Outcome]
    ) -> Outcome:
        temperatures, seed = self.sampling.temperatures, self.sampling.seed
        first, *later = early_stopping.rounds(full := len(temperatures) - 1)
        sampling = replace(self.sampling, temperatures=temperatures[: 1 + first], deadline=deadline)
        outcome = decided(draw := self._draw(frame, question, self.methods, sampling))
        for total in later:
            if early_stopping.is_settled(outcome.decision, self.policy, full):
                break
            # One seed would repeat the same samples in each round. torch reads only its low 32 bits.
            round_seed = None if seed is None else random.Random(f"{seed} {total}").getrandbits(32)
            more = replace(
                sampling, temperatures=temperatures[1 + len(draw.samples) : 1 + total], seed=round_seed
            )
            texts = [each.text for each in self.backbone.answer(frame, question, more)]
            outcome = decided(draw := replace(draw, samples=(*draw.samples, *texts), samples_requested=total))
        return replace(outcome, decision=early_stopping.on_full_scale(outcome.decision, full))

    def judge_draw(
        self,
        draw: Draw,
        method: Method,
        policy: Policy,
        stopwatch: Stopwatch,
        deadline: Deadline | None = None,
    ) -> Outcome:
        """Gate answers that were made elsewhere. No certificate covers them."""
        for each in (method, *policy.methods):
            if each.perturbs:
                raise InputError(
                    "method_needs_frame",
                    f"{each.name} needs answers to a blurred frame and a reworded question, which samples "
                    "alone cannot give. Use /v1/ask, or name another method or policy.",
                )
        return _decide(Evidence(draw, self.aligners, deadline), method, policy, stopwatch)

    def draw(self, frame: Image, question: str, methods: Collection[Method], seed: int | None) -> Draw:
        """The served answer, and whatever `methods` need to score it."""
        return self._draw(frame, question, methods, replace(self.sampling, seed=seed))

    def _draw(
        self,
        frame: Image,
        question: str,
        methods: Collection[Method],
        sampling: Sampling,
        drawn: list[Completion] | None = None,
    ) -> Draw:
        if all(method.perturbs for method in methods):
            sampling = replace(sampling, temperatures=sampling.temperatures[:1])
        completions = drawn or self.backbone.answer(frame, question, sampling)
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


def _decide(evidence: Evidence, method: Method, policy: Policy, stopwatch: Stopwatch) -> Outcome:
    decision = policy.decide(evidence, method)
    stopwatch.lap("score")
    timed = decision.model_copy(update={"timings_ms": stopwatch.milliseconds()})
    return Outcome(timed, evidence.raw, evidence.signals)
