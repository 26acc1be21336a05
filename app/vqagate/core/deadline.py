"""When a request's answer stops being wanted."""

import math
import time
from concurrent.futures import Future, wait
from typing import TypeVar

from vqagate.core.errors import DeadlineError

_POLL_SECONDS = 0.05
_Result = TypeVar("_Result")


class Deadline:
    """Shared between threads. Long work calls `check` between its steps."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._at = time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        """In seconds; negative once it has passed."""
        return self._at - time.monotonic()

    def abandon(self) -> None:
        self._at = min(self._at, time.monotonic())

    def check(self) -> None:
        if self.remaining <= 0:
            raise DeadlineError

    def wait_for(self, future: Future[_Result]) -> _Result:
        """Its result, or else it is cancelled. It polls, because `abandon` may move the deadline."""
        try:
            while not wait([future], _POLL_SECONDS).done:
                self.check()
            return future.result()
        finally:
            future.cancel()
