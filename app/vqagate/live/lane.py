"""The standing questions that one model answers. Each lane has its own frame in flight."""

from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field

from vqagate.core.deadline import Deadline
from vqagate.live.events import ViewedFrame
from vqagate.live.standing import Answered, StandingQuestion


@dataclass
class Round:
    """A lane's questions on one frame."""

    seen: ViewedFrame
    waiting: deque[StandingQuestion]
    asked: deque[tuple[StandingQuestion, Deadline, Future[Answered]]] = field(default_factory=deque)
    answered: int = 0

    @property
    def has_an_answer(self) -> bool:
        return bool(self.asked) and self.asked[0][2].done()


@dataclass
class Lane:
    watches: list[StandingQuestion] = field(default_factory=list)
    round: Round | None = None
    next_frame: ViewedFrame | None = None
    takes_turns: bool = True  # the client waited for these decisions before it sent its last frame

    def abandon(self) -> None:
        running, self.round, self.next_frame = self.round, None, None
        if running:
            running.waiting.clear()
            for _, deadline, future in running.asked:
                deadline.abandon()
                future.cancel()
