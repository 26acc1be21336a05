"""Asks the gate each question of a data set."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby

from PIL.Image import Image

from vqagate.config import wiring
from vqagate.config.models import Models
from vqagate.config.policies import Policies
from vqagate.config.settings import Settings
from vqagate.config.specialist import Specialist
from vqagate.core.backbone import FrameQuestion
from vqagate.core.configuration import Configuration
from vqagate.core.decision import Answerer
from vqagate.core.errors import InputError, ModelError, VqagateError
from vqagate.core.evidence import Evidence
from vqagate.core.policy import SPECIALIST
from vqagate.core.signal import Signal
from vqagate.core.view import View, ViewCheck
from vqagate.data.datasets import Example, open_image
from vqagate.data.datasets.selection import stable_number
from vqagate.data.runs.file import RunFile
from vqagate.data.runs.rows import RunRow
from vqagate.gate.batch import Batch
from vqagate.gate.generate import generate
from vqagate.gate.plan import Plan
from vqagate.live.view import Viewer

# So many failures on end mean a broken model or device, and going on would only fill the run with them.
MAX_FAILURES_ON_END = 10


def views_of(examples: Iterable[Example], check: ViewCheck) -> Iterator[tuple[int, View]]:
    """By example. Each case's timed frames go past a session's own check, in their order."""
    timed = sorted((it for it in examples if it.time is not None), key=lambda it: (it.case or "", it.time))
    for _, case in groupby(timed, lambda it: it.case):
        viewer = Viewer(check)
        for (time, image), questions in groupby(case, lambda it: (it.time, it.image)):
            with suppress(InputError):  # a damaged frame is named if it is one of those to record
                view = viewer.look(open_image(image), time or 0.0)
                yield from ((each.number, view) for each in questions)


@dataclass(frozen=True)
class Recorder:
    """The path of a request as far as its evidence, with every sample."""

    models: Models
    signals: Mapping[str, Signal]
    needs: frozenset[str]
    configuration: Configuration = field(default_factory=dict)

    def evidence(self, frame: Image, question: str, seed: int) -> Evidence:
        asked = FrameQuestion(frame, question, replace(self.models.settings.sampling, seed=seed))
        plan = Plan.of(asked, self.needs, self.models, self.models.questions.understand(question))
        return generate(plan, self.signals, self.models, Batch(plan.prompts))


@contextmanager
def open_recorders(
    plans: Mapping[Answerer, tuple[Settings, Configuration]],
    policies: Policies,
    needs: frozenset[str],
    run: RunFile,
) -> Iterator[dict[Answerer, Recorder]]:
    """It loads each model, the specialist first, and raises if the run was begun with another."""
    recorders, specialist = dict[Answerer, Recorder](), None
    with ExitStack() as loaded:
        for answerer, (settings, planned) in plans.items():
            backbone = loaded.enter_context(closing(wiring.build_backbone(settings)))
            policies.require_supplied_by(backbone)
            models = Models(settings, backbone, wiring.lazy_aligners(settings), None, answerer, specialist)
            models = models.able_to_generate(needs)
            backbone.require_probe()
            backbone.required_dialect = backbone.dialect  # a model has one configuration in a run
            configuration = planned | models.description
            if backbone.is_remote and backbone.speaks(run.dialect):
                configuration["dialect"] = run.dialect  # as the run's first rows word it
            run.require({SPECIALIST: None} | configuration, answerer)
            recorders[answerer] = Recorder(models, policies.signals, needs, configuration)
            if answerer == "specialist":
                specialist = Specialist(backbone, models.questions, settings.view_check)
        yield recorders


def record(
    recorders: Mapping[Answerer, Recorder], examples: Iterable[Example], views: Mapping[int, View]
) -> Iterator[RunRow]:
    """A row's random numbers depend only on the seed and its position, so resuming changes no row."""
    frame_at, failures = lru_cache(maxsize=1)(open_image), 0
    specialist = recorders["backbone"].models.specialist
    for example in examples:
        recorder = recorders[
            "specialist" if specialist and specialist.takes(example.question) else "backbone"
        ]
        row = RunRow(
            row=example.number,
            question=example.question,
            original_question=example.original_question,
            reference=example.reference,
            key=example.key,
            type=example.type,
            case=example.case,
            time=example.time,
            view=views.get(example.number),
            image_path=str(example.image),
            seen_in_training=example.is_among(recorder.models.seen_cases) or None,
            answered_by=recorder.models.answerer if specialist else None,
            configuration=recorder.configuration,
        )
        seed = stable_number("sample", recorder.configuration["seed"], example.number)
        try:
            evidence = recorder.evidence(frame_at(example.image), example.question, seed)
        except Exception as error:
            # Another library's message may quote the question.
            row.error = str(error) if isinstance(error, VqagateError) else type(error).__name__
            failures += 1
        else:
            row = RunRow(**row.model_dump() | evidence.encode())
            failures = 0
        yield row
        if failures == MAX_FAILURES_ON_END:
            raise ModelError(
                f"{failures} rows failed on end, the last at {example.place} ({row.error}). They are in the "
                "run as failures: delete their lines to have them tried again."
            )
