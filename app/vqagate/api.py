"""`vqagate.Gate`: the engine, for a Python program (docs/guides/python.md)."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

from vqagate.config.loading import load_settings
from vqagate.config.settings import Settings
from vqagate.config.setup import Setup
from vqagate.core.backbone import Backbone
from vqagate.core.decision import Decision
from vqagate.core.errors import ModelError
from vqagate.core.policy import Policy, PolicyName
from vqagate.core.question import checked_evidence, checked_question
from vqagate.core.signal import Signal
from vqagate.data.media import as_frame
from vqagate.gate.engine import Engine
from vqagate.gate.request import DecisionRecord, Request
from vqagate.gate.worker import stopped
from vqagate.live.session import Session
from vqagate.models.custom import CustomBackbone


class Gate:
    """Returns a model's answer about a frame, or abstains. Any number of threads may share one.

    It takes any setting by its name in lower case, and what it is given outranks the environment.
    """

    def __init__(
        self,
        *,
        backbone: str | PathLike[str] | Backbone | None = None,
        specialist: str | PathLike[str] | None = None,
        signals: Iterable[Signal | type[Signal] | str] | Signal | str | None = None,
        config: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        custom = None
        if isinstance(backbone, str | PathLike):
            settings["backbone"] = fspath(backbone)
            if Path(backbone).expanduser().is_dir():
                settings.setdefault("backbone_url", None)
        elif backbone is not None:
            custom = CustomBackbone(backbone)
            settings |= {"backbone": backbone.name, "backbone_url": None}
        if specialist is not None:
            settings["specialist"] = fspath(specialist)
        if settings.get("policy") in {"paper", "guarded"}:
            settings.setdefault("calibration", None)
        if isinstance(signals, str):
            settings["signals"], signals = signals, None
        elif signals is not None and not isinstance(signals, Iterable):
            signals = [signals]
        load = partial(_load, signals=None if signals is None else list(signals), backbone=custom)
        engine = Engine.start(chosen := load_settings(config, **settings), load)
        # A session holds the engine too, so the worker runs until nothing does.
        weakref.finalize(engine, engine.worker.stop, 0).atexit = False
        _obey_broken_bounds(engine.calibrated, chosen)
        self._open_engine: Engine | None = engine

    def ask(self, image: Any, question: str) -> Decision:
        """`image` is a path, a file's bytes, a PIL image, or an RGB or grey array."""
        frame, question = as_frame(image), checked_question(question)
        engine = self._engine.for_question(question)
        policy, calibration = engine.setup.policy, engine.setup.calibration
        if calibration and engine.promise.broken.issuperset(calibration.file.bounds):
            policy = replace(policy, certificate=None)
        return self._wait(partial(engine.ask, frame, question), policy)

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
        chosen = self._engine.setup.policies.for_texts(policy, method)
        return self._wait(partial(self._engine.score, evidence), chosen)

    def questions(self) -> list[dict[str, Any]]:
        """What a fine-tuned backbone may be asked, as `GET /v1/questions` lists it."""
        return [each.model_dump(mode="json") for each in self._engine.askable]

    def session(self) -> Session:
        """For live video: docs/guides/live.md."""
        return Session(self._engine)

    def close(self) -> None:
        """Finishes the requests that have begun, and lets go of the models."""
        if engine := self._open_engine:
            engine.stop()
        self._open_engine = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _engine(self) -> Engine:
        if (engine := self._open_engine) is None:
            raise stopped()
        return engine

    def _wait(self, submit: Callable[[Request], Future[DecisionRecord]], policy: Policy) -> Decision:
        if any(each.worker.is_this_thread for each in self._engine.engines):
            raise ModelError("A signal or a backbone must not call its own gate, which waits for it.")
        request = Request(policy)
        try:
            return submit(request).result().decision
        except KeyboardInterrupt:
            request.deadline.abandon()  # the work stops at its next token
            raise


def _obey_broken_bounds(engine: Engine, settings: Settings) -> None:
    if (calibration := engine.setup.calibration) and calibration.certificate:
        from vqagate.review.broken_bounds import follow_broken  # a slow import that only a promise needs

        engine.worker.at_stop.callback(follow_broken(calibration.digest, settings, engine.promise))


def _load(settings: Settings, **options: Any) -> Setup:
    """A program stops on a bad model server, where the service waits for it."""
    setup = Setup.load(settings, **options)
    with setup.backbone.closed_on_failure():
        setup.backbone.require_probe()
    return setup
