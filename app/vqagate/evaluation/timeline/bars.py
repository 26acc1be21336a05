"""When each of some things was so. However long the video is, this takes a bounded amount of memory."""

from dataclasses import dataclass, field

_MOST_BARS = 1000  # about as many as a page has pixels across
_MOST_NAMES = 24
OTHERS = "Others"


@dataclass
class Bars:
    """Of one thing."""

    seconds: float = 0.0
    spans: list[tuple[float, float]] = field(default_factory=list)
    _closed: float = 0.0  # gaps up to this long are drawn over
    _reached: float = 0.0

    def add(self, start: float, end: float) -> None:
        """What was added before is not counted again."""
        start = max(start, self._reached)
        if end > start:
            self.seconds, self._reached = self.seconds + end - start, end
            self._draw(start, end)
        while len(self.spans) > _MOST_BARS:
            spans, self.spans = self.spans, []
            self._closed = max(2 * self._closed, self._reached / _MOST_BARS / 4)
            for span in spans:
                self._draw(*span)

    def _draw(self, start: float, end: float) -> None:
        if self.spans and start - self.spans[-1][1] <= self._closed:
            start = self.spans.pop()[0]
        self.spans.append((start, end))


class BarsByName:
    def __init__(self) -> None:
        self._bars: dict[str, Bars] = {}

    def add(self, name: str, start: float, end: float) -> None:
        has_room = name in self._bars or len(self._bars) < _MOST_NAMES
        self._bars.setdefault(name if has_room else OTHERS, Bars()).add(start, end)

    @property
    def in_order(self) -> list[tuple[str, Bars]]:
        """Of their first appearance."""
        return list(self._bars.items())

    @property
    def longest_first(self) -> list[tuple[str, Bars]]:
        return sorted(self._bars.items(), key=lambda each: -each[1].seconds)

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self._bars.values())
