"""When a request's answer stops being wanted."""

import math
import time

from vqagate.errors import DeadlineError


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
