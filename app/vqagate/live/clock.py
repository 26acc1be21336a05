"""What the times of events say: how often they come, and how late a frame is."""

import math
import statistics
from collections import deque

# A frame that is no later than this lay in no queue.
PROMPT_SECONDS = 0.25
_DRIFT = 0.002  # between two clocks. A video of 29.97 frames a second that is timed as 30 has half of it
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

    The two clocks differ by an unknown offset, of which the promptest frame gives the best estimate. A lag is
    never forgotten: a full queue holds it steady, and then looks just like a clock that was paused.
    """

    def __init__(self) -> None:
        self._seconds, self._time, self._offset = 0.0, -math.inf, math.inf

    def of(self, time: float, now: float) -> float:
        if time == self._time:
            return self._seconds  # a clock with coarse steps
        offset = now - time
        if time < self._time:  # a seek, which says nothing of the link
            self._offset = offset - self._seconds
        elif self._seconds <= PROMPT_SECONDS:
            self._offset += _DRIFT * (time - self._time)
        self._time, self._offset = time, min(self._offset, offset)
        self._seconds = offset - self._offset
        return self._seconds
