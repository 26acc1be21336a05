"""The path of a request: plan, generate, read, decide."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self, get_args

from PIL.Image import Image

from vqagate.config.parts import Parts
from vqagate.config.settings import load_settings
from vqagate.core.aligners import RequestAligners
from vqagate.core.backbone import Backbone, Completion, FrameQuestion
from vqagate.core.deadline import Deadline
from vqagate.core.decision import Decision
from vqagate.core.errors import InputError
from vqagate.core.evidence import ALWAYS_THERE, PERTURBED, Evidence
from vqagate.core.policy import GATE, Policy, PolicyName
from vqagate.core.question import checked_evidence, checked_question
from vqagate.core.signal import Reading, Readings, Signal
from vqagate.core.stopwatch import Stopwatch
from vqagate.data.media import as_frame
from vqagate.gate import early_stopping, generation
from vqagate.gate.worker import ModelWorker
from vqagate.models.custom import CustomBackbone
from vqagate.signals.methods import METHODS


@dataclass(frozen=True)
class DecisionRecord:
    """A decision, with what only reviewers may see."""

    decision: Decision
    evidence: Evidence
    readings: dict[str, Reading]

    @property
    def for_reviewers(self) -> dict[str, Any]:
        """Every score that was read, the signals' details, and the answers if reading changed them."""
        evidence, scores = self.evidence, self.decision.signals
        found: dict[str, Any] = {
            "scores": scores | ({GATE: self.decision.risk.score} if self.decision.risk else {})
        }
        if (evidence.answer, *evidence.samples) != (evidence.reply, *evidence.sample_replies):
            found |= {"answer": evidence.answers[0].text, "samples": list(evidence.samples)}
        details = {
            name: value
            for each in self.readings.values()
            for name, value in getattr(each, "details", {}).items()
        }
        return details | found


