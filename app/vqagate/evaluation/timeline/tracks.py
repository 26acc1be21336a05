"""What a live session showed over time. A decision stands until its question's next."""

import statistics
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from vqagate.core.decision import Answerer
from vqagate.evaluation.timeline.bars import BarsByName
from vqagate.evaluation.timeline.line import NO_FRAMES, Line
from vqagate.evaluation.timeline.sightings import instruments_in, phase_in

_POINTS = 2000
_HOLE_SECONDS = 3


class Stretch(NamedTuple):
    line: Line
    start: float
    end: float


@dataclass
class _Track:
    """One question."""

    last: Line
    decisions: int = 0
    served: int = 0
    changes: int = 0
    answers: BarsByName = field(default_factory=BarsByName)
    withheld: BarsByName = field(default_factory=BarsByName)
    watched_seconds: float = 0.0  # in which there were frames
    chances: list[tuple[float, float]] = field(default_factory=list)  # by time
    stride: int = 1
    reached: float = 0.0
    gaps: deque[float] = field(default_factory=lambda: deque(maxlen=5))  # between the last decisions
    statement: str = ""  # of its last certificate

    def add(self, line: Line) -> list[Stretch]:
        """It returns what stood until this decision."""
        stretches = list(self._until(line.time))
        for stood, start, end in stretches:
            (self.withheld if stood.answer is None else self.answers).add(stood.words, start, end)
            self.watched_seconds += (end - start) * (stood.words != NO_FRAMES)
        self.statement = line.certificate.statement if line.certificate else self.statement
        self.changes += line.answer != self.last.answer
        self.decisions, self.served, self.last = self.decisions + 1, self.served + bool(line.answer), line
        if line.answer and line.probability_correct is not None and self.served % self.stride == 0:
            self.chances.append((line.time, line.probability_correct))
            if len(self.chances) > _POINTS:
                self.chances, self.stride = self.chances[::2], 2 * self.stride
        return stretches

    def _until(self, time: float) -> Iterator[Stretch]:
        start, usual = self.reached, statistics.median_low(self.gaps or [0.0])
        if time <= start:
            return
        self.reached = time
        self.gaps.append(time - start)
        # A slow model passes over frames, but then its decisions last until the next.
        if usual and time - start > max(_HOLE_SECONDS, 3 * usual, self.last.life):
            yield Stretch(self.last, start, start + usual)
            nothing = self.last.model_copy(update={"answer": None, "claims": [], "reasons": ["stalled"]})
            yield Stretch(nothing, start + usual, time)
        else:
            yield Stretch(self.last, start, time)

    @property
    def question(self) -> str:
        return self.last.question

    @property
    def answered_share(self) -> float:
        return self.answers.seconds / (self.watched_seconds or 1)

    @property
    def summary(self) -> str:
        changes = f"{self.changes} change{'s' * (self.changes != 1)} of answer"
        return f"{self.served} of {self.decisions} decisions served an answer, with {changes}."


@dataclass
class _Totals:
    """Of one model's answers."""

    phases: BarsByName = field(default_factory=BarsByName)
    instruments: BarsByName = field(default_factory=BarsByName)

    def add(self, stretch: Stretch) -> None:
        stood, start, end = stretch
        for claim in stood.claims:
            if phase := phase_in(claim):
                self.phases.add(phase, start, end)
            for instrument in instruments_in(claim, stood.question):
                self.instruments.add(instrument, start, end)


class Timeline:
    def __init__(self) -> None:
        self.tracks: dict[str, _Track] = {}
        self.totals: dict[Answerer, _Totals] = {}
        self.end = 0.0

    def add(self, line: Line) -> list[Stretch]:
        """It returns what stood until this decision."""
        self.end = max(self.end, line.time)
        totals = self.totals.setdefault(line.answered_by, _Totals())
        stretches = self.tracks.setdefault(line.watch, _Track(line, reached=line.time)).add(line)
        for stretch in stretches:
            totals.add(stretch)
        return stretches

    @property
    def statements(self) -> dict[str, list[str]]:
        """Each certificate's, with the questions that it covers."""
        covered: dict[str, list[str]] = {}
        for track in self.tracks.values():
            covered.setdefault(track.statement, []).append(track.question)
        return covered

    def is_changed_by(self, line: Line) -> bool:
        return line.watch not in self.tracks or self.tracks[line.watch].last.answer != line.answer

    def summary(self) -> list[str]:
        return [f"{each.question} {each.summary}" for each in self.tracks.values()]

    @property
    def length(self) -> float:
        """Of the time axis, in seconds."""
        return 1.01 * self.end or 1.0

    @property
    def ticks(self) -> range:
        steps = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)
        hours = 3600 * (1 + int(self.length / 36_000))
        return range(0, int(self.length) + 1, next((it for it in steps if self.length / it <= 10), hours))
