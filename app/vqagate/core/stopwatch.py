"""Time per stage of one request."""

import time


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
