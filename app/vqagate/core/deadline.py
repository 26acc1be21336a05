"""A request's time: when its answer stops being wanted, and how long each stage took."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from vqagate.core.errors import DeadlineError

_POLL_SECONDS = 0.05
_Result = TypeVar("_Result")


class Stopwatch:
    def __init__(self) -> None:
        self._start = self._last = time.perf_counter()
        self._stages: dict[str, float] = {}

    def lap(self, stage: str, ended: float | None = None) -> None:
        """Credit the time since the last lap to `stage`."""
        now = ended or time.perf_counter()
        self._stages[stage] = self._stages.get(stage, 0) + now - self._last
        self._last = now

    def milliseconds(self) -> dict[str, float]:
        seconds = {**self._stages, "total": time.perf_counter() - self._start}
        return {stage: round(1000 * value, 1) for stage, value in seconds.items()}


class Deadline:
    """Shared between threads. Long work calls `check` between its steps."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._at, self.stopwatch = time.monotonic() + seconds, Stopwatch()
        self.between_steps: Callable[[], None] | None = (
            None  # set for a long job, which lets others run there
        )

    @property
    def remaining(self) -> float:
        """In seconds; negative once it has passed."""
        return self._at - time.monotonic()

    def abandon(self) -> None:
        self._at = min(self._at, time.monotonic())

    def check(self) -> None:
        if self.remaining <= 0:
            raise DeadlineError

    def step(self) -> None:
        """As `check`, at a place where no model is in use."""
        self.check()
        if self.between_steps:
            self.between_steps()
            self.check()

    def wait_for(self, future: Future[_Result]) -> _Result:
        """Its result, or else it is cancelled. It polls, because `abandon` may move the deadline."""
        try:
            while not wait([future], _POLL_SECONDS).done:
                self.check()
            return future.result()
        finally:
            future.cancel()
