"""The standing questions that one model answers. Each lane has its own frame in flight."""

import math
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from time import monotonic

from vqagate.core.deadline import Deadline
from vqagate.core.decision import Reason
from vqagate.core.errors import DeadlineError, VqagateError
from vqagate.live.events import ViewedFrame
from vqagate.live.feed import Feed
from vqagate.live.standing import Answered, StandingQuestion
from vqagate.live.update import Update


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

    @property
    def unanswered(self) -> int:
        return len(self.asked) + len(self.waiting)

    def outcome(self, watch: StandingQuestion, future: Future[Answered]) -> Update:
        seen, at = self.seen, self.seen.arrival.at
        try:
            decision, held = watch.weigh(answered := future.result(), at.time)
            share_done = self.answered / (self.answered + self.unanswered)
            turn = 0.0 if watch.pace.seconds else (monotonic() - at.arrived) / share_done
            watch.pace.note(monotonic())
            shown = watch.show(decision, at, turn, held_ms=round(1000 * held, 1))
            return Update(shown, seen, answered.record)
        except DeadlineError:
            return Update(watch.withhold(Reason.EXPIRED, at), seen)
        except Exception as error:
            # Another library's message may quote the question.
            cause = str(error) if isinstance(error, VqagateError) else f"It met a {type(error).__name__}."
            return Update(watch.withhold(Reason.GATE_FAILED, at, cause=cause), seen, error=error)


@dataclass
class Lane:
    watches: list[StandingQuestion] = field(default_factory=list)
    round: Round | None = None
    next_frame: ViewedFrame | None = None
    takes_turns: bool = True  # the client waited for these decisions before it sent its last frame

    def begin(self) -> list[Update]:
        """Starts a round if it is free, and returns the decisions that need no model."""
        if self.round or (seen := self.next_frame) is None:
            return []
        self.round, self.next_frame = Round(seen, deque(it for it in self.watches if it.is_clear)), None
        unclear = (each for each in self.watches if not each.is_clear)
        return [Update(each.withhold(Reason.UNCLEAR_QUESTION, seen.arrival.at)) for each in unclear]

    def abandon(self) -> None:
        running, self.round, self.next_frame = self.round, None, None
        if running:
            running.waiting.clear()
            for _, deadline, future in running.asked:
                deadline.abandon()
                future.cancel()

    def outdated_at(self, watch: StandingQuestion, feed: Feed) -> float:
        """When its decision is to be withdrawn, unless a frame or an answer comes first."""
        shown = watch.shown
        if not shown or not watch.is_clear or Reason.STALLED in shown.reasons:
            return math.inf
        expires_at = watch.expires_at if shown.answer else math.inf
        if self.round and (self.takes_turns or not shown.answer):
            return expires_at
        # The time that the models took is no silence of the client's, if it waited for them.
        waited_until = watch.pace.last if self.round or self.takes_turns else -math.inf
        return min(expires_at, feed.stalls_at(waited_until))

    def withdraw_the_outdated(self, feed: Feed) -> list[Update]:
        now = monotonic()
        outdated = [each for each in self.watches if self.outdated_at(each, feed) <= now]
        is_silent = now >= feed.stalls_at()
        if self.round and (self.takes_turns or not is_silent):
            return [Update(each.withhold(Reason.EXPIRED, self.round.seen.arrival.at)) for each in outdated]
        if outdated and is_silent:
            self.abandon()  # or its answer would come back beside a dead stream
            feed.waiting = None
        return [Update(each.withhold(Reason.STALLED, feed.latest)) for each in outdated]
