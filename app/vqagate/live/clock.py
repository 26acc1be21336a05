"""What the times of events say: how often they come, and how late a frame is."""

import math
import statistics
from collections import deque

_STRETCH_SECONDS = 3.0
_STEADY_SECONDS = 0.06
_LEAST_PATIENCE_SECONDS = 1.0


def patience(seconds: float) -> float:
    """How long to wait for what is due within `seconds`. Any machine hesitates now and then."""
    return max(_LEAST_PATIENCE_SECONDS, seconds)


class Pace:
    """The usual time between events, which one long pause does not move."""

    def __init__(self) -> None:
        self.last = -math.inf
        self._gaps = deque([0.0, 0.0], maxlen=5)

    def note(self, now: float) -> None:
        if math.isfinite(self.last):
            self._gaps.append(now - self.last)
        self.last = now

    @property
    def seconds(self) -> float:
        return statistics.median_low(self._gaps)


class Lag:
    """How much longer a frame took to arrive than the promptest did, by the times that its sender gave.

    The two clocks differ by an unknown offset, of which the promptest frame gives the best estimate. A queue
    grows or drains. An offset that does neither for two stretches is the clocks': they drift, or a video was
    paused.
    """

    def __init__(self) -> None:
        self._seconds, self._time, self._offset = 0.0, -math.inf, math.inf
        self._stretch_ends = -math.inf
        self._least = self._least_before = math.inf  # offsets in this stretch, and in the last

    def of(self, time: float, now: float) -> float:
        if time == self._time:
            return self._seconds  # a clock with coarse steps
        offset = now - time
        if time < self._time:  # a seek, which says nothing of the link
            self._offset, self._least = offset - self._seconds, math.inf
        if now >= self._stretch_ends:
            if abs(self._least - self._least_before) < _STEADY_SECONDS:
                self._offset = self._least
            self._stretch_ends, self._least_before, self._least = now + _STRETCH_SECONDS, self._least, offset
        self._time, self._offset, self._least = time, min(self._offset, offset), min(self._least, offset)
        self._seconds = offset - self._offset
        return self._seconds
