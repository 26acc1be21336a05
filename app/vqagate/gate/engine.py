"""Runs the path of a request on the worker that owns the models. Any thread may call an engine."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from PIL.Image import Image

from vqagate.config.questions import Askable
from vqagate.config.settings import Settings
from vqagate.config.setup import Setup
from vqagate.config.specialist import Specialist, settings_by_answerer
from vqagate.core.backbone import FastPath
from vqagate.core.deadline import Deadline
from vqagate.core.errors import UnavailableError
from vqagate.core.evidence import ALWAYS_THERE, Evidence
from vqagate.core.generation import SIGHT
from vqagate.core.policy import Policy
from vqagate.core.promise_state import PromiseState
from vqagate.gate import path
from vqagate.gate.request import DecisionRecord, Request
from vqagate.gate.schedule import Task
from vqagate.gate.worker import ModelWorker

# Above this many characters, scoring takes longer than a whole /v1/ask.
_LONG_CHARS = 3000
_RENEWAL_SECONDS = 120
_WARM_UP = Evidence("Where is it?", "It is at the top left.", ("It is at the top left.", "On the right."))


@dataclass(frozen=True, eq=False)
class Engine:
    setup: Setup
    worker: ModelWorker
    specialist: "Engine | None" = None  # with a worker and aligners of its own, so that it waits for nothing
    promise: PromiseState = field(default_factory=PromiseState)  # whoever reads the reviews keeps it current

    @classmethod
    def start(cls, settings: Settings, load: Callable[..., Setup] = Setup.load) -> Self:
        """`load` takes the arguments of `Setup.load`."""
        by_answerer = settings_by_answerer(settings)
        if (own := by_answerer.get("specialist")) is None:
            return cls(*_loaded(ModelWorker(settings), partial(load, settings)))
        load_specialist = partial(load, own, backbone=None, resident=(), answerer="specialist")
        specialist = cls(*_loaded(ModelWorker(own), load_specialist))
        models, worker = specialist.setup.models, ModelWorker(settings, is_background=True)
        worker.at_stop.callback(specialist.worker.stop, 0)
        beside = Specialist(models.backbone, models.questions, settings.view_check, specialist.worker.run)
        return cls(*_loaded(worker, partial(load, by_answerer["backbone"], specialist=beside)), specialist)

    def renewed(self, settings: Settings) -> "Engine":
        """Another policy on the same models and workers. It raises if a calibration does not fit them."""
        by_answerer = settings_by_answerer(settings)
        renew = partial(self.setup.renewed, by_answerer["backbone"])
        specialist = self.specialist and self.specialist.renewed(by_answerer["specialist"])
        return Engine(self.worker.run(renew, Deadline(_RENEWAL_SECONDS)), self.worker, specialist)

    @property
    def engines(self) -> list["Engine"]:
        """One for each model that answers, the specialist's first."""
        return [self.specialist, self] if self.specialist else [self]

    @property
    def calibrated(self) -> "Engine":
        """The one that the calibration is for, or else the first."""
        return max(self.engines, key=lambda each: each.setup.calibration is not None)

    @property
    def askable(self) -> list[Askable]:
        return [question for each in self.engines for question in each.setup.models.questions.askable]

    @property
    def fast_paths(self) -> list[tuple[str, FastPath]]:
        """Each with the role of its model. Both engines' aligners have the same."""
        return list(dict.fromkeys(path for each in self.engines for path in each.setup.models.fast_paths))

    @property
    def failure(self) -> UnavailableError | None:
        return next(filter(None, (each.worker.failure for each in self.engines)), None)

    def for_question(self, question: str) -> "Engine":
        """The one that decides on it. Whatever that decides, the other is not asked."""
        beside = self.setup.models.specialist
        return self.specialist if self.specialist and beside and beside.takes(question) else self

    def stop(self, timeout: float | None = None) -> None:
        """The specialist's worker last, since it checks what the other finishes."""
        for each in reversed(self.engines):
            each.worker.stop(timeout)

    def warm_up(self, policy: Policy) -> None:
        """The checks take seconds at their first use, which no caller and no frame should wait for."""
        self.score(_WARM_UP, Request(replace(policy, extra_signals=()))).result()

    def ask(self, frame: Image, question: str, request: Request) -> Future[DecisionRecord]:
        """Requests that wait together are generated in one batch. A model server's run side by side."""
        models, deadline = self.setup.models, request.deadline
        request = replace(request, promise=self.promise)
        plan = path.understand(frame, question, request, models)
        job = partial(path.answer, plan, request, models)
        # A plug-in's `observe` and the paraphraser must stay on the worker's one thread.
        if models.backbone.is_remote and plan.needs <= ALWAYS_THERE | SIGHT:
            job = partial(job, on_worker=partial(self.worker.run, deadline=deadline))
            return self.worker.submit_beside(Task(job, deadline, plan.prompts))
        return self.worker.submit(Task(job, deadline, plan.prompts))

    def score(self, evidence: Evidence, request: Request) -> Future[DecisionRecord]:
        texts = (evidence.reply, *evidence.sample_replies)
        # The aligners read the question with each text, and the entropies compare each text with each.
        chars = sum(len(evidence.question) + len(each) for each in texts)
        is_long = chars * (len(set(texts)) if "dse" in request.policy.method else 1) > _LONG_CHARS
        job = partial(path.score, evidence, request, self.setup.models.aligners)
        return self.worker.submit(Task(job, request.deadline, gives_way=is_long))


def _loaded(worker: ModelWorker, load: Callable[[], Setup]) -> tuple[Setup, ModelWorker]:
    """The models load on their worker, because a further thread's pool of CPU threads would slow it."""
    try:
        setup = worker.run(load, Deadline())
    except BaseException:
        worker.stop(0)
        raise
    worker.at_stop.callback(setup.backbone.close)
    return setup, worker