class Gate:
    """Returns a model's answer about a frame, or abstains. Any number of threads may share one.

    It takes any setting by its name in lower case, and what it is given outranks the environment.
    """

    def __init__(
        self,
        *,
        backbone: str | PathLike[str] | Backbone | None = None,
        signals: Iterable[Signal | type[Signal] | str] | str | None = None,
        config: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        custom = None
        if isinstance(backbone, str | PathLike):
            settings["backbone"] = fspath(backbone)
        elif backbone is not None:
            custom = CustomBackbone(backbone)
            settings |= {"backbone": backbone.name, "backbone_url": None}
        if isinstance(signals, str):
            settings["signals"], signals = signals, None
        self._open(
            Parts(load_settings(Path(config) if config else None, **settings), signals, custom),
            _load_and_probe,
        )

    def ask(self, image: Any, question: str) -> Decision:
        """`image` is a path, a file's bytes, a PIL image, or an RGB or grey array."""
        return self._wait(partial(self.submit, as_frame(image), checked_question(question))).decision

    def score(
        self,
        question: str,
        answer: str,
        samples: Sequence[str],
        *,
        method: str | None = None,
        policy: PolicyName | None = None,
        cut_off: bool = False,
    ) -> Decision:
        """Gates an answer and its samples that were made elsewhere. No certificate covers them."""
        evidence = checked_evidence(question, answer, samples, cut_off)
        return self._wait(partial(self.submit_evidence, evidence, self.policy_for(policy, method))).decision

    def close(self) -> None:
        """Finishes the requests that have begun, and lets go of the models."""
        self.worker.stop()
        self.parts.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # The path of a request.

    def _judge(
        self, asked: FrameQuestion, stopwatch: Stopwatch, completions: list[Completion] | None = None
    ) -> DecisionRecord:
        parts, deadline = self.parts, asked.sampling.deadline
        full = parts.settings.samples
        evidence = generation.generate(parts, asked, completions)
        for total in self._rounds:
            if total > (evidence.samples_requested or full):
                evidence = generation.with_more_samples(parts, asked, evidence, total)
            stopwatch.lap("sample")
            record = self.worker.run(
                partial(self._decide, evidence, parts.policy, deadline, stopwatch), deadline
            )
            if total == full or early_stopping.is_settled(record.decision, parts.policy, full):
                break
        decision = early_stopping.on_full_scale(record.decision, full) if total < full else record.decision
        certificate = parts.calibration.certificate if parts.calibration else None
        return replace(record, decision=decision.model_copy(update={"certificate": certificate}))

    def _plan(self, frame: Image, question: str, deadline: Deadline) -> FrameQuestion:
        sampling = self.parts.settings.sampling
        samples = self._rounds[0] if "samples" in self.parts.needs else 0
        return FrameQuestion(
            frame,
            question,
            replace(sampling, temperatures=sampling.temperatures[: 1 + samples], deadline=deadline),
        )

    def read(self, evidence: Evidence, deadline: Deadline) -> tuple[Evidence, Readings]:
        evidence = replace(evidence, _aligners=RequestAligners(self.parts.aligners, deadline))
        return evidence, Readings(self.parts.signals, evidence)

    def _decide(
        self, evidence: Evidence, policy: Policy, deadline: Deadline, stopwatch: Stopwatch
    ) -> DecisionRecord:
        evidence, readings = self.read(evidence, deadline)
        decision = policy.decide(evidence, readings)
        stopwatch.lap("score")
        return DecisionRecord(
            decision.model_copy(update={"timings_ms": stopwatch.milliseconds()}), evidence, readings
        )

    # For the server and the commands. None of these is part of the public interface.

    @classmethod
    def of(cls, parts: Parts, load: Callable[[Parts], object] = Parts.load_all) -> Self:
        gate = cls.__new__(cls)
        gate._open(parts, load)
        return gate

    def _open(self, parts: Parts, load: Callable[[Parts], object]) -> None:
        self.parts, self.worker = parts, ModelWorker(parts)
        weakref.finalize(self, self.worker.stop, 0).atexit = False
        stops_early = parts.settings.early_stopping and PERTURBED not in parts.needs
        self._rounds = (
            early_stopping.rounds(parts.settings.samples) if stops_early else [parts.settings.samples]
        )
        try:
            self.worker.run(partial(load, parts), Deadline())
        except BaseException:
            self.worker.stop(0)
            raise

    def submit(
        self, frame: Image, question: str, deadline: Deadline, stopwatch: Stopwatch
    ) -> Future[DecisionRecord]:
        """Requests that wait together are generated in one batch. A model server's run side by side."""
        self.worker.require_open()
        asked = self._plan(frame, question, deadline)
        job = partial(self._judge, asked, stopwatch)
        is_one_call = self.parts.needs <= ALWAYS_THERE
        if self.parts.generator.is_remote and is_one_call:
            return self.worker.submit_beside(job, stopwatch)
        batchable = asked if len(self._rounds) == 1 and PERTURBED not in self.parts.needs else None
        return self.worker.submit(job, deadline, stopwatch, batchable, generates=True)

    def submit_evidence(
        self,
        evidence: Evidence,
        policy: Policy,
        deadline: Deadline,
        stopwatch: Stopwatch,
        can_wait: bool = False,
    ) -> Future[DecisionRecord]:
        job = partial(self._decide, evidence, policy, deadline, stopwatch)
        return self.worker.submit(job, deadline, stopwatch, can_wait=can_wait)

    def policy_for(self, name: PolicyName | None, method: str | None) -> Policy:
        """For evidence that holds only an answer and its samples."""
        if method not in {None, *METHODS} or name not in {None, *get_args(PolicyName)}:
            raise InputError(
                "field_invalid",
                f"The methods are {', '.join(METHODS)}, and the policies {', '.join(get_args(PolicyName))}.",
            )
        policy = self.parts.policy_named(name or self.parts.policy.name, method or self.parts.policy.method)
        if lacking := self.parts.needs_of(policy.signals) - ALWAYS_THERE:
            signal = next(each for each in policy.signals if self.parts.needs_of([each]) & lacking)
            raise InputError(
                "method_needs_frame", f"{signal} needs {min(lacking)}, which only a frame gives."
            )
        return policy

    def record(self, frame: Image, question: str, seed: int) -> Evidence:
        """The evidence alone, with every sample."""
        asked = FrameQuestion(frame, question, replace(self.parts.settings.sampling, seed=seed))
        return self.worker.run(partial(generation.generate, self.parts, asked), Deadline())

    def replay(self, evidence: Evidence, policies: Iterable[Policy]) -> list[DecisionRecord | Exception]:
        """What each policy decides on stored evidence, or the exception that the service would have met."""

        read, readings = self.read(evidence, Deadline())

        def decide(policy: Policy) -> DecisionRecord | Exception:
            try:
                return DecisionRecord(policy.decide(read, readings), read, readings)
            except Exception as error:
                return error

        return self.worker.run(lambda: list(map(decide, policies)), Deadline())

    @staticmethod
    def _wait(submit: Callable[[Deadline, Stopwatch], Future[DecisionRecord]]) -> DecisionRecord:
        deadline = Deadline()
        try:
            return submit(deadline, Stopwatch()).result()
        except KeyboardInterrupt:
            deadline.abandon()  # the work stops at its next token
            raise


def _load_and_probe(parts: Parts) -> None:
    """A program stops on a bad model server, where the service waits for it."""
    parts.load_all()
    parts.generator.require_probe()
