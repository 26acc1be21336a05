"""The frames that come into a session: their times, and the one that waits to be looked at."""

import math
from collections.abc import Callable
from time import monotonic

from PIL.Image import Image

from vqagate.live.clock import Lag, Pace, patience
from vqagate.live.events import PendingFrame, Timestamp

_STALL_IN_FRAMES = 3


class Feed:
    def __init__(self) -> None:
        self._started, self._arrivals, self._lag = monotonic(), Pace(), Lag()
        self.waiting: PendingFrame | None = None
        self.latest = Timestamp(0.0, self._started)

    def add(
        self, decode: Callable[[], Image], time: float | None, data: bytes | None, late: float | None
    ) -> None:
        now = monotonic()
        if time is None:
            self.latest = Timestamp(round(now - self._started, 3), now)
        else:
            self.latest = Timestamp(time, now, self._lag.of(time, now) if late is None else late)
        self.waiting = PendingFrame(decode, self.latest, data)
        self._arrivals.note(now)

    @property
    def silent_seconds(self) -> float:
        return monotonic() - self._arrivals.last

    def stalls_at(self, counted_from: float = -math.inf) -> float:
        """Unless a frame comes first. The silence is counted from the last frame, or from a later moment."""
        return max(self._arrivals.last, counted_from) + patience(_STALL_IN_FRAMES * self._arrivals.seconds)
