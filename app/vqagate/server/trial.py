"""After a question that the models failed on, the gate is not ready until they answer one of its own."""

from itertools import count

from vqagate.core.deadline import Deadline
from vqagate.core.log import log
from vqagate.data.media.drawn import drawn_frame
from vqagate.gate.engine import Engine
from vqagate.gate.request import Request

_QUESTION = "What is shown?"


class ModelTrial:
    def __init__(self) -> None:
        self._failures = self._cleared = self._doubted = 0  # the last two count up to the first
        self._frames = count(1)  # a new one each time, or a cache would stand in for the image encoder

    @property
    def fault(self) -> str | None:
        if self._cleared >= self._doubted:
            return None
        return "The models failed on a question, and have not answered a trial one since. The log says more."

    def note_failure(self, is_of_one_request: bool) -> None:
        """One large request may run out of memory alone, so that counts only if the trial fails too."""
        self._failures += 1
        if not is_of_one_request:
            self._doubted = self._failures

    def run(self, gate: Engine | None) -> None:
        """A load balancer sends nothing to a gate that is not ready, so no caller would find it mended."""
        if gate is None or self._cleared == (failures := self._failures):
            return
        frame = drawn_frame(next(self._frames))
        try:
            for engine in gate.engines:
                setup, deadline = engine.setup, Deadline(engine.setup.settings.deadline_seconds)
                question = setup.backbone.trial_question or _QUESTION
                deadline.wait_for(engine.ask(frame, question, Request(setup.policy, deadline)))
        except Exception as error:
            self._doubted = self._failures
            log.debug("trial_failed", exception=type(error).__name__)
        else:
            self._cleared = failures
